"""Keeps the robot's map of what it has covered and sensed, and the payoff that follows.

On a built-in terrain a tile's centre stands for its ground. On a map 16 points do, each in its own
row and column, so that the count of those swept measures the area at any heading.
"""

import math

import numpy as np
from numpy.typing import NDArray

from qventure.world.ground import (
    SIDES,
    centre,
    count_bits,
    energy_lost,
    in_reach,
    neighbour,
    span,
)
from qventure.world.state import NOWHERE, Ending, Mission, Record, compiled, tiny

POINTS = 16
ALL_POINTS = 2**POINTS - 1
# From a tile's centre. Point 4 * row + column lies in that cell of a 4 by 4 grid over the tile.
_COLUMNS, _ROWS = np.arange(POINTS) % 4, np.arange(POINTS) // 4
POINT_X = ((4 * _COLUMNS + _ROWS - 7.5) / POINTS).astype(np.float32)
POINT_Y = ((4 * _ROWS + 3 - _COLUMNS - 7.5) / POINTS).astype(np.float32)
SAMPLED_TILES = 2048
_GOLDEN = 0.6180339887  # keeps a sample's tiles from lining up in columns
_FARTHEST_POINT = float(np.hypot(POINT_X, POINT_Y).max())


@compiled
def count_ground(mission: Mission) -> None:
    """Total the ground that the terrain has to cover."""
    robot = mission.robot
    robot.unswept, robot.worth, robot.fringe = 0, 0.0, 0.0
    for tile in mission.tiles:
        tile.entered = False
        if not (mission.rules.on_map or tile.reachable):
            tile.unswept = tile.owed = 0
        robot.unswept += tile.unswept > 0
        robot.worth += tile.worth * count_bits(tile.unswept)
        robot.fringe += tile.worth * tile.fringe
    robot.worth = robot.worth_left = robot.worth + robot.fringe
    robot.reachable = robot.uncovered = robot.unsensed = robot.border = robot.loners = 0
    robot.sum_x = robot.sum_y = robot.sum_squares = robot.steepness = 0


@tiny
def add_to_map(mission: Mission, index: int) -> None:
    """Count in a tile that has been found to be reachable."""
    robot, tile = mission.robot, mission.tiles[index]
    tile.unsensed, tile.open_sides, tile.steepness = True, 0, 0.0
    robot.reachable, robot.unsensed = robot.reachable + 1, robot.unsensed + 1
    if not tile.owed:
        return
    for move in range(SIDES):
        other = neighbour(mission, index, move)
        if other != NOWHERE:
            tile.open_sides += mission.tiles[other].uncovered
            tile.steepness += energy_lost(mission, 1.0, mission.tiles[other].z - tile.z) / SIDES
    _tally(mission, index, 1)


@compiled
def cover_from(mission: Mission, x: float, y: float) -> bool:
    """Sweep what the robot passed on its straight way from here, and say if any was new."""
    robot, rules, swept = mission.robot, mission.rules, False
    way_x, way_y, radius = robot.x - x, robot.y - y, rules.cover_radius
    inverse = 1 / (way_x * way_x + way_y * way_y + 1e-30)
    blur = _FARTHEST_POINT * rules.on_map
    first, stop = span(x + way_x / 2, radius + blur + abs(way_x) / 2, rules.width)
    for row in range(*span(y + way_y / 2, radius + blur + abs(way_y) / 2, rules.height)):
        for column in range(first, stop):
            points = int(mission.tiles[row * rules.width + column].unswept)
            if not points:
                continue
            off_x, off_y = column + 0.5 - x, row + 0.5 - y
            share = min(max((off_x * way_x + off_y * way_y) * inverse, 0.0), 1.0)
            square = (off_x - share * way_x) ** 2 + (off_y - share * way_y) ** 2
            if square > (radius + blur) ** 2:
                continue
            if blur and (radius < blur or square > (radius - blur) ** 2):
                points &= _points_within(off_x, off_y, way_x, way_y, inverse, radius)
            near_x, near_y = x + share * way_x, y + share * way_y
            if points and in_reach(mission, near_x, near_y, column + 0.5, row + 0.5):
                sweep(mission, row * rules.width + column, points)
                swept = True
    return swept


