"""The thesis' two greedy agents, which differ only in how early they charge."""

import math

from qventure.world.beliefs import is_known
from qventure.world.ground import energy_for, height_at, length
from qventure.world.missions import Targets
from qventure.world.routing import begin_search, next_uncovered
from qventure.world.state import NOWHERE, Ending, Mission, compiled, entry_point, mission_at

MARGINS = {"thesis-rational": 3.0, "thesis-cautious": 9.0}
_TRIP_ALLOWANCE = 1.15


@entry_point
def choose_greedily(batch: Mission, margin: float, targets: Targets) -> None:
    """Replace each mission's last target by its next."""
    for row in range(len(targets)):
        if batch.robot[row].ending == Ending.RUNNING.value:
            targets[row] = _choose(mission_at(batch, row), margin, targets[row])


@compiled
def _choose(mission: Mission, margin: float, last_target: int) -> int:
    robot, tiles = mission.robot, len(mission.tiles)
    if last_target >= tiles and robot.battery < robot.capacity:
        return last_target
    nearest, least = NOWHERE, math.inf
    for charger in range(len(mission.beliefs)):
        belief = mission.beliefs[charger]
        if is_known(belief):
            # Like the thesis, it keeps the place at which it first read a charger.
            climb = height_at(mission, belief.first_x, belief.first_y) - robot.z
            distance = length(belief.first_x - robot.x, belief.first_y - robot.y)
            energy = energy_for(mission, distance, climb)
            if energy < least:
                nearest, least = charger, energy
    energy_for_each_tile = robot.energy / max(robot.reachable - robot.uncovered, 1)
    expects_to_finish = robot.battery >= energy_for_each_tile * robot.uncovered
    low = (
        nearest != NOWHERE
        and robot.battery < _TRIP_ALLOWANCE * least + margin * mission.rules.swath
    )
    if low and not expects_to_finish and robot.battery < robot.capacity:
        return tiles + nearest
    begin_search(mission, robot.x, robot.y, NOWHERE)
    return next_uncovered(mission)
