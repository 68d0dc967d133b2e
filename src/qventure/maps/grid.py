"""A map as its file gives it, before any resampling."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from qventure.errors import QventureError
from qventure.settings import Real, Settings

MOST_CELLS = 80_000_000
LARGEST = 1e9
METRES_IN_A_FOOT = 0.3048
_EQUATORIAL_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669437999014  # of WGS 84

Size = Annotated[Real, Field(ge=1e-4, le=LARGEST)]
Coordinate = Annotated[Real, Field(ge=-LARGEST, le=LARGEST)]
Mask = NDArray[np.bool_]
Heights = NDArray[np.float32]


class Scale(Settings):
    """What a file does not say about itself."""

    cell_size: Size | None = None
    """Metres, for a PNG heightmap or a MovingAI map."""
    height_range: tuple[Coordinate, Coordinate] | None = None
    """Metres at black and at white, for a PNG heightmap."""
    units: Literal["metres", "feet", "degrees"] | None = None
    """Of the coordinates of a grid that does not declare them."""
    height_units: Literal["metres", "feet"] | None = None

    def __init__(self, /, **settings: Any) -> None:
        for name in ("units", "height_units"):
            if isinstance(word := settings.get(name), str):
                settings[name] = word.strip().lower().replace("meters", "metres")
        super().__init__(**settings)

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.height_range and self.height_range[0] > self.height_range[1]:
            raise ValueError("height_range should give the lower height first")
        return self


class Frame(NamedTuple):
    """Places a grid in a map's own coordinates."""

    origin: tuple[float, float] = (0.0, 0.0)
    """The outer corner of the cell in row 0 and column 0."""
    step: tuple[float, float] = (1.0, 1.0)
    """From one column to the next, and from one row to the next."""
    yaw: float = 0.0

    def to_map(self, places: ArrayLike) -> NDArray[np.float64]:
        """From (column, row) in the last axis, where a cell's centre is at a half."""
        result: NDArray[np.float64] = np.multiply(places, self.step) @ self._turn + self.origin
        return result

    def from_map(self, places: ArrayLike) -> NDArray[np.float64]:
        result: NDArray[np.float64] = np.subtract(places, self.origin) @ self._turn.T / self.step
        return result.round(7)  # or a place on a cell's edge could fall into the cell before

    def part(self, corner: tuple[float, float], cell: tuple[float, float]) -> Frame:
        """Of another grid, whose corner and cell are measured in this one's cells."""
        x, y = self.to_map(corner)
        return Frame((x, y), (self.step[0] * cell[0], self.step[1] * cell[1]), self.yaw)

    @property
    def _turn(self) -> NDArray[np.float64]:
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return np.array([[cos, sin], [-sin, cos]])


Kind = Literal["ROS map", "MovingAI map", "ESRI ASCII grid", "GeoTIFF", "PNG heightmap"]


@dataclass(frozen=True)
class Header:
    """What is known of a map before its cells are loaded."""

    path: Path
    kind: Kind
    width: int
    height: int
    cell: tuple[float, float] | None
    """A cell's width and height in metres, if the map has a scale."""
    frame: Frame
    load: Callable[[], tuple[Mask, Heights | None]]
    """Gives the free cells and their heights, indexed [row, column]. Rows follow the frame's y."""
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if min(self.width, self.height) < 1:
            raise QventureError(f"{self.path} has no cells.")
        if (excess := self.width * self.height / MOST_CELLS) > 1:
            factor = math.ceil(math.sqrt(excess))
            size = f", to a tile size of {max(self.cell) * factor:.3g} m" if self.cell else ""
            raise QventureError(
                f"{self.path} has {self.width:,} by {self.height:,} cells, and the limit is "
                f"{MOST_CELLS:,}. Crop it, or shrink it {factor} times{size}."
            )

    @property
    def is_floor_plan(self) -> bool:
        return self.kind in ("ROS map", "MovingAI map")


def metres_in_a_degree(latitude: float) -> tuple[float, float]:
    """Eastwards and northwards."""
    bulge = 1 - _ECCENTRICITY_SQUARED * math.sin(math.radians(latitude)) ** 2
    arc = math.radians(_EQUATORIAL_RADIUS) / math.sqrt(bulge)
    return arc * math.cos(math.radians(latitude)), arc * (1 - _ECCENTRICITY_SQUARED) / bulge


def metres_in_a_height_unit(path: Path, scale: Scale, coordinates_in_feet: bool) -> float:
    if coordinates_in_feet and not scale.height_units:
        raise QventureError(
            f"{path} has its coordinates in feet, and does not say what its heights are in. "
            "Set height_units to feet or metres."
        )
    return METRES_IN_A_FOOT if scale.height_units == "feet" else 1.0
