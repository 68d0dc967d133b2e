"""The environment's actions, and the measurements that describe them and the robot.

No measurement depends on the terrain's size or on which way is north, so a learned agent runs on
any map. None is advice. Each is scaled to about 1, and energies count in hundreds.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qventure.world.beliefs import believed_place, is_known, map_detours, spread_of, trip_energy
from qventure.world.candidates import CANDIDATE, measure_candidates
from qventure.world.coverage import middle_of_uncovered
from qventure.world.ground import height_at, length
from qventure.world.routing import begin_search, next_uncovered
from qventure.world.state import (
    NOWHERE,
    Mission,
    Record,
    Records,
    compiled,
    entry_point,
    mission_at,
)

TILE_ACTIONS, CHARGER_ACTIONS = 8, 3
ACTIONS = TILE_ACTIONS + CHARGER_ACTIONS
ACTION_NAMES = [f"tile {rank + 1}" for rank in range(TILE_ACTIONS)] + [
    f"charger {rank + 1}" for rank in range(CHARGER_ACTIONS)
]
LARGEST_MEASUREMENT = 10.0
_LARGEST_BATTERY = 300.0  # a larger one reads the same

ROBOT_MEASUREMENTS = (
    "unlimited",
    "battery",
    "low_battery",
    "charge",
    "uncovered_share",
    "few_uncovered",
    "surplus",
    "near_surplus",
    "total_surplus",
    "known_chargers",
    "unseen_chargers",
    "unsensed_share",
    "border",
    "loners",
    "scatter",
    "to_middle",
    "to_nearest_tile",
    "height",
    "steepness",
    "trip",
    "slack",
    "danger",
    "near_danger",
    "second_trip",
    "middle_to_charger",
    "charger_spread",
)
TILE_MEASUREMENTS = CANDIDATE.itemsize // np.float32().itemsize
CHARGER_MEASUREMENTS = (
    "trip",
    "short_trip",
    "slack",
    "danger",
    "near_danger",
    "spread",
    "to_middle",
    "climb",
)

_ROBOT, _CHARGER = (
    np.dtype([(name, np.float32) for name in names])
    for names in (ROBOT_MEASUREMENTS, CHARGER_MEASUREMENTS)
)


class Choices(NamedTuple):
    """For each mission of a batch. An action without a target measures 0 throughout."""

    targets: NDArray[np.int64]
    """Each action's target, or NOWHERE."""
    robot: NDArray[np.float32]
    tiles: NDArray[np.float32]
    chargers: NDArray[np.float32]
    standing: NDArray[np.float32]
    """The payoff so far, and the reference point."""

    @property
    def measurements(self) -> dict[str, NDArray[np.float32]]:
        return dict(zip(self._fields[1:], self[1:], strict=True))

    def part(self, rows: slice) -> Choices:
        return Choices._make(array[rows] for array in self)

    @property
    def masks(self) -> NDArray[np.bool_]:
        masks: NDArray[np.bool_] = self.targets != NOWHERE
        masks[:, 0] = True  # a completed mission has no targets, but a mask must allow something
        return masks


def room_for_choices(count: int) -> Choices:
    return Choices(
        np.empty((count, ACTIONS), np.int64),
        np.empty((count, len(ROBOT_MEASUREMENTS)), np.float32),
        np.empty((count, TILE_ACTIONS, TILE_MEASUREMENTS), np.float32),
        np.empty((count, CHARGER_ACTIONS, len(CHARGER_MEASUREMENTS)), np.float32),
        np.empty((count, 2), np.float32),
    )


def list_choices(
    batch: Mission, rows: NDArray[np.int64], reference: float, room: Choices | None = None
) -> Choices:
    choices = room or room_for_choices(len(rows))
    choices.targets[:], choices.standing[:] = NOWHERE, reference
    choices.robot[:] = choices.tiles[:] = choices.chargers[:] = 0
    choices.standing[:, 0] = batch.robot["payoff"][rows]
    records = zip(choices[1:4], (_ROBOT, CANDIDATE, _CHARGER), strict=True)
    named = (array.view(record)[..., 0] for array, record in records)
    _list_all(batch, rows, choices.targets, *named)
    for measurements in choices[1:4]:
        measurements.clip(-LARGEST_MEASUREMENT, LARGEST_MEASUREMENT, out=measurements)
    return choices


@entry_point
def _list_all(
    batch: Mission,
    rows: NDArray[np.int64],
    targets: NDArray[np.int64],
    robots: Records,
    tiles: Records,
    chargers: Records,
) -> None:
    for index in range(len(rows)):
        mission = mission_at(batch, rows[index])
        if mission.robot.uncovered:
            _list_chargers(mission, targets[index], chargers[index])
            slack = mission.robot.battery - 10 * chargers[index, 0].trip
            _list_tiles(mission, targets[index], slack, tiles[index])
            _measure_robot(mission, tiles[index], chargers[index], robots[index])


