"""A tour: the uncovered tiles, gathered into blocks that the robot takes in turn.

A robot that reaches past a tile's edge covers two rows by zigzagging between them, so a block is a
square about as wide as its reach. The first draft prefers blocks with few others left around them.
That leaves no holes, and on open ground it makes a spiral.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qventure.world.beliefs import driving_rate
from qventure.world.ground import centre, energy_lost, height_at, in_sight, is_free, length
from qventure.world.routing import begin_search, next_tile
from qventure.world.state import NOWHERE, Mission, Record, Records, compiled, record_type

_LOOK_BEYOND_NEAREST = 1.5  # in blocks
_TIDINESS, _OUTWARDNESS = 1.0, 0.5
# Measured in the simulator: what each further tile of a block adds to driving through it.
_ZIGZAG = 0.22
# And how far the robot swings sideways, for each unit of that and in any case.
_SWING, _LEAST_SWING = 0.8, 0.24

# `way` is the work from the block before, and `inside` that of covering this one. Work is energy
# without the climb and the steering's errors. The block's tiles are `tiles[first:stop]`.
BLOCK = record_type(floats="x y z slope_x slope_y way inside", wholes="first stop uncovered")
SPAN = record_type(wholes="next end")


class Tour(NamedTuple):
    span: Record
    """The blocks that are still to do."""
    blocks: Records
    tiles: NDArray[np.int32]


@compiled
def draft_tour(mission: Mission, tour: Tour, taken: NDArray[np.int32]) -> None:
    """`taken` is scratch space, with room for every tile."""
    for tile in range(len(taken)):
        taken[tile] = not mission.tiles[tile].uncovered
    tour.span.next = tour.span.end = listed = 0
    x, y, side = mission.robot.x, mission.robot.y, _block_side(mission)
    while listed < mission.robot.uncovered:
        block, entry = tour.blocks[tour.span.end], _next_entry(mission, taken, x, y)
        block.first = listed
        entry_x, entry_y = centre(mission, entry)
        left, bottom = int(entry_x) // side * side, int(entry_y) // side * side
        for row in range(bottom, bottom + side):
            for column in range(left, left + side):
                if _is_open(mission, taken, column, row) and _adjoins(mission, entry, column, row):
                    tour.tiles[listed] = row * mission.rules.width + column
                    taken[tour.tiles[listed]] = True
                    listed += 1
        block.stop = listed
        measure_block(mission, tour, block)
        around = mission.nodes[entry].distance - length(entry_x - x, entry_y - y)
        block.way = length(block.x - x, block.y - y) + around
        x, y = block.x, block.y
        tour.span.end += 1


@compiled
def measure_block(mission: Mission, tour: Tour, block: Record) -> None:
    """Describe what is left of a block."""
    sum_x = sum_y = 0.0
    block.uncovered = 0
    for tile in tour.tiles[block.first : block.stop]:
        if mission.tiles[tile].uncovered:
            block.x, block.y = centre(mission, tile)
            sum_x, sum_y = sum_x + block.x, sum_y + block.y
            block.uncovered += 1
    if not block.uncovered:
        return
    if is_free(mission, sum_x / block.uncovered, sum_y / block.uncovered):
        block.x, block.y = sum_x / block.uncovered, sum_y / block.uncovered
    x, y = block.x, block.y
    block.z, block.inside = height_at(mission, x, y), _ZIGZAG * (block.uncovered - 1)
    block.slope_x, block.slope_y = slope_at(mission, x, y)


@compiled
def slope_at(mission: Mission, x: float, y: float) -> tuple[float, float]:
    rise_x = height_at(mission, x + 0.5, y) - height_at(mission, x - 0.5, y)
    return rise_x, height_at(mission, x, y + 0.5) - height_at(mission, x, y - 0.5)


@compiled
def work_between(mission: Mission, here: Record, there: Record, distance: float) -> float:
    """A distance, and what steep descents lose. Zigzagging along a slope goes up and down it."""
    across_x, across_y = there.y - here.y, here.x - there.x
    swing = 0.0
    for block in (here, there):
        rise = abs(block.slope_x * across_x + block.slope_y * across_y)
        swing += rise * (_SWING * block.inside + _LEAST_SWING) / 2
    swing /= max(length(across_x, across_y), 1e-9)
    half, climb = (distance + there.inside) / 2, (there.z - here.z) / 2
    lost = energy_lost(mission, half, climb + swing) + energy_lost(mission, half, climb - swing)
    return float(distance + lost)


@compiled
def energy_of(mission: Mission, work: float, climb: float) -> float:
    return float(work * driving_rate(mission) + mission.rules.climb_cost * climb)


@compiled
def skip_finished_blocks(mission: Mission, tour: Tour) -> None:
    while True:
        block = tour.blocks[tour.span.next]
        for tile in tour.tiles[block.first : block.stop]:
            if mission.tiles[tile].uncovered:
                return
        tour.span.next += 1


@compiled
def _block_side(mission: Mission) -> int:
    return math.ceil(2 * float(mission.rules.cover_radius))


@compiled
def _is_open(mission: Mission, taken: NDArray[np.int32], column: int, row: int) -> bool:
    inside = 0 <= column < mission.rules.width and 0 <= row < mission.rules.height
    return inside and not taken[row * mission.rules.width + column]


@compiled
def _adjoins(mission: Mission, tile: int, column: int, row: int) -> bool:
    """Whether a way with at most one turn joins two tiles."""
    (x, y), to_x, to_y = centre(mission, tile), column + 0.5, row + 0.5
    for turn_x, turn_y in ((x, to_y), (to_x, y)):
        reached = is_free(mission, turn_x, turn_y) and in_sight(mission, x, y, turn_x, turn_y)
        if reached and in_sight(mission, turn_x, turn_y, to_x, to_y):
            return True
    return False


@compiled
def _next_entry(mission: Mission, taken: NDArray[np.int32], x: float, y: float) -> int:
    """The tile by which to enter the next block."""
    robot, side = mission.robot, _block_side(mission)
    middle_x, middle_y = robot.sum_x / robot.uncovered, robot.sum_y / robot.uncovered
    best, least, horizon = NOWHERE, math.inf, math.inf
    begin_search(mission, x, y, NOWHERE)
    tile = next_tile(mission)
    while tile != NOWHERE and mission.nodes[tile].distance <= horizon:
        if not taken[tile]:
            cost = mission.nodes[tile].distance
            horizon = min(horizon, cost + _LOOK_BEYOND_NEAREST * side)
            to_x, to_y = centre(mission, tile)
            left, bottom = int(to_x) // side * side, int(to_y) // side * side
            cost -= _OUTWARDNESS * length(left + side / 2 - middle_x, bottom + side / 2 - middle_y)
            for along in range(side):
                for beyond in (-1, side):
                    cost += _TIDINESS * _is_open(mission, taken, left + along, bottom + beyond)
                    cost += _TIDINESS * _is_open(mission, taken, left + beyond, bottom + along)
            if cost < least:
                best, least = tile, cost
        tile = next_tile(mission)
    return best
