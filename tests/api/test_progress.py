import re
from unittest.mock import Mock

from qventure.api.progress import show_progress


def shown(capsys, enabled=True):
    with show_progress("Training [pong]", 2000, "steps", enabled=enabled) as report:
        report(2000, 19.64)
    output = capsys.readouterr()
    assert not output.out
    return output.err


def test_a_pipe_gets_plain_lines(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    line = r"Training \[pong\]: 2,000/2,000  score 19\.6  [\d,]+ steps/s  0:00:00 left\n"
    assert re.fullmatch(line, shown(capsys))


def test_a_terminal_gets_a_bar_unless_told_not_to(capsys, monkeypatch):
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": "120"}.items():
        monkeypatch.setenv(name, value)
    assert re.search(r"Training \[pong\].*━.*score 19\.6", shown(capsys))
    assert shown(capsys, enabled=False) == ""


def test_slow_work_is_counted_by_the_hour_and_logged_only_as_it_moves(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    monkeypatch.setattr(
        "qventure.api.progress.time", Mock(perf_counter=Mock(side_effect=[0, 20, 40, 600]))
    )
    with show_progress("Study", 60, "trials", enabled=True, done_before=42) as report:
        report(42, None)
        report(42, None)
        report(45, None)
    assert capsys.readouterr().err == "Study: 42/60\nStudy: 45/60  18 trials/hour  0:50:00 left\n"
