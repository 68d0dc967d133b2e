"""ESRI ASCII grids of heights."""

import re
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from qventure.errors import QventureError
from qventure.maps.grid import (
    LARGEST,
    METRES_IN_A_FOOT,
    Coordinate,
    Frame,
    Header,
    Heights,
    Mask,
    Scale,
    metres_in_a_degree,
    metres_in_a_height_unit,
)
from qventure.maps.text import open_text, read_heading
from qventure.settings import Count, Settings

_Step = Annotated[float, Field(gt=0, le=LARGEST)]
_CHUNK, _LONGEST_NUMBER = 1 << 22, 400  # characters


class _Heading(Settings):
    ncols: Count
    nrows: Count
    xllcorner: Coordinate | None = None
    yllcorner: Coordinate | None = None
    xllcenter: Coordinate | None = None
    yllcenter: Coordinate | None = None
    cellsize: _Step | None = None
    dx: _Step | None = None
    dy: _Step | None = None
    nodata_value: float = Field(-9999, allow_inf_nan=True)  # the format's default


def open_esri(path: Path, scale: Scale) -> Header:
    with open_text(path) as file:
        heading = _Heading.of_file(path, read_heading(file, _Heading.model_fields))
    frame = _frame_of(path, heading)
    units = _units_of(path, heading, frame, scale)
    if units == "degrees":
        east, north = metres_in_a_degree(frame.origin[1] + frame.step[1] * heading.nrows / 2)
    else:
        east = north = METRES_IN_A_FOOT if units == "feet" else 1.0
    height_unit = metres_in_a_height_unit(path, scale, units == "feet")

    def load() -> tuple[Mask, Heights]:
        heights = _read_values(path, heading)[::-1]
        # Writers round the no-data value of single precision, -3.4028235e38, in different ways.
        free = (abs(heights) <= LARGEST) & (heights != heading.nodata_value)
        return free, (np.where(free, heights, 0) * height_unit).astype(np.float32)

    cell, note = (frame.step[0] * east, frame.step[1] * north), f"Coordinates are in {units}."
    return Header(path, "ESRI ASCII grid", heading.ncols, heading.nrows, cell, frame, load, (note,))


def _frame_of(path: Path, heading: _Heading) -> Frame:
    dx, dy = heading.dx or heading.cellsize, heading.dy or heading.cellsize
    if not (dx and dy):
        raise QventureError(f"{path} needs a line with cellsize, or lines with dx and dy.")

    def edge(axis: str, corner: float | None, centre: float | None, step: float) -> float:
        if centre is None and corner is not None:
            return corner
        if corner is None and centre is not None:
            return centre - step / 2
        raise QventureError(f"{path} needs one line with {axis}llcorner or {axis}llcenter.")

    x = edge("x", heading.xllcorner, heading.xllcenter, dx)
    return Frame((x, edge("y", heading.yllcorner, heading.yllcenter, dy)), (dx, dy))


def _units_of(path: Path, heading: _Heading, frame: Frame, scale: Scale) -> str:
    (left, bottom), (right, top) = frame.to_map([(0, 0), (heading.ncols, heading.nrows)])
    on_the_globe = left >= -181 and right <= 361 and bottom >= -91 and top <= 91
    units = scale.units or _declared_units(path.with_suffix(".prj"))
    if units == "degrees" and not on_the_globe:
        raise QventureError(f"units cannot be degrees: {path} begins at ({left:g}, {bottom:g}).")
    # A grid in a site's own frame begins at (0, 0), and one of the whole globe at a pole.
    local = frame.origin == (0, 0) and frame.step[0] >= 0.01
    if not units and on_the_globe and not local and (frame.step[0] < 1 or bottom <= -89):
        raise QventureError(
            f"The cells of {path} measure {frame.step[0]:g}, which may be degrees or metres, and "
            "the file does not say. Set units to degrees or metres."
        )
    return units or "metres"


def _declared_units(projection: Path) -> str | None:
    """From the well-known text that GIS programs write beside a grid."""
    if not projection.is_file():
        return None
    with open_text(projection) as file:
        text = file.read(100_000).lower().partition("vert")[0].strip()
    if text.startswith("geog"):
        return "degrees"
    unit = "".join(re.findall(r'unit\["([^"]*)', text)[-1:])
    return "feet" if "foot" in unit else "metres" if unit.startswith("met") else None


def _read_values(path: Path, heading: _Heading) -> NDArray[np.float64]:
    """The format lets rows wrap anywhere, so only the count of values can be checked."""
    wanted, count, rest = heading.nrows * heading.ncols, 0, ""
    values = np.zeros(wanted)
    with open_text(path) as file:
        read_heading(file, _Heading.model_fields)
        while text := rest + (chunk := file.read(_CHUNK)):
            words = text.split()
            cut = chunk and not text[-1].isspace() and len(words[-1]) < _LONGEST_NUMBER
            rest = words.pop() if cut else ""
            if count + len(words) > wanted:
                size = f"{heading.nrows:,} rows of {heading.ncols:,}"
                raise QventureError(f"{path} has more values than its {size}.")
            try:
                values[count : count + len(words)] = words
            except ValueError as error:
                raise QventureError(
                    f"{path} holds a height that is no number: {error!s:.80}"
                ) from None
            count += len(words)
    if count < wanted:
        raise QventureError(
            f"Rows are missing from {path}: it has {count // heading.ncols:,} whole ones, "
            f"and nrows is {heading.nrows:,}."
        )
    return values.reshape(heading.nrows, heading.ncols)
