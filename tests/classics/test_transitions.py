from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from qventure import QventureError
from qventure.classics import transitions
from qventure.classics.transitions import read_transitions

HEADER = "x0,x1,action,reward,next_x0,next_x1,terminated\n"
ROWS = "1,2,0,0.5,3,4,0\n3,4,1,-1,5,6,1\n"
READ = [[[1, 2], [3, 4]], [[3, 4], [5, 6]], [0, 1], [0.5, -1], [False, True]]


def read(text, encoding="utf-8"):
    Path("log.csv").write_bytes(text.encode(encoding))
    return [column.tolist() for column in read_transitions(Path("log.csv"))[1:]]


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROWS,
        "\ufeff" + (HEADER + "\n" + ROWS + ",,,,,,\n").replace("\n", "\r\n"),
        (HEADER + ROWS).replace(",", ";"),
        (HEADER + ROWS).replace(",", "\t"),
        HEADER + ROWS.replace(",1\n", ",1.000000e+00\n"),
        (HEADER.upper() + ROWS).replace(",", " , "),
        ',x1,x0,"terminated",next_x1,next_x0,reward,action,episode\n'
        '0,2,1,False,4,3,"0.5",0.0,a\n1,4,3,TRUE,6,5,-1e0,1,a',
    ],
)
def test_files_as_they_are_saved_read_alike(text):
    assert read(text) == READ


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=5, max_size=5))
def test_numbers_come_back_as_they_were_written(numbers):
    states, successors, _, rewards, _ = read(HEADER + "{},{},0,{},{},{},0".format(*numbers))
    assert [*states[0], *rewards, *successors[0]] == numbers


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + ROWS + "\n1,2,0,0.5,3,4\n", "Line 5 has 6 values, for 7 columns"),
        (HEADER + ROWS + "1,,0,0.5,3,4,0\n", "line 4, x1 is '', which is not a finite number"),
        (HEADER + ROWS + "1,2,0,nan,3,4,0\n", "line 4, reward is nan, which is not a finite"),
        (HEADER + ROWS + "1,2,0,0,1e39,4,0\n", "line 4, next_x0 is 1e.39"),
        (HEADER + ROWS + "1,2,0.5,0,3,4,0\n", "line 4, action is 0.5, which is not a whole"),
        (HEADER + ROWS + "1,2,0,0,3,4,2\n", "line 4, terminated is 2.0, which is not 0, 1, true"),
        (HEADER + ROWS + "1,2,3,0,3,4,0\n", "Action 2 is never taken"),
        ((HEADER + ROWS).replace(",", ";").replace(".", ","), "reward is '0,5'"),
        (HEADER.replace("x1", "x2") + ROWS, "numbered without gaps"),
        (HEADER.replace("x0", "a").replace("x1", "b") + ROWS, "numbered without gaps"),
        (HEADER.replace("terminated", "done") + ROWS, "a true end or a time limit"),
        (HEADER.replace("next_x1", "nxt_x1") + ROWS, "column x1 needs a partner, next_x1"),
        (HEADER.replace("1", "0") + ROWS, "two columns named x0"),
        (ROWS, "two columns named 0"),
        ("action,reward,terminated\n0,0,0", "pairs of columns"),
        (HEADER, "no transitions"),
        ("", "must name the columns"),
    ],
)
def test_a_malformed_file_is_refused_with_its_cause(text, message):
    with pytest.raises(QventureError, match=f"log.csv: .*{message}"):
        read(text)


def test_another_encoding_or_too_large_a_file_is_refused(monkeypatch):
    with pytest.raises(QventureError, match="UTF-8"):
        read(HEADER + ROWS, "utf-16")
    monkeypatch.setattr(transitions, "LARGEST_FILE_BYTES", 10)
    with pytest.raises(QventureError, match="over the limit"):
        read(HEADER + ROWS)
