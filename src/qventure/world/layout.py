"""Lays a map out as tiles: where the robot's centre may go, and what its tool can sweep."""

import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from qventure.errors import QventureError
from qventure.maps.grid import Frame, Header, Mask
from qventure.maps.reading import Map, open_map, refuse_unused
from qventure.maps.resampling import count_tiles, gentle, heights_at, lay_over, wholly_free
from qventure.world.reach import tiles_in_reach
from qventure.world.scenario import Scenario
from qventure.world.state import TILE, Records

MOST_TILES = 10_000_000

_USUAL_TOOL, _USUAL_RADIUS = 0.3, 0.15  # metres
_TILES_A_RADIUS, _MOST_TILES_A_TOOL_BY_DEFAULT, _MOST_TILES_A_TOOL = 3, 8, 200
_LEAST_SHARE_FOR_ORIGIN = 0.005  # of the free cells, which a speck of noise does not reach


class Layout(NamedTuple):
    tiles: Records
    """Shaped (height, width)."""
    frame: Frame
    start: tuple[float, float]
    """In tiles."""
    tile_size: float = 1.0
    tool_width: float = 1.0
    robot_radius: float = 0.0
    lowest: float = 0.0
    """The height from which the tiles' heights count."""
    free_area: float = 0.0
    """Of the whole file."""
    source: Header | None = None


def open_terrain(scenario: Scenario) -> Layout:
    """The tiles of a built-in terrain, before a mission's hills and random walls are added."""
    tiles = np.zeros((scenario.height, scenario.width), TILE)
    tiles["owner"] = np.arange(tiles.size).reshape(tiles.shape)
    tiles["unswept"] = tiles["worth"] = tiles["seen"] = 1
    for x, y in scenario.walls:
        tiles["wall"][y, x] = tiles["solid"][y, x] = True
    return Layout(tiles, Frame(), scenario.start or (0.5, 0.5))


def lay_out(scenario: Scenario) -> Layout:
    plan, elevation = _open_files(scenario)
    cell = plan.cell or (1.0, 1.0)
    tool = scenario.tool_width or max(_USUAL_TOOL, *cell)
    radius = scenario.robot_radius
    if radius is None:
        radius = _USUAL_RADIUS if plan.kind == "ROS map" else 0.0
    size = scenario.tile_size or _default_tile_size(min(cell), tool, radius)
    cells_a_tile = size / cell[0], size / cell[1]
    _check_tool(size, tool)
    if not plan.is_floor_plan:
        _check_tile_count(plan, (plan.height, plan.width), cells_a_tile, size, tool)
    whole = Map(plan, *plan.load())
    ground = _usable_ground(scenario, whole, elevation)

    wanted = scenario.start or next(iter(scenario.charger_places), None)
    setting = "start" if scenario.start else "charger_places"
    piece, corner = _piece_of_start(ground, setting, wanted)
    _check_tile_count(plan, piece.shape, cells_a_tile, size, tool)
    free, frame = wholly_free(piece, cells_a_tile), plan.frame.part(corner, cells_a_tile)
    room = _clearance(free, radius / size)
    if not room.any():
        raise QventureError(
            f"{plan.path} has no room for a robot_radius of {radius:g}, in tiles of {size:g}."
        )
    pieces = ndimage.label(room > 0)[0]
    if wanted:
        start = place_among(room > 0, frame, setting, wanted, radius)
    else:
        start = _default_start(room, pieces, frame, plan)

    reachable = pieces == pieces[int(start[1]), int(start[0])]
    tiles = tiles_in_reach(free, reachable, tool / 2 / size, radius / size)
    lowest = _set_heights(tiles, ground, Frame(corner, cells_a_tile), size)
    free_area = int(whole.free.sum()) * math.prod(cell)
    return Layout(tiles, frame, start, size, tool, radius, lowest, free_area, plan)


def place_among(
    allowed: Mask, frame: Frame, setting: str, place: tuple[float, float], radius: float
) -> tuple[float, float]:
    """A place in tiles, if the robot can be there."""
    x, y = frame.from_map(place)
    if _lies_in(allowed, x, y):
        return x, y
    centres = np.argwhere(allowed)[:, ::-1] + 0.5
    near_x, near_y = frame.to_map(centres[np.hypot(*(centres - (x, y)).T).argmin()])
    raise QventureError(
        f"{setting}: a robot with a robot_radius of {radius:g} cannot get to ({place[0]:.10g}, "
        f"{place[1]:.10g}). The nearest place that it can is ({near_x:.10g}, {near_y:.10g})."
    )


def _lies_in(mask: Mask, x: float, y: float) -> bool:
    return 0 <= x < mask.shape[1] and 0 <= y < mask.shape[0] and bool(mask[int(y), int(x)])


def _open_files(scenario: Scenario) -> tuple[Header, Header | None]:
    plan, *others = (
        open_map(Path(file), scenario) for file in (scenario.map, scenario.elevation) if file
    )
    elevation = others[0] if others else None
    refuse_unused(scenario, plan, *others)
    if elevation and (elevation.is_floor_plan or not plan.is_floor_plan):
        raise QventureError(
            "With elevation set, map must be a floor plan and elevation hold heights."
        )
    heights = elevation or (None if plan.is_floor_plan else plan)
    if not elevation and scenario.elevation_origin:
        raise QventureError("elevation_origin needs an elevation to place.")
    if not heights and scenario.steepest_slope:
        raise QventureError(
            f"steepest_slope needs heights, and {plan.path} has none. Set elevation."
        )
    if heights and heights.kind == "PNG heightmap":
        if elevation and plan.cell and not scenario.elevation_origin:
            stretched = np.multiply(plan.cell, (plan.width, plan.height))
            x, y = stretched / (elevation.width, elevation.height)
            heights = elevation = replace(elevation, cell=(x, y))
        if not (heights.cell and scenario.height_range):
            raise QventureError(
                f"{heights.path} carries no scale. Set cell_size in metres, and height_range to "
                "the heights of black and white, as in [0, 12.5]."
            )
    if elevation and not plan.cell:
        raise QventureError(f"{plan.path} has no scale to match its elevation. Set cell_size.")
    return plan, elevation