@compiled
def _list_chargers(mission: Mission, targets: NDArray[np.int64], actions: Records) -> None:
    map_detours(mission)
    robot, after = mission.robot, (-1.0, 0)
    for slot in range(CHARGER_ACTIONS):
        nearest = (math.inf, NOWHERE)
        for charger in range(len(mission.beliefs)):
            if is_known(mission.beliefs[charger]):
                entry = (trip_energy(mission, charger, robot.x, robot.y, robot.z), charger)
                if after < entry < nearest:
                    nearest = entry
        trip, charger = after = nearest
        if charger == NOWHERE:
            return
        targets[TILE_ACTIONS + slot], action = len(mission.tiles) + charger, actions[slot]
        x, y = believed_place(mission, mission.beliefs[charger])
        middle_x, middle_y = middle_of_uncovered(mission)
        action.trip, action.short_trip = trip / 10, min(trip, 2.0)
        action.slack = math.tanh((robot.battery - trip) / 15) * 2
        action.spread = spread_of(mission, mission.beliefs[charger])
        # Stranding is a cliff, which a network would blur far into the slack that is safe.
        doubt = 0.4 + 0.08 * trip + 0.5 * action.spread
        action.danger = 2 - 2 * math.tanh((robot.battery - trip) / doubt / 2)
        action.near_danger = 2 - 2 * math.tanh((robot.battery - trip - 2) / doubt / 2)
        action.to_middle = length(x - middle_x, y - middle_y) / 10
        action.climb = mission.rules.climb_cost * (height_at(mission, x, y) - robot.z) / 5


@compiled
def _list_tiles(
    mission: Mission, targets: NDArray[np.int64], slack: float, actions: Records
) -> None:
    count = min(TILE_ACTIONS, mission.robot.uncovered)
    begin_search(mission, mission.robot.x, mission.robot.y, NOWHERE)
    for slot in range(count):
        targets[slot] = next_uncovered(mission)
    charger = max(targets[TILE_ACTIONS] - len(mission.tiles), NOWHERE)
    measure_candidates(mission, targets[:count], charger, slack, actions)


@compiled
def _measure_robot(mission: Mission, tiles: Records, chargers: Records, out: Record) -> None:
    robot, rules = mission.robot, mission.rules
    known = unseen = 0
    for belief in mission.beliefs:
        known, unseen = known + is_known(belief), unseen + (belief.readings == 0)
    out.uncovered_share = 2 * robot.uncovered / robot.reachable - 1
    out.few_uncovered = math.exp(-robot.uncovered / 20) * 2
    stored_in_height = rules.climb_cost * (robot.z - rules.relief / 2)
    out.height, out.steepness = stored_in_height / 5, robot.steepness / 25
    out.unlimited = 2 * (robot.capacity == math.inf)
    if not out.unlimited:
        battery = min(robot.battery, _LARGEST_BATTERY)
        out.battery, out.low_battery = battery / 50 - 1, math.exp(-battery / 10) * 2
        out.charge = robot.battery / robot.capacity
        surplus = battery + stored_in_height - robot.uncovered
        out.surplus, out.near_surplus = surplus / 100, math.tanh(surplus / 15)
        in_chargers = min(robot.capacity, _LARGEST_BATTERY) * (known + unseen)
        out.total_surplus = (surplus + in_chargers) / 50
    out.known_chargers, out.unseen_chargers = known - 1, unseen - 1
    out.unsensed_share = 2 * robot.unsensed / robot.reachable * (unseen > 0)
    out.border, out.loners = robot.border / 40 - 2, robot.loners / 4

    middle_x, middle_y = middle_of_uncovered(mission)
    variance = robot.sum_squares / robot.uncovered - middle_x**2 - middle_y**2
    # A solid disc of these tiles would score 0.
    out.scatter = (math.sqrt(max(variance, 0.0)) - math.sqrt(robot.uncovered / (2 * math.pi))) / 2
    out.to_middle = length(robot.x - middle_x, robot.y - middle_y) / 5 - 1
    out.to_nearest_tile = tiles[0].distance * 3
    out.trip, out.second_trip = chargers[0].trip, chargers[1].trip
    out.slack, out.charger_spread = chargers[0].slack, chargers[0].spread
    out.danger, out.near_danger = chargers[0].danger, chargers[0].near_danger
    for slot in range(min(known, CHARGER_ACTIONS)):
        out.middle_to_charger += chargers[slot].to_middle / min(known, CHARGER_ACTIONS)
