"""When to go back to a charger that can be used again.

Such a charge costs no coverage, so every attitude keeps the same wide margin. Ground that is too
far for it is left until last, and then tried with less.
"""

import math

from qventure.world.beliefs import driving_rate, is_known, spread_of, trip_energy, wobble_of
from qventure.world.ground import height_at, in_sight, length, slope_of
from qventure.world.state import NOWHERE, Mission, Record, compiled

MARGINS = (4.0, 1.5)
"""In standard deviations of a trip's energy, for each lap. The lap after these is one way."""

_TRIP_DEVIATION, _TRIP_WOBBLE = 0.025, 0.7
_WORTHWHILE = 0.08  # the most that a top-up may cost, as a share of what it brings
_ENERGY_A_SWATH = 1.3  # for each square of ground, with some to spare


@compiled
def has_dock(mission: Mission) -> bool:
    if mission.rules.chargers_reusable and mission.robot.capacity < math.inf:
        for belief in mission.beliefs:
            if is_known(belief):
                return True
    return False


@compiled
def is_out_of_range(mission: Mission, block: Record, lap: int) -> bool:
    """Whether a full battery would not get from a dock to a block and back."""
    charger, back = _nearest_dock(mission, block.x, block.y, block.z)
    belief = mission.beliefs[charger]
    climb = mission.rules.climb_cost * (block.z - height_at(mission, belief.x, belief.y))
    out = max(back + 2 * climb, mission.rules.least_cost * back) + mission.rules.charging_range
    needed = out + mission.rules.swath + _with_margin(mission, charger, back, lap)
    return bool(needed > mission.robot.capacity)


@compiled
def calls_for_last_trip(mission: Mission, block: Record) -> bool:
    """Whether a block is too far to come back from, and the robot's nearest dock is its too."""
    robot, (charger, _) = mission.robot, _nearest_dock(mission, block.x, block.y, block.z)
    is_by_its_dock = charger == _nearest_dock(mission, robot.x, robot.y, robot.z)[0]
    return is_by_its_dock and is_out_of_range(mission, block, len(MARGINS) - 1)


@compiled
def dock_to_visit(mission: Mission, x: float, y: float, lap: int, in_any_case: bool) -> int:
    """The charger to make for instead of driving on towards (x, y), or NOWHERE."""
    robot, rules = mission.robot, mission.rules
    charger, trip = _nearest_dock(mission, robot.x, robot.y, robot.z)
    if robot.battery == robot.capacity:
        return NOWHERE
    ahead, rate = length(x - robot.x, y - robot.y), driving_rate(mission)
    if ahead <= rules.decision_distance and in_sight(mission, robot.x, robot.y, x, y):
        z = height_at(mission, x, y)
        back = _nearest_dock(mission, x, y, z)[1]
        step = ahead * rate + rules.climb_cost * max(z - robot.z, 0.0)
    else:
        slope_x, slope_y = slope_of(mission, int(robot.x), int(robot.y))
        back = trip + rules.decision_distance * rate
        step = rules.decision_distance * (rate + rules.climb_cost * length(slope_x, slope_y))
    lap = min(lap, len(MARGINS) - 1)
    if not in_any_case and robot.battery < step + _with_margin(mission, charger, back, lap):
        return _dock_on_the_way(mission, x, y, lap, charger)
    work_left = _ENERGY_A_SWATH * robot.unswept / rules.swath
    cheap = 2 * trip + rules.swath < _WORTHWHILE * (robot.capacity - robot.battery)
    return charger if in_any_case or (cheap and work_left > robot.battery) else NOWHERE


@compiled
def _dock_on_the_way(mission: Mission, x: float, y: float, lap: int, nearest: int) -> int:
    """Of the docks that the robot can safely reach, the one that is closest to (x, y)."""
    robot, z = mission.robot, height_at(mission, x, y)
    best, least = nearest, trip_energy(mission, nearest, x, y, z)
    for charger in range(len(mission.beliefs)):
        if is_known(mission.beliefs[charger]):
            trip = trip_energy(mission, charger, robot.x, robot.y, robot.z)
            beyond = trip_energy(mission, charger, x, y, z)
            if beyond < least and _with_margin(mission, charger, trip, lap) < robot.battery:
                best, least = charger, beyond
    return best


@compiled
def _nearest_dock(mission: Mission, x: float, y: float, z: float) -> tuple[int, float]:
    nearest, least = NOWHERE, math.inf
    for charger in range(len(mission.beliefs)):
        if is_known(mission.beliefs[charger]):
            trip = trip_energy(mission, charger, x, y, z)
            if trip < least:
                nearest, least = charger, trip
    return nearest, least


@compiled
def _with_margin(mission: Mission, charger: int, trip: float, lap: int) -> float:
    variance = spread_of(mission, mission.beliefs[charger]) ** 2 + (_TRIP_DEVIATION * trip) ** 2
    variance += (_TRIP_WOBBLE * wobble_of(mission)) ** 2 * (trip + mission.rules.swath)
    return float(trip + MARGINS[lap] * math.sqrt(variance) + mission.rules.stride)
