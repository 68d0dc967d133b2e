"""The rules of the world. Nothing else reads the truth, which agents may not know.

A target is a tile's index, or the number of tiles plus a charger's.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qventure.world.beliefs import take_reading
from qventure.world.coverage import clear_map, cover_from, mark_sensed, payoff_for
from qventure.world.dice import DICE, below, seed_dice, two_normals, uniform
from qventure.world.ground import (
    centre,
    energy_for,
    height_at,
    in_sight,
    is_free,
    length,
    tile_at,
)
from qventure.world.routing import begin_search, next_tile
from qventure.world.scenario import Scenario
from qventure.world.state import (
    NOWHERE,
    Ending,
    Mission,
    Record,
    Records,
    compiled,
    entry_point,
    inlined,
    mission_at,
    record_type,
)
from qventure.world.terrain import make_terrain

_TERRAIN, _CHARGERS, _READINGS = range(3)
# Ends a mission that goes nowhere on a battery too large to count patience in.
_MOST_IDLE_DISTANCE_FOR_EACH_TILE = 100

_SETUP = np.dtype(
    [(name, np.float64) for name in ("noise", "start_x", "start_y")]
    + [(name, np.int64) for name in ("terrain_seed", "charger_seed")]
    + [("places_chargers", np.bool_)],
    align=True,
)
_DRIVE = record_type(
    floats="energy_at_last_tile distance_at_last_tile", wholes="target waypoints strides"
)
_PLACE = record_type(floats="x y")
STRIDE = record_type(floats="x y distance battery")


class Truth(NamedTuple):
    """The same fields make a batch, with a leading axis on all but the setup and the layout."""

    setup: Record
    layout: Records
    dice: Record
    drive: Record
    chargers: Records
    route: NDArray[np.int32]
    """The tiles that lead to the target, the next one last."""
    trail: Records
    """Where each stride of the last drive ended, as far as there is room."""


def empty_truth(scenario: Scenario, count: int, trail_length: int) -> Truth:
    seeds = (
        -1 if seed is None else seed for seed in (scenario.terrain_seed, scenario.charger_seed)
    )
    setup = (scenario.noise, *scenario.start, *seeds, not scenario.charger_places)
    layout = np.zeros((scenario.height, scenario.width), record_type(flags="wall clear"))
    for x, y in scenario.walls:
        layout["wall"][y, x] = True
    for place_x, place_y in (scenario.start, *scenario.charger_places):
        layout["clear"][int(place_y), int(place_x)] = True
    chargers = np.zeros((count, scenario.chargers), _PLACE)
    if scenario.charger_places:
        chargers[:] = list(scenario.charger_places)
    return Truth(
        np.array([setup], _SETUP),
        layout.ravel(),
        np.zeros(count, DICE),
        np.zeros(count, _DRIVE),
        chargers,
        np.zeros((count, scenario.tiles), np.int32),
        np.zeros((count, trail_length), STRIDE),
    )


@entry_point
def begin_all(
    batch: Mission, truths: Truth, rows: NDArray[np.int64], seeds: NDArray[np.int64]
) -> None:
    for index in range(len(rows)):
        _begin(mission_at(batch, rows[index]), _truth_at(truths, rows[index]), seeds[index])


@entry_point
def drive_all(batch: Mission, truths: Truth, targets: NDArray[np.int64]) -> int:
    """Take each running mission to its next decision, and count those that still run."""
    running = 0
    for row in range(len(targets)):
        if batch.robot[row].ending == Ending.RUNNING.value:
            _drive(mission_at(batch, row), _truth_at(truths, row), targets[row])
            running += batch.robot[row].ending == Ending.RUNNING.value
    return running


@inlined
def _truth_at(truths: Truth, row: int) -> Truth:
    return Truth(
        truths.setup[0],
        truths.layout,
        truths.dice[row],
        truths.drive[row],
        truths.chargers[row],
        truths.route[row],
        truths.trail[row],
    )


@compiled
def _begin(mission: Mission, truth: Truth, seed: int) -> None:
    robot, setup, drive = mission.robot, truth.setup, truth.drive
    robot.x, robot.y = setup.start_x, setup.start_y
    robot.capacity = robot.battery = mission.rules.battery
    robot.distance = robot.energy = robot.progress = 0.0
    robot.decisions = robot.charges = robot.revisits = robot.ending = 0
    drive.energy_at_last_tile, drive.distance_at_last_tile, drive.target, drive.strides = (
        0.0,
        0.0,
        NOWHERE,
        0,
    )

    seed_dice(truth.dice, seed if setup.terrain_seed < 0 else setup.terrain_seed, _TERRAIN)
    make_terrain(mission, truth.dice, truth.layout)
    seed_dice(truth.dice, seed if setup.charger_seed < 0 else setup.charger_seed, _CHARGERS)
    for index in range(len(truth.chargers)):
        mission.beliefs[index].readings, mission.beliefs[index].used = 0, False
        if setup.places_chargers:
            _place_charger(mission, truth.dice, truth.chargers[index])
    seed_dice(truth.dice, seed, _READINGS)

    robot.z = height_at(mission, robot.x, robot.y)
    clear_map(mission)
    mission.tiles[tile_at(mission, robot.x, robot.y)].entered = True
    cover_from(mission, robot.x, robot.y)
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
    charger = target - len(mission.tiles)
    if charger >= 0:
        x, y = truth.chargers[charger].x, truth.chargers[charger].y
    else:
        x, y = centre(mission, target)
    if target != drive.target:
        drive.target, drive.waypoints = target, 0
    from_x, from_y, until = robot.x, robot.y, robot.distance + rules.decision_distance - 1e-9
    drive.strides = 0
    arrived = charger >= 0 and _can_charge(mission, x, y)
    while not arrived:
        aim_x, aim_y = _next_waypoint(mission, truth, x, y)
        _stride_towards(mission, truth, aim_x, aim_y, until + 1e-9 - robot.distance)
        arrived = (
            _can_charge(mission, x, y) if charger >= 0 else not mission.tiles[target].uncovered
        )
        spent = robot.distance >= until or robot.battery <= 0 or not robot.uncovered
        if spent or _finds_charger(mission, truth):
            break
    if arrived and charger >= 0:
        robot.battery, mission.beliefs[charger].used = robot.capacity, True
        robot.charges += 1
    robot.progress += length(robot.x - from_x, robot.y - from_y)
    robot.decisions += 1
    _end_decision(mission, truth)


@compiled
def _can_charge(mission: Mission, x: float, y: float) -> bool:
    robot = mission.robot
    close = length(x - robot.x, y - robot.y) <= mission.rules.charging_range
    return close and in_sight(mission, robot.x, robot.y, x, y)


@compiled
def _next_waypoint(mission: Mission, truth: Truth, x: float, y: float) -> tuple[float, float]:
    """The target at (x, y) if it is in sight, or else the farthest such tile on the way to it."""
    robot, drive, route = mission.robot, truth.drive, truth.route
    if in_sight(mission, robot.x, robot.y, x, y):
        drive.waypoints = 0
        return x, y
    if not (drive.waypoints and _sees_tile(mission, route[drive.waypoints - 1])):
        tile, drive.waypoints = tile_at(mission, x, y), 0
        begin_search(mission, robot.x, robot.y, tile)
        while next_tile(mission) != tile:
            pass
        while tile != NOWHERE:
            route[drive.waypoints], tile = tile, mission.nodes[tile].via
            drive.waypoints += 1
    while drive.waypoints > 1 and _sees_tile(mission, route[drive.waypoints - 2]):
        drive.waypoints -= 1
    return centre(mission, route[drive.waypoints - 1])


@compiled
def _sees_tile(mission: Mission, tile: int) -> bool:
    x, y = centre(mission, tile)
    return in_sight(mission, mission.robot.x, mission.robot.y, x, y)


@compiled
def _read(mission: Mission, truth: Truth, x: float, y: float) -> tuple[float, float]:
    deviation = truth.setup.noise * length(x - mission.robot.x, y - mission.robot.y)
    error_x, error_y = two_normals(truth.dice)
    return x + deviation * error_x, y + deviation * error_y


@compiled
def _stride_towards(mission: Mission, truth: Truth, x: float, y: float, most: float) -> None:
    robot, drive, from_x, from_y = mission.robot, truth.drive, mission.robot.x, mission.robot.y
    distance = min(mission.rules.stride, most, length(x - from_x, y - from_y))
    x, y = _read(mission, truth, x, y)
    scale = distance / length(x - from_x, y - from_y)
    x, y = _slide(mission, (x - from_x) * scale, (y - from_y) * scale)
    energy = energy_for(mission, distance, height_at(mission, x, y) - robot.z)
    if energy > robot.battery:
        share, energy = robot.battery / energy, robot.battery
        x, y = from_x + share * (x - from_x), from_y + share * (y - from_y)
        distance *= share

    robot.x, robot.y, robot.z = x, y, height_at(mission, x, y)
    robot.battery -= energy
    robot.energy += energy
    robot.distance += distance
    if tile_at(mission, x, y) != tile_at(mission, from_x, from_y):
        tile = mission.tiles[tile_at(mission, x, y)]
        robot.revisits += tile.entered
        tile.entered = True
    if cover_from(mission, from_x, from_y):
        drive.energy_at_last_tile, drive.distance_at_last_tile = robot.energy, robot.distance
    if drive.strides < len(truth.trail):
        stride = truth.trail[drive.strides]
        stride.x, stride.y, stride.distance, stride.battery = x, y, robot.distance, robot.battery
        drive.strides += 1


@compiled
def _slide(mission: Mission, step_x: float, step_y: float) -> tuple[float, float]:
    """Where a step ends. Against a wall or the edge, only its part along that is made."""
    x, y = mission.robot.x, mission.robot.y
    sideways, lengthways = (x + step_x, y), (x, y + step_y)
    larger, smaller = (
        (sideways, lengthways) if abs(step_x) > abs(step_y) else (lengthways, sideways)
    )
    for to_x, to_y in ((x + step_x, y + step_y), larger, smaller):
        if is_free(mission, to_x, to_y) and in_sight(mission, x, y, to_x, to_y):
            return to_x, to_y
    return x, y


@compiled
def _in_range(mission: Mission, charger: Record) -> bool:
    distance = length(charger.x - mission.robot.x, charger.y - mission.robot.y)
    return bool(distance <= mission.rules.sensing_range)


@compiled
def _finds_charger(mission: Mission, truth: Truth) -> bool:
    for index in range(len(truth.chargers)):
        if not mission.beliefs[index].readings and _in_range(mission, truth.chargers[index]):
            return True
    return False


@compiled
def _end_decision(mission: Mission, truth: Truth) -> None:
    robot, rules, drive = mission.robot, mission.rules, truth.drive
    for index in range(len(truth.chargers)):
        charger, belief = truth.chargers[index], mission.beliefs[index]
        if not belief.used and _in_range(mission, charger):
            x, y = _read(mission, truth, charger.x, charger.y)
            take_reading(mission, belief, x, y)
    mark_sensed(mission)
    if not robot.uncovered:
        robot.ending = Ending.COMPLETED.value
    elif robot.battery <= 0:
        robot.ending = Ending.STRANDED.value
    elif (
        robot.energy - drive.energy_at_last_tile >= rules.patience * robot.capacity
        or robot.distance - drive.distance_at_last_tile
        > _MOST_IDLE_DISTANCE_FOR_EACH_TILE * len(mission.tiles)
    ):
        robot.ending = Ending.STUCK.value
    robot.payoff = payoff_for(
        rules, 1 - robot.uncovered / robot.reachable, robot.ending, robot.revisits
    )
