"""Opens a map file of any kind, and says how it was read."""

import math
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qventure.errors import QventureError
from qventure.maps.esri import open_esri
from qventure.maps.geotiff import open_geotiff
from qventure.maps.grid import Header, Heights, Mask, Scale
from qventure.maps.images import open_heightmap
from qventure.maps.movingai import open_movingai
from qventure.maps.ros import copy_ros, open_ros

_OPENERS: dict[str, Callable[[Path, Scale], Header]] = {
    ".yaml": open_ros,
    ".yml": open_ros,
    ".map": open_movingai,
    ".asc": open_esri,
    ".tif": open_geotiff,
    ".tiff": open_geotiff,
    ".png": open_heightmap,
}
_ROS_IMAGES = (".pgm", ".png", ".bmp")
_SETTINGS_TAKEN = {
    "ROS map": set(),
    "MovingAI map": {"cell_size"},
    "ESRI ASCII grid": {"units", "height_units"},
    "GeoTIFF": {"units", "height_units"},
    "PNG heightmap": {"cell_size", "height_range"},
}


def names_map(name: str) -> bool:
    return Path(name).suffix.lower() in (*_OPENERS, *_ROS_IMAGES)


def open_map(path: Path, scale: Scale) -> Header:
    suffix = path.suffix.lower()
    if not path.is_file():
        raise QventureError(f"There is no file {path}.")
    if suffix in _ROS_IMAGES and not scale.height_range:
        for description in (path.with_suffix(".yaml"), path.with_suffix(".yml")):
            if description.is_file():
                raise QventureError(f"{path} is the image of a ROS map. Give {description}.")
    if suffix not in _OPENERS:
        raise QventureError(
            f"{path} is no kind of map that can be read. Those end in {', '.join(_OPENERS)}."
        )
    return _OPENERS[suffix](path, scale)


def copy_map(path: Path, folder: Path) -> None:
    """Copy a map, and the files that it needs, into a folder that can then be moved."""
    if _OPENERS.get(path.suffix.lower()) is open_ros:
        copy_ros(path, folder)
        return
    sidecars = (path.with_suffix(".prj"), path.with_suffix(".tfw"), Path(f"{path}.aux.xml"))
    for file in filter(Path.is_file, (path, *sidecars)):
        shutil.copyfile(file, folder / file.name)


def refuse_unused(scale: Scale, *headers: Header) -> None:
    """A setting that no file takes would otherwise seem to have worked."""
    taken = set().union(*(_SETTINGS_TAKEN[header.kind] for header in headers))
    for name in Scale.model_fields:
        if getattr(scale, name) is not None and name not in taken:
            raise QventureError(
                f"{name} does not apply to {headers[-1].path}, a {headers[-1].kind}."
            )


@dataclass(frozen=True)
class Map:
    """A file's own cells, indexed [row, column]. `header.frame` places them."""

    header: Header
    free: Mask
    heights: Heights | None

    def as_dict(self) -> dict[str, Any]:
        header, cell = self.header, self.header.cell
        heights = self.heights[self.free] if self.heights is not None else np.zeros(0)
        return {
            "kind": header.kind,
            "width": header.width,
            "height": header.height,
            "cell_size": cell and (cell[0] if math.isclose(*cell) else list(cell)),
            "free_cells": int(self.free.sum()),
            # The shortest text of a single-precision number, so that 10.1 stays 10.1.
            "height_range": [float(str(end)) for end in (heights.min(), heights.max())]
            if len(heights)
            else None,
            "origin": [*map(float, header.frame.origin), header.frame.yaw],
        }

    def __str__(self) -> str:
        header, facts = self.header, self.as_dict()
        size = f"{header.cell[0]:.4g} by {header.cell[1]:.4g} m" if header.cell else "no given size"
        area = f", or {facts['free_cells'] * math.prod(header.cell):,.1f} m²" if header.cell else ""
        corner = "top" if header.kind == "MovingAI map" else "lower"
        x, y, yaw = facts["origin"]
        lines = [
            f"{header.path}: {header.kind}, {header.width:,} by {header.height:,} cells of {size}",
            f"Free cells: {facts['free_cells']:,}{area}",
            f"The {corner} left corner is at ({x:.10g}, {y:.10g})"
            + (f", turned by {math.degrees(yaw):.1f}°" if yaw else ""),
        ]
        if facts["height_range"]:
            lines.append("Heights: {:g} to {:g}".format(*facts["height_range"]))
        return "\n".join([*lines, *header.notes])
