"""The rules of the world, from a mission's beginning to its end.

A target is a tile's index, the number of tiles plus a charger's, or AIM.
"""

import numpy as np
from numpy.typing import NDArray

from qventure.world.beliefs import take_reading
from qventure.world.coverage import (
    POINT_X,
    POINT_Y,
    add_to_map,
    count_ground,
    coverage_of,
    has_reached_goal,
    mark_sensed,
    payoff_for,
    write_off,
)
from qventure.world.dice import below, seed_dice, uniform
from qventure.world.ground import (
    centre,
    count_bits,
    height_at,
    in_sight,
    length,
    nearest_in_tile,
    span,
    tile_at,
)
from qventure.world.reach import SLACK
from qventure.world.sight import hide_terrain, look_round, view_range
from qventure.world.state import (
    AIM,
    NOWHERE,
    Ending,
    Mission,
    Record,
    compiled,
    entry_point,
    mission_at,
    tiny,
)
from qventure.world.steering import cover, may_hold_course, next_waypoint, read, stride_towards
from qventure.world.terrain import make_terrain
from qventure.world.truth import Truth, truth_at

_TERRAIN, _CHARGERS, _READINGS = range(3)
# These end a mission that goes nowhere on a battery too large to count patience in, or at a dock.
_MOST_IDLE_DISTANCE_FOR_EACH_TILE, _MOST_IDLE_DECISIONS = 100, 1000
_LOOKS_FOR_EACH_VIEW = 8  # the robot looks far again after driving this part of its view


@entry_point
def begin_all(
    batch: Mission, truths: Truth, rows: NDArray[np.int64], seeds: NDArray[np.int64]
) -> None:
    for index in range(len(rows)):
        _begin(mission_at(batch, rows[index]), truth_at(truths, rows[index]), seeds[index])


@entry_point
def drive_all(batch: Mission, truths: Truth, targets: NDArray[np.int64]) -> int:
    """Take each running mission to its next decision, and count those that still run."""
    running = 0
    for row in range(len(targets)):
        if batch.robot[row].ending == Ending.RUNNING.value:
            _drive(mission_at(batch, row), truth_at(truths, row), targets[row])
            running += batch.robot[row].ending == Ending.RUNNING.value
    return running


@compiled
def _begin(mission: Mission, truth: Truth, seed: int) -> None:
    robot, setup, drive = mission.robot, truth.setup, truth.drive
    robot.x, robot.y = setup.start_x, setup.start_y
    robot.capacity = robot.battery = mission.rules.battery
    robot.distance = robot.energy = robot.progress = 0.0
    robot.decisions = robot.charges = robot.revisits = robot.ending = 0
    drive.energy_at_last_tile = drive.distance_at_last_tile = 0.0
    drive.distance_at_last_look, drive.goal, drive.strides, drive.idle = -np.inf, NOWHERE, 0, 0

    seed_dice(truth.dice, seed if setup.terrain_seed < 0 else setup.terrain_seed, _TERRAIN)
    make_terrain(mission, truth.dice, truth.layout)
    seed_dice(truth.dice, seed if setup.charger_seed < 0 else setup.charger_seed, _CHARGERS)
    for index in range(len(truth.chargers)):
        belief = mission.beliefs[index]
        belief.readings, belief.visits, belief.used = 0, 0, False
        if index >= setup.placed_chargers:
            _place_charger(mission, truth.dice, truth.chargers[index])
    seed_dice(truth.dice, seed, _READINGS)

    robot.z = height_at(mission, robot.x, robot.y)
    count_ground(mission)
    if mission.rules.hidden:
        hide_terrain(mission, truth.tiles)
        look_round(mission, truth.tiles, robot.x, robot.y, mission.rules.cover_radius + 1)
    else:
        for tile in range(len(mission.tiles)):
            if mission.tiles[tile].reachable:
                add_to_map(mission, tile)
    mission.tiles[tile_at(mission, robot.x, robot.y)].entered = True
    cover(mission, truth, robot.x, robot.y)
    _end_decision(mission, truth)


@compiled
def _place_charger(mission: Mission, dice: Record, charger: Record) -> None:
    tile = below(dice, len(mission.tiles))
    while not mission.tiles[tile].reachable:
        tile = below(dice, len(mission.tiles))
    x, y = centre(mission, tile)
    inside = 1 - 1e-9  # so that rounding cannot put it in the next tile
    charger.x, charger.y = x + inside * (uniform(dice) - 0.5), y + inside * (uniform(dice) - 0.5)


