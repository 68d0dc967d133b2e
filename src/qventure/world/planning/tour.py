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
from qventure.world.coverage import middle_of_uncovered
from qventure.world.ground import (
    centre,
    count_bits,
    energy_lost,
    height_at,
    in_sight,
    is_free,
    length,
    slope_at,
    tile_at,
)
from qventure.world.routing import begin_search, next_tile
from qventure.world.state import (
    NOWHERE,
    Mission,
    Record,
    Records,
    compiled,
    inlined,
    record_type,
    tiny,
)

_LOOK_BEYOND_NEAREST = 1.5  # in blocks
_TIDINESS, _OUTWARDNESS = 1.0, 0.5
# Measured in the simulator: what each further tile of a block adds to driving through it.
_ZIGZAG = 0.22
# And how far the robot swings sideways, for each unit of that and in any case.
_SWING, _LEAST_SWING = 0.8, 0.24

# `way` is the work from the block before, and `inside` that of covering this one. Work is energy
# without the climb and the steering's errors. The block's tiles are `tiles[first:stop]`.
BLOCK = record_type(floats="x y z slope_x slope_y way inside worth", wholes="first stop uncovered")
# A tour that `sweeps` has waypoints for blocks, which list no tiles.
_SPAN = record_type(wholes="next end", flags="sweeps")


class Tour(NamedTuple):
    span: Record
    """The blocks that are still to do."""
    blocks: Records
    tiles: NDArray[np.int32]


def empty_tours(count: int, tiles: int) -> Tour:
    # Overlapping lanes can have more waypoints than there are tiles. Unused memory costs nothing.
    blocks = np.zeros((count, 2 * tiles), BLOCK)
    return Tour(np.zeros(count, _SPAN), blocks, np.zeros((count, tiles), np.int32))


@inlined
def tour_at(tours: Tour, row: int) -> Tour:
    return Tour(tours.span[row], tours.blocks[row], tours.tiles[row])


@compiled
def draft_tour(mission: Mission, tour: Tour, taken: NDArray[np.int32], least_worth: float) -> None:
    """`taken` is scratch space, with room for every tile."""
    tour.span.next = tour.span.end = listed = wanted = 0
    for index in range(len(taken)):
        taken[index] = (
            not mission.tiles[index].uncovered or mission.tiles[index].worth < least_worth
        )
        wanted += not taken[index]
    x, y, side, tour.span.sweeps = mission.robot.x, mission.robot.y, _block_side(mission), False
    while listed < wanted:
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
    sum_x = sum_y = block.worth = 0.0
    block.uncovered = 0
    for tile in tour.tiles[block.first : block.stop]:
        if mission.tiles[tile].uncovered:
            block.x, block.y = centre(mission, tile)
            sum_x, sum_y = sum_x + block.x, sum_y + block.y
            block.uncovered += 1
            block.worth += mission.tiles[tile].worth * count_bits(mission.tiles[tile].unswept)
    if not block.uncovered:
        return
    if mission.tiles[tile_at(mission, sum_x / block.uncovered, sum_y / block.uncovered)].reachable:
        block.x, block.y = sum_x / block.uncovered, sum_y / block.uncovered
    x, y = block.x, block.y
    block.z, block.inside = (
        height_at(mission, x, y),
        _ZIGZAG * (block.uncovered - 1) / mission.rules.swath,
    )
    block.slope_x, block.slope_y = slope_at(mission, x, y)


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
    while tour.span.next < tour.span.end:
        block = tour.blocks[tour.span.next]
        for tile in tour.tiles[block.first : block.stop]:
            if mission.tiles[tile].uncovered:
                return
        tour.span.next += 1


@compiled
def _block_side(mission: Mission) -> int:
    return math.ceil(2 * float(mission.rules.cover_radius))


@tiny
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
    side, (middle_x, middle_y) = _block_side(mission), middle_of_uncovered(mission)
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
