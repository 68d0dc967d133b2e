"""The measurements that describe a tile which the robot could head for.

The patch round a tile, and the directions beside it, are mirrored so that the robot always comes
from the same eighth of the compass. One lesson then serves for all eight.
"""

import math

import numpy as np
from numpy.typing import NDArray

from qventure.world.beliefs import is_known
from qventure.world.coverage import middle_of_uncovered
from qventure.world.ground import (
    SIDES,
    centre,
    count_bits,
    energy_lost,
    length,
    neighbour,
    slope_of,
    tile_at,
)
from qventure.world.state import NOWHERE, Mission, Record, Records, compiled, tiny

_PATCH_RADIUS = 2
_PATCH_SIDE = 2 * _PATCH_RADIUS + 1
_PATCH = _PATCH_SIDE**2
_RING = (6, 7, 8, 13, 18, 17, 16, 11)  # the patch's places round its middle, in turn
_NAMES = """distance short_distance climb lost on_the_way onward outwards
    from_charger astray urgency charger_distance from_chargers
    unsensed_beyond open_sides new_loners splits blocked_sides to_edge worth
    ahead aside angle between_rows slope_ahead slope_aside slope_across steepness"""
CANDIDATE = np.dtype(
    [*((name, np.float32) for name in _NAMES.split()), ("patch", np.float32, _PATCH)]
)


@compiled
def measure_candidates(
    mission: Mission, tiles: NDArray[np.int64], charger: int, slack: float, rows: Records
) -> None:
    """For tiles that a search from the robot has just found. `slack` is that to `charger`."""
    robot, rules, unseen = mission.robot, mission.rules, False
    for belief in mission.beliefs:
        unseen |= belief.readings == 0 and robot.capacity < math.inf
    curiosity = unseen * (2.0 if charger == NOWHERE else 0.5)
    urgency = 2 * math.exp(-max(slack, 0.0) / 20)
    middle_x, middle_y = middle_of_uncovered(mission)
    to_middle = length(robot.x - middle_x, robot.y - middle_y)
    for slot in range(len(tiles)):
        tile, row, (x, y) = tiles[slot], rows[slot], centre(mission, tiles[slot])
        straight = max(length(x - robot.x, y - robot.y), 1e-9)
        heading_x, heading_y = (x - robot.x) / straight, (y - robot.y) / straight
        way = _measure_way(mission, tile, row)
        _measure_others(mission, tiles, slot, heading_x, heading_y, way, row)
        _measure_patch(mission, tile, heading_x, heading_y, straight, row)
        _measure_sides(mission, tile, row)
        row.outwards = (length(x - middle_x, y - middle_y) - to_middle) / max(straight, 1.0)
        for index in range(len(mission.beliefs) if robot.capacity < math.inf else 0):
            belief = mission.beliefs[index]
            if is_known(belief):
                distance = length(x - belief.x, y - belief.y)
                further = distance - length(robot.x - belief.x, robot.y - belief.y)
                further /= max(straight, 1.0)
                row.from_chargers += further / (1 + distance / 4)
                if index == charger:
                    row.from_charger, row.astray, row.urgency = further, further * urgency, urgency
                    row.charger_distance = math.tanh(distance / 8)
        for turn_x, turn_y in ((1.0, 0.0), (0.7, 0.7), (0.7, -0.7)):
            probe_x = x + rules.sensing_range * (heading_x * turn_x - heading_y * turn_y)
            probe_y = y + rules.sensing_range * (heading_x * turn_y + heading_y * turn_x)
            if unseen and 0 <= probe_x < rules.width and 0 <= probe_y < rules.height:
                unsensed = mission.tiles[tile_at(mission, probe_x, probe_y)].unsensed
                row.unsensed_beyond += unsensed * curiosity / 3
        row.to_edge = min(x, y, rules.width - x, rules.height - y, 6.0) / 3 - 1


@tiny
def _measure_way(mission: Mission, tile: int, row: Record) -> float:
    """Give the distance to drive before the tile is covered."""
    rules, distance = mission.rules, max(mission.nodes[tile].distance, 1e-9)
    climb, way = mission.tiles[tile].z - mission.robot.z, max(distance - rules.cover_radius, 0.0)
    row.distance, row.short_distance = way / 10, min(way, 2.0)
    row.climb = rules.climb_cost * climb / distance
    row.lost = energy_lost(mission, distance, climb) * way / distance
    return float(way)


