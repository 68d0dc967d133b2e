"""What a forecast works from: marks along the tour, and places where unseen chargers may be."""

import math

import numpy as np
from numpy.typing import NDArray

from qventure.world.coverage import worth_needed
from qventure.world.ground import centre, length
from qventure.world.planning.annealing import WINDOW
from qventure.world.planning.tour import Tour, energy_of, measure_block
from qventure.world.state import NOWHERE, Mission, Records, compiled, record_type

MOST_STATIONS = 160
STATION = record_type(floats="x y z energy covered")

_BEYOND_SUPPLY = 1.5  # how far past the energy at hand the tour is followed


@compiled
def mark_stations(mission: Mission, tour: Tour, stations: Records) -> int:
    """Mark the robot's place and the ends of blocks, fewer if there are many, and count them."""
    robot, first, needed = mission.robot, stations[0], worth_needed(mission) * (1 - 1e-6)
    first.x, first.y, first.z, first.energy, first.covered = robot.x, robot.y, robot.z, 0.0, 0.0
    stop, extent = _look_ahead(mission, tour, needed)
    work, count, covered = 0.0, 1, 0.0
    for index in range(tour.span.next, stop):
        block = tour.blocks[index]
        if index == tour.span.next:
            work += max(length(block.x - robot.x, block.y - robot.y) - 0.3, 0.0)
        else:
            work += block.way
        if not block.uncovered:
            continue
        work, covered = work + block.inside, covered + block.worth
        if covered >= extent * (count / MOST_STATIONS) ** 1.5 and count <= MOST_STATIONS:
            station = stations[count]
            station.x, station.y, station.z, station.covered = block.x, block.y, block.z, covered
            energy = energy_of(mission, work, block.z - robot.z)
            station.energy = max(energy, stations[count - 1].energy + 1e-6)
            count += 1
    if covered < needed:
        # Ground that is unseen, far ahead or not in this tour is taken to cost the usual.
        stations[count] = stations[count - 1]
        tiles = (needed - covered) / robot.worth_left * robot.unswept
        stations[count].covered = needed
        stations[count].energy += energy_of(mission, 0.9 * tiles / mission.rules.swath, 0.0) + 1e-6
        count += 1
    return count


@compiled
def _look_ahead(mission: Mission, tour: Tour, needed: float) -> tuple[int, float]:
    """The block at which the goal is met or all energy is long spent, and the worth until then."""
    supply, covered, index = mission.robot.battery, 0.0, tour.span.next
    for belief in mission.beliefs:
        supply += mission.robot.capacity * (not belief.used)
    supply *= _BEYOND_SUPPLY
    while index < tour.span.end and covered < needed and supply > 0:
        block = tour.blocks[index]
        if not tour.span.sweeps and index < tour.span.next + WINDOW:
            measure_block(mission, tour, block)
        covered += block.worth * (block.uncovered > 0)
        supply, index = supply - block.way - block.inside, index + 1
    return index, covered


@compiled
def middle_of(mission: Mission, tiles: NDArray[np.int32]) -> tuple[float, float]:
    sum_x = sum_y = 0.0
    for tile in tiles:
        x, y = centre(mission, tile)
        sum_x, sum_y = sum_x + x, sum_y + y
    return sum_x / len(tiles), sum_y / len(tiles)


@compiled
def tile_to_seek_from(mission: Mission, unsensed: NDArray[np.int32]) -> int:
    """An uncovered tile in the middle of the ground not yet sensed, or NOWHERE."""
    (middle_x, middle_y), nearest, least = middle_of(mission, unsensed), NOWHERE, math.inf
    for tile in unsensed:
        x, y = centre(mission, tile)
        distance = length(x - middle_x, y - middle_y)
        distance += 0.5 * length(x - mission.robot.x, y - mission.robot.y)
        if mission.tiles[tile].uncovered and distance < least:
            nearest, least = tile, distance
    return nearest
