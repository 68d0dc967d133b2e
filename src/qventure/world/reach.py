"""Which ground of a map the tool can reach, and from which tile."""

import math

import numpy as np
from scipy import ndimage

from qventure.maps.grid import Mask
from qventure.world.coverage import ALL_POINTS, POINT_X, POINT_Y, POINTS
from qventure.world.ground import is_clear, length, nearest_in_tile
from qventure.world.state import RULES, TILE, Record, Records, compiled, entry_point

SLACK = 0.01
"""The share of its reach that the tool keeps in hand, since no robot stops exactly on a place."""

_FRINGE = 1.5  # tiles, by which keeping to whole ones can hold the robot back
_HEADINGS = (0.0, 0.25, -0.25, 0.5, -0.5)  # radians, from which a point of the fringe is tried


def tiles_in_reach(free: Mask, reachable: Mask, reach: float, radius: float) -> Records:
    """`reach` is the tool's radius, and `radius` the robot's."""
    tiles, (height, width) = np.zeros(free.shape, TILE), free.shape
    tiles["solid"], tiles["wall"], tiles["seen"] = ~free, ~reachable, True
    tiles["worth"] = 1 / POINTS
    rows, columns = ndimage.distance_transform_edt(
        ~reachable, return_distances=False, return_indices=True
    )
    tiles["owner"] = rows * width + columns
    rules = np.zeros(1, RULES)
    rules["width"], rules["height"], rules["cover_radius"] = width, height, reach
    _mark_points(tiles.ravel(), rules, radius)
    return tiles


@entry_point
def _mark_points(tiles: Records, all_rules: Records, radius: float) -> None:
    rules = all_rules[0]
    width, reach = rules.width, rules.cover_radius
    for index in range(len(tiles)):
        tile, x, y = tiles[index], index % width + 0.5, index // width + 0.5
        owner_x, owner_y = tile.owner % width + 0.5, tile.owner // width + 0.5
        if not tile.wall:
            tile.unswept = ALL_POINTS
        elif not tile.solid and length(x - owner_x, y - owner_y) < reach + _FRINGE + 2:
            for point in range(POINTS):
                to_x, to_y = x + POINT_X[point], y + POINT_Y[point]
                from_x, from_y = nearest_in_tile(owner_x, owner_y, to_x, to_y)
                distance = length(to_x - from_x, to_y - from_y)
                if distance > reach + _FRINGE or not is_clear(
                    tiles, width, from_x, from_y, x, y, True
                ):
                    continue
                if distance <= reach * (1 - SLACK):
                    tile.unswept |= 1 << point
                elif distance <= reach:
                    tile.fringe += 1
                else:
                    heading = math.atan2(from_y - to_y, from_x - to_x)
                    tile.fringe += _can_be_touched(tiles, rules, radius, to_x, to_y, heading)


@compiled
def _can_be_touched(
    tiles: Records, rules: Record, radius: float, x: float, y: float, heading: float
) -> bool:
    """Whether a robot that need not keep to whole tiles has room to touch a point with its tool."""
    for turn in _HEADINGS:
        at_x = x + rules.cover_radius * math.cos(heading + turn)
        at_y = y + rules.cover_radius * math.sin(heading + turn)
        if _has_room(tiles, rules, radius, at_x, at_y):
            return True
    return False


@compiled
def _has_room(tiles: Records, rules: Record, radius: float, x: float, y: float) -> bool:
    if min(x, y, rules.width - x, rules.height - y) <= radius:
        return False
    for row in range(int(y - radius), int(y + radius) + 1):
        for column in range(int(x - radius), int(x + radius) + 1):
            gap_x, gap_y = max(abs(column + 0.5 - x) - 0.5, 0.0), max(abs(row + 0.5 - y) - 0.5, 0.0)
            if tiles[row * rules.width + column].solid and length(gap_x, gap_y) <= radius:
                return False
    return True
