"""Picks the next tile by searching the orders in which the tour's next few could be covered.

It finds ways that brush past tiles on the way to others, which saves about a twentieth.
"""

import math
from typing import NamedTuple

import numpy as np

from qventure.world.ground import centre, energy_lost, in_sight, length, slope_of
from qventure.world.planning.tour import Tour
from qventure.world.state import Mission, Record, Records, compiled, record_type

_ENOUGH_TILES, _MOST_TILES = 6, 16
_FIRST_TARGETS = 6
_LATER_TARGETS = 2  # the nearest ones
_OVERSHOOT = 0.4  # strides, by which the robot ends inside a target's radius
_BRUSHING = 0.95  # share of the radius within which a passing robot is counted on to come

_TILE = record_type(floats="x y z slope_x slope_y", wholes="tile")
# A step of the search. `covered` has a bit for each tile, and `tried` one for each target.
_STEP = record_type(floats="x y z work", wholes="covered tried tries")


class Lookahead(NamedTuple):
    tiles: Records
    steps: Records


def empty_lookahead() -> Lookahead:
    return Lookahead(np.zeros(_MOST_TILES, _TILE), np.zeros(_MOST_TILES + 1, _STEP))


@compiled
def next_target(mission: Mission, tour: Tour, work: Lookahead) -> int:
    count, after = _gather(mission, tour, work.tiles)
    tiles, start, robot = work.tiles[:count], work.steps[0], mission.robot
    start.x, start.y, start.z, start.work, start.covered = robot.x, robot.y, robot.z, 0.0, 0
    best, least = 0, math.inf
    for target in range(min(count, _FIRST_TARGETS)):
        if in_sight(mission, robot.x, robot.y, tiles[target].x, tiles[target].y):
            _drive(mission, tiles, start, target, work.steps[1])
            found = _least_work(mission, tiles, work.steps, tour.blocks[after], least)
            if found < least:
                best, least = target, found
    return int(tiles[best].tile)


@compiled
def _gather(mission: Mission, tour: Tour, tiles: Records) -> tuple[int, int]:
    """List the uncovered tiles of the next blocks. Give their count, and the block after them."""
    count, index = 0, tour.span.next
    while index < tour.span.end and count < _ENOUGH_TILES:
        block, before = tour.blocks[index], tour.blocks[max(index - 1, 0)]
        if count and not in_sight(mission, before.x, before.y, block.x, block.y):
            break
        for tile in tour.tiles[block.first : block.stop]:
            if mission.tiles[tile].uncovered and count < _MOST_TILES:
                entry, (x, y) = tiles[count], centre(mission, tile)
                entry.tile, entry.x, entry.y, entry.z = tile, x, y, mission.tiles[tile].z
                entry.slope_x, entry.slope_y = slope_of(mission, int(x), int(y))
                count += 1
        index += 1
    return count, min(index, tour.span.end - 1)


@compiled
def _least_work(
    mission: Mission, tiles: Records, steps: Records, end: Record, least: float
) -> float:
    """Search depth first from `steps[1]`, for a way to the end that beats `least`."""
    least_for_each_tile = 0.27 / max(mission.rules.cover_radius, 0.3)
    depth = 1
    while depth:
        step, left = steps[depth], 0
        nearest, least_square = 0, math.inf
        for index in range(len(tiles)):
            left += not step.covered >> index & 1
            square = (tiles[index].x - step.x) ** 2 + (tiles[index].y - step.y) ** 2
            if square < least_square and not (step.covered | step.tried) >> index & 1:
                nearest, least_square = index, square
        bound = step.work + max(length(end.x - step.x, end.y - step.y), least_for_each_tile * left)
        if not left:
            least = min(least, bound)
        if bound >= least or step.tries == min(_LATER_TARGETS, left):
            depth -= 1
        else:
            step.tried, step.tries, depth = step.tried | 1 << nearest, step.tries + 1, depth + 1
            _drive(mission, tiles, step, nearest, steps[depth])
    return least


@compiled
def _drive(mission: Mission, tiles: Records, step: Record, target: int, result: Record) -> None:
    rules, goal = mission.rules, tiles[target]
    distance = length(goal.x - step.x, goal.y - step.y) + 1e-9
    heading_x, heading_y = (goal.x - step.x) / distance, (goal.y - step.y) / distance
    way = max(distance - rules.cover_radius + _OVERSHOOT * rules.stride, 0.85 * rules.stride)
    result.x, result.y = step.x + heading_x * way, step.y + heading_y * way
    result.z = goal.z + goal.slope_x * (result.x - goal.x) + goal.slope_y * (result.y - goal.y)
    result.work = step.work + way + energy_lost(mission, way, 0.85 * (result.z - step.z))
    result.covered, result.tried, result.tries = step.covered | 1 << target, 0, 0
    for index in range(len(tiles)):
        x, y = tiles[index].x - step.x, tiles[index].y - step.y
        along = min(max(x * heading_x + y * heading_y, 0.0), way)
        square = (x - along * heading_x) ** 2 + (y - along * heading_y) ** 2
        result.covered |= (square < (_BRUSHING * rules.cover_radius) ** 2) << index