@compiled
def _drive(mission: Mission, truth: Truth, target: int) -> None:
    robot, rules, drive = mission.robot, mission.rules, truth.drive
    charger, owned = target - len(mission.tiles), NOWHERE
    if target == AIM:
        x, y = robot.aim_x, robot.aim_y
    elif charger >= 0:
        x, y = truth.chargers[charger].x, truth.chargers[charger].y
    elif rules.on_map:
        x, y, owned = _place_to_sweep_from(mission, target)
    else:
        x, y = centre(mission, target)
    from_x, from_y, before = robot.x, robot.y, robot.distance
    until, drive.strides = before + rules.decision_distance, 0
    arrived = charger >= 0 and _is_within(mission, x, y, rules.charging_range)
    aim_x, aim_y = robot.x, robot.y
    while not arrived:
        next_stride = min(rules.stride, until - robot.distance)
        last = target == AIM and _is_within(mission, x, y, next_stride)
        if not may_hold_course(mission, aim_x, aim_y):
            aim_x, aim_y = next_waypoint(mission, truth, x, y)
        stride_towards(mission, truth, aim_x, aim_y, until - robot.distance)
        if charger >= 0:
            arrived = _is_within(mission, x, y, rules.charging_range)
        elif owned != NOWHERE:
            arrived = _has_swept(mission, owned, x, y)
        else:
            arrived = last if target == AIM else not mission.tiles[target].uncovered
        spent = robot.distance >= until - 1e-9 or robot.battery <= 0 or has_reached_goal(mission)
        if spent or _finds_charger(mission, truth):
            break
    if arrived and charger >= 0:
        belief = mission.beliefs[charger]
        robot.battery, robot.charges = robot.capacity, robot.charges + 1
        belief.used, belief.visits = not rules.chargers_reusable, belief.visits + 1
    robot.progress += length(robot.x - from_x, robot.y - from_y)
    robot.decisions += 1
    drive.idle = 0 if robot.distance > before + 1e-9 else drive.idle + 1
    _end_decision(mission, truth)


@compiled
def _place_to_sweep_from(mission: Mission, owner: int) -> tuple[float, float, int]:
    """The place in a tile that is nearest to a point which it owes, and that point's tile."""
    rules, (x, y), tile = mission.rules, centre(mission, owner), owner
    for row in range(*span(y, rules.cover_radius + 1, rules.height)):
        for column in range(*span(x, rules.cover_radius + 1, rules.width)):
            other = mission.tiles[row * rules.width + column]
            if other.unswept and other.owner == owner:
                tile = row * rules.width + column
    point, (to_x, to_y) = count_bits(_first_point(mission, tile) - 1), centre(mission, tile)
    x, y = nearest_in_tile(x, y, to_x + POINT_X[point], to_y + POINT_Y[point])
    return x, y, tile


@tiny
def _first_point(mission: Mission, tile: int) -> int:
    points = int(mission.tiles[tile].unswept)
    return points & -points


@tiny
def _has_swept(mission: Mission, tile: int, x: float, y: float) -> bool:
    """A point that the tool misses even from the best place is given up, and stays uncovered."""
    if not mission.tiles[tile].unswept:
        return True
    if not _is_within(mission, x, y, SLACK * mission.rules.cover_radius):
        return False
    # The place was chosen for the first point, which may be swept by now.
    if _place_to_sweep_from(mission, mission.tiles[tile].owner) == (x, y, tile):
        write_off(mission, tile, _first_point(mission, tile))
    return True


@tiny
def _is_within(mission: Mission, x: float, y: float, distance: float) -> bool:
    robot = mission.robot
    close = length(x - robot.x, y - robot.y) <= distance
    return close and in_sight(mission, robot.x, robot.y, x, y)


@tiny
def _can_read(mission: Mission, charger: Record) -> bool:
    """On unknown terrain, a charger is no use until there is a known way to it."""
    robot, rules = mission.robot, mission.rules
    square = (charger.x - robot.x) ** 2 + (charger.y - robot.y) ** 2
    near = rules.chargers_known or square <= rules.sensing_range**2
    return bool(near and mission.tiles[tile_at(mission, charger.x, charger.y)].reachable)


@tiny
def _finds_charger(mission: Mission, truth: Truth) -> bool:
    for index in range(len(truth.chargers)):
        if not mission.beliefs[index].readings and _can_read(mission, truth.chargers[index]):
            return True
    return False


@compiled
def _sense_chargers(mission: Mission, truth: Truth) -> None:
    known, any_unseen = mission.rules.chargers_known, False
    for index in range(len(truth.chargers)):
        charger, belief = truth.chargers[index], mission.beliefs[index]
        if not (belief.used or (known and belief.readings)) and _can_read(mission, charger):
            x, y = (charger.x, charger.y) if known else read(mission, truth, charger.x, charger.y)
            take_reading(mission, belief, x, y)
        any_unseen |= belief.readings == 0
    if any_unseen:
        mark_sensed(mission)


@compiled
def _end_decision(mission: Mission, truth: Truth) -> None:
    robot, rules, drive = mission.robot, mission.rules, truth.drive
    driven = robot.distance - drive.distance_at_last_look
    due = driven * _LOOKS_FOR_EACH_VIEW >= view_range(mission) or not robot.uncovered
    if rules.hidden and due:
        unswept, drive.distance_at_last_look = robot.unswept, robot.distance
        look_round(mission, truth.tiles, robot.x, robot.y, view_range(mission))
        if robot.unswept < unswept:
            drive.energy_at_last_tile, drive.distance_at_last_tile = robot.energy, robot.distance
    _sense_chargers(mission, truth)
    idle_distance = robot.distance - drive.distance_at_last_tile
    if has_reached_goal(mission):
        robot.ending = Ending.COMPLETED.value
    elif robot.battery <= 0:
        robot.ending = Ending.STRANDED.value
    elif (
        not robot.uncovered
        or robot.energy - drive.energy_at_last_tile >= rules.patience * robot.capacity
        or idle_distance > _MOST_IDLE_DISTANCE_FOR_EACH_TILE * len(mission.tiles)
        or drive.idle > _MOST_IDLE_DECISIONS
    ):
        robot.ending = Ending.STUCK.value
    robot.payoff = payoff_for(rules, coverage_of(robot), robot.ending, robot.revisits, robot.energy)