@tiny
def _measure_others(
    mission: Mission,
    tiles: NDArray[np.int64],
    slot: int,
    heading_x: float,
    heading_y: float,
    way: float,
    row: Record,
) -> None:
    robot, rules, onward, on_the_way = mission.robot, mission.rules, 9.0, 0.0
    for other in range(len(tiles)):
        x, y = mission.nodes[tiles[other]].x - robot.x, mission.nodes[tiles[other]].y - robot.y
        along, aside = x * heading_x + y * heading_y, (x * heading_y - y * heading_x) ** 2
        if other != slot:
            onward = min(onward, (along - way) ** 2 + aside)
            miss = (along - min(max(along, 0.0), way + rules.stride / 2)) ** 2 + aside
            if miss < (rules.cover_radius + 0.2) ** 2:
                on_the_way += min(0.5 - 2.5 * (math.sqrt(miss) - rules.cover_radius), 1.0)
    row.on_the_way, row.onward = on_the_way, math.sqrt(onward) - 1
    x, y = robot.x + heading_x * (way + 0.1), robot.y + heading_y * (way + 0.1)
    row.between_rows = 1 - 4 * max(abs(x - math.floor(x) - 0.5), abs(y - math.floor(y) - 0.5))


@tiny
def _measure_patch(
    mission: Mission, tile: int, heading_x: float, heading_y: float, straight: float, row: Record
) -> None:
    rules, (x, y), patch = mission.rules, centre(mission, tile), row.patch
    ahead_x, ahead_y, aside_x, aside_y = 1 - 2 * (heading_x < 0), 0, 0, 1 - 2 * (heading_y < 0)
    if abs(heading_y) > abs(heading_x):
        ahead_x, ahead_y, aside_x, aside_y = aside_x, aside_y, ahead_x, ahead_y
    cos, sin = max(abs(heading_x), abs(heading_y)), min(abs(heading_x), abs(heading_y))
    row.ahead, row.aside = min(straight * cos, 3.0) * 2 - 2, min(straight * sin, 2.0) * 2 - 1
    row.angle = 3 * sin - 1
    if rules.relief:
        slope_x, slope_y = slope_of(mission, int(x), int(y))
        slope_x, slope_y = rules.climb_cost * slope_x, rules.climb_cost * slope_y
        row.slope_ahead = slope_x * ahead_x + slope_y * ahead_y
        row.slope_aside = slope_x * aside_x + slope_y * aside_y
        row.slope_across = abs(slope_x * heading_y - slope_y * heading_x)
        row.steepness = length(slope_x, slope_y)
    tiles, width, height = mission.tiles, np.uint64(rules.width), np.uint64(rules.height)
    inland = min(x, y, width - x, height - y) > _PATCH_RADIUS
    ahead_step, aside_step = ahead_y * rules.width + ahead_x, aside_y * rules.width + aside_x
    for place in range(_PATCH):
        ahead, aside = place // _PATCH_SIDE - _PATCH_RADIUS, place % _PATCH_SIDE - _PATCH_RADIUS
        if inland or (  # unsigned, so that one comparison rules out both edges
            np.uint64(int(x) + ahead * ahead_x + aside * aside_x) < width
            and np.uint64(int(y) + ahead * ahead_y + aside * aside_y) < height
        ):
            other = np.uint64(tile + ahead * ahead_step + aside * aside_step)
            patch[place] = tiles[other].uncovered
    runs = 0.0
    for turn in range(len(_RING)):
        runs += patch[_RING[turn]] * (1 - patch[_RING[(turn + 1) % len(_RING)]])
    row.splits = runs - 1


@tiny
def _measure_sides(mission: Mission, index: int, row: Record) -> None:
    robot, tile, loners = mission.robot, mission.tiles[index], 0
    for move in range(SIDES):
        other = neighbour(mission, index, move)
        if other != NOWHERE:
            loners += mission.tiles[other].uncovered & (mission.tiles[other].open_sides == 1)
    row.open_sides, row.new_loners = tile.open_sides / 2 - 1, loners
    row.blocked_sides = SIDES - count_bits(tile.moves % 2**SIDES)
    usual = max(robot.worth_left / robot.unswept, 1e-9)
    row.worth = min(tile.worth * count_bits(tile.unswept) / usual - 1, 3.0)