def _usable_ground(scenario: Scenario, whole: Map, elevation: Header | None) -> Map:
    heights = Map(elevation, *elevation.load()) if elevation else whole
    ground = replace(heights, free=gentle(heights, scenario.steepest_slope))
    if heights.free.any() and not ground.free.any():
        raise QventureError(f"All of {heights.header.path} is steeper than steepest_slope.")
    if not (whole.free.any() and ground.free.any()):
        raise QventureError(f"{heights.header.path} has no free cell.")
    return lay_over(whole, ground, scenario.elevation_origin) if elevation else ground


def _default_tile_size(cell: float, tool: float, radius: float) -> float:
    """The cell, or a whole part of it that is fine enough for the tool and the robot's radius."""
    finest = tool / _MOST_TILES_A_TOOL_BY_DEFAULT
    wanted = min(max(radius / _TILES_A_RADIUS, finest), tool) if radius else tool
    size = cell / math.ceil(cell / wanted - 1e-7)
    return size * math.ceil(tool / size / _MOST_TILES_A_TOOL)


def _check_tool(size: float, tool: float) -> None:
    if not size * (1 - 1e-9) <= tool <= size * _MOST_TILES_A_TOOL:
        raise QventureError(
            f"tile_size cannot be {size:g} with a tool_width of {tool:g}. It should be from "
            f"{tool / _MOST_TILES_A_TOOL:g} to {tool:g}."
        )


def _check_tile_count(
    plan: Header,
    shape: tuple[int, ...],
    cells_a_tile: tuple[float, float],
    size: float,
    tool: float,
) -> None:
    count = math.prod(map(count_tiles, shape[::-1], cells_a_tile, strict=True))
    if count > MOST_TILES:
        fitting = size * math.sqrt(math.prod(shape) / math.prod(cells_a_tile) / MOST_TILES)
        digit = 10 ** (math.floor(math.log10(fitting)) - 1)
        fitting = math.ceil(fitting / digit) * digit
        wider = ", with a tool_width of at least that" if fitting > tool else ""
        raise QventureError(
            f"{plan.path} would take {count:,} tiles of {size:g}, and the limit is {MOST_TILES:,}. "
            f"A tile_size of {fitting:.2g} would fit{wider}."
        )


def _piece_of_start(
    ground: Map, setting: str, wanted: tuple[float, float] | None
) -> tuple[Mask, tuple[int, int]]:
    """The free cells that are joined to the start, cropped, and the crop's first column and row."""
    header, pieces = ground.header, ndimage.label(ground.free)[0]
    x, y = header.frame.from_map(wanted or (0, 0))
    chosen = pieces[int(y), int(x)] if _lies_in(ground.free, x, y) else 0
    if wanted and not chosen:
        place = f"{setting}: ({wanted[0]:.10g}, {wanted[1]:.10g})"
        if 0 <= x < header.width and 0 <= y < header.height:
            raise QventureError(
                f"{place} is inside a wall, unknown space or ground that is too steep."
            )
        corners = header.frame.to_map([(0, 0), (header.width, header.height)])
        span = " to ".join(f"({x:.10g}, {y:.10g})" for x, y in corners)
        raise QventureError(f"{place} is outside {header.path}, which runs from {span}.")
    if not wanted:
        sizes = np.bincount(pieces[ground.free])
        if header.kind != "ROS map" or sizes[chosen] < _LEAST_SHARE_FOR_ORIGIN * sizes.sum():
            chosen = sizes.argmax()
    piece = pieces == chosen
    ((rows, columns),) = ndimage.find_objects(piece.view(np.uint8))
    return piece[rows, columns], (columns.start, rows.start)


def _clearance(free: Mask, radius: float) -> NDArray[np.float32]:
    """Above 0 where all of a tile is a radius from every blocked one, and more if roomy."""
    # The gap between two squares is the distance from one's centre to those round the other.
    beside = ndimage.maximum_filter(~free, 3, mode="constant", cval=True)
    gaps = ndimage.distance_transform_edt(~beside)
    return np.asarray((gaps + 1) * (free & (gaps >= radius - 1e-7)), np.float32)


def _default_start(
    room: NDArray[np.float32], pieces: NDArray[np.int32], frame: Frame, plan: Header
) -> tuple[float, float]:
    """Where a ROS map was begun, or else the roomiest place of the largest piece."""
    largest = pieces == np.bincount(pieces[pieces > 0]).argmax()
    x, y = frame.from_map((0, 0))
    if plan.kind == "ROS map" and _lies_in(largest, x, y):
        return x, y
    row, column = np.unravel_index((room * largest).argmax(), room.shape)
    return int(column) + 0.5, int(row) + 0.5


def _set_heights(tiles: Records, ground: Map, in_cells: Frame, size: float) -> float:
    """Give the lowest height, from which the others count in tiles."""
    if ground.heights is None:
        return 0.0
    rows, columns = (~tiles["wall"]).nonzero()
    heights = heights_at(ground.heights, ground.free, in_cells.to_map(np.c_[columns, rows] + 0.5))
    tiles["z"][rows, columns] = (heights - heights.min()) / size
    tiles["z"] = tiles["z"].ravel()[tiles["owner"]]
    return float(heights.min())
