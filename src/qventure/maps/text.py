"""What the two text formats share: a few lines of names and values, then the cells."""

from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import TextIO

from qventure.errors import QventureError

_LONGEST_LINE, _MOST_LINES = 1000, 100


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")


def read_heading(file: TextIO, names: Collection[str]) -> dict[str, str]:
    """Read lines that begin with these names, and leave the file at the first that does not."""
    heading: dict[str, str] = {}
    start = file.tell()
    for line in islice(iter(lambda: file.readline(_LONGEST_LINE), ""), _MOST_LINES):
        if words := line.lower().split():
            if words[0] not in names:
                break
            if words[0] in heading:
                raise QventureError(f"{file.name} sets {words[0]} twice.")
            heading[words[0]] = " ".join(words[1:])
        start = file.tell()
    file.seek(start)
    return heading