@tiny
def _points_within(
    x: float, y: float, way_x: float, way_y: float, inverse: float, radius: float
) -> int:
    """Of the tile centred on (x, y), those that are near a way which begins at (0, 0)."""
    points = 0
    for point in range(POINTS):
        off_x, off_y = x + POINT_X[point], y + POINT_Y[point]
        share = min(max((off_x * way_x + off_y * way_y) * inverse, 0.0), 1.0)
        square = (off_x - share * way_x) ** 2 + (off_y - share * way_y) ** 2
        points |= (square <= radius * radius) << point
    return points


@tiny
def sweep(mission: Mission, index: int, points: int) -> None:
    mission.robot.worth_left -= mission.tiles[index].worth * count_bits(points)
    mission.robot.unswept -= points == mission.tiles[index].unswept
    if not mission.robot.unswept:
        mission.robot.worth_left = mission.robot.fringe  # free of rounding errors
    write_off(mission, index, points)


@tiny
def write_off(mission: Mission, index: int, points: int) -> None:
    """Take some of a tile's unswept points off the map."""
    tile = mission.tiles[index]
    tile.unswept ^= points
    if not tile.unswept:
        owner = mission.tiles[tile.owner]
        owner.owed -= 1
        if owner.uncovered and not owner.owed:
            _tally(mission, tile.owner, -1)


@tiny
def coverage_of(robot: Record) -> float:
    return float(1 - robot.worth_left / robot.worth)


@tiny
def worth_needed(mission: Mission) -> float:
    """What is still to be covered before the mission is complete."""
    robot = mission.robot
    return float(robot.worth_left - max((1 - mission.rules.goal) * robot.worth, robot.fringe))


@tiny
def has_reached_goal(mission: Mission) -> bool:
    robot, goal = mission.robot, mission.rules.goal
    return bool(coverage_of(robot) >= goal if goal < 1 else not robot.unswept)


@tiny
def middle_of_uncovered(mission: Mission) -> tuple[float, float]:
    robot = mission.robot
    return robot.sum_x / robot.uncovered, robot.sum_y / robot.uncovered


@compiled
def mark_sensed(mission: Mission) -> None:
    robot, rules = mission.robot, mission.rules
    if not robot.unsensed:
        return
    for row in range(*span(robot.y, rules.sensing_range, rules.height)):
        half_width = math.sqrt(max(rules.sensing_range**2 - (row + 0.5 - robot.y) ** 2, 0.0))
        found = 0
        for column in range(*span(robot.x, half_width, rules.width)):
            tile = mission.tiles[row * rules.width + column]
            found += tile.unsensed
            tile.unsensed = False
        robot.unsensed -= found


@compiled
def list_unsensed(mission: Mission, tiles: NDArray[np.int32]) -> int:
    """Fill `tiles` with unsensed ones, from an even sample of a large map, and count them."""
    size, count = len(mission.tiles), 0
    for index in range(min(size, len(tiles)) if mission.robot.unsensed else 0):
        tile = (
            index if size <= len(tiles) else int((index + index * _GOLDEN % 1) * size / len(tiles))
        )
        if mission.tiles[tile].unsensed:
            tiles[count], count = tile, count + 1
    return count


@tiny
def payoff_for(
    rules: Record, coverage: float, ending: int, revisits: float, energy: float
) -> float:
    payoff = 100 * coverage - rules.revisit_penalty * revisits - rules.energy_penalty * energy
    payoff += rules.completion_bonus * (ending == Ending.COMPLETED.value)
    return float(payoff - rules.stranding_penalty * (ending == Ending.STRANDED.value))


@compiled
def _tally(mission: Mission, index: int, sign: int) -> None:
    """Add a tile to the uncovered ones, or with a sign of -1 take it away."""
    robot, tile = mission.robot, mission.tiles[index]
    x, y = centre(mission, index)
    tile.uncovered = sign > 0
    robot.uncovered += sign
    robot.sum_x += sign * x
    robot.sum_y += sign * y
    robot.sum_squares += sign * (x * x + y * y)
    robot.steepness += sign * tile.steepness
    robot.border += sign * (SIDES - 2 * tile.open_sides)
    robot.loners += sign * (tile.open_sides == 0)
    for move in range(SIDES):
        other = neighbour(mission, index, move)
        if other != NOWHERE and mission.tiles[other].uncovered:
            beside = mission.tiles[other]
            robot.loners -= beside.open_sides == 0
            beside.open_sides += sign
            robot.loners += beside.open_sides == 0
