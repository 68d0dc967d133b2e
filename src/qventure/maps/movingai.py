"""The grid maps of the MovingAI benchmarks. Their y runs down from the top left."""

from pathlib import Path

import numpy as np
from pydantic import ConfigDict

from qventure.errors import QventureError
from qventure.maps.grid import Frame, Header, Mask, Scale
from qventure.maps.text import open_text, read_heading
from qventure.settings import Count, Settings

_NAMES = ("type", "height", "width", "map")
_PASSABLE, _BLOCKED = ".GS", "@OTW"


class _Heading(Settings):
    model_config = ConfigDict(extra="ignore")

    height: Count
    width: Count
    map: str


def open_movingai(path: Path, scale: Scale) -> Header:
    with open_text(path) as file:
        size = _Heading.of_file(path, read_heading(file, _NAMES))

    def load() -> tuple[Mask, None]:
        free, count = np.zeros((size.height, size.width), np.bool_), 0
        with open_text(path) as file:
            read_heading(file, _NAMES)
            lines = iter(lambda: file.readline(2 * size.width + 1000), "")
            for count, row in enumerate(filter(None, map(str.strip, lines)), start=1):
                if count > size.height:
                    raise QventureError(f"{path} has more rows than its height, {size.height:,}.")
                if strange := set(row) - set(_PASSABLE + _BLOCKED):
                    raise QventureError(
                        f"Row {count} of {path} holds {min(strange)!r}. "
                        f"Free cells are {_PASSABLE} and blocked ones {_BLOCKED}."
                    )
                if len(row) != size.width:
                    raise QventureError(
                        f"Row {count} of {path} has {len(row):,} cells, not {size.width:,}."
                    )
                free[count - 1] = np.isin(
                    np.frombuffer(row.encode(), np.uint8), [*_PASSABLE.encode()]
                )
        if count < size.height:
            raise QventureError(
                f"Rows are missing from {path}: it has {count:,} of {size.height:,}."
            )
        return free, None

    cell = (scale.cell_size,) * 2 if scale.cell_size else None
    frame = Frame(step=cell or (1.0, 1.0))
    return Header(path, "MovingAI map", size.width, size.height, cell, frame, load)
