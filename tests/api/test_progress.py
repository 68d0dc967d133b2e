import re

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
