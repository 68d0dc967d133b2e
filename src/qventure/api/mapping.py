"""Reads a map file, to show how it is understood."""

from os import PathLike
from pathlib import Path
from typing import Any

from qventure.errors import QventureError
from qventure.maps.grid import Scale
from qventure.maps.reading import Map, open_map, refuse_unused
from qventure.runs.atomic import replacing

_PICTURES = (".png", ".pdf", ".svg")


def read_map(
    file: str | PathLike[str], *, out: str | PathLike[str] | None = None, **scale: Any
) -> Map:
    """Give a file's own cells, and draw them into `out`.

    `cell_size`, `height_range`, `units` and `height_units` supply what the file does not say.
    """
    picture = Path(out).expanduser() if out else None
    if picture and picture.suffix.lower() not in _PICTURES:
        raise QventureError(f"out cannot be {picture}. It should end in {', '.join(_PICTURES)}.")
    if picture and picture.exists():  # it might be the map's own image
        raise QventureError(f"{picture} already exists. Choose another --out.")
    given = Scale(**scale)
    header = open_map(Path(file).expanduser(), given)
    refuse_unused(given, header)
    found = Map(header, *header.load())
    if picture:
        from qventure.maps.drawing import draw_map  # Matplotlib is slow to import

        picture.parent.mkdir(parents=True, exist_ok=True)
        with replacing(picture) as scratch:
            draw_map(found, scratch)
    return found
