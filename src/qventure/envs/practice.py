"""Practice missions, with a larger battery, for the early part of training in a world.

An agent that never completes a mission learns to skim the easy tiles, and never finds the bonus.
"""

import numpy as np
from numpy.typing import NDArray

from qventure.envs.interface import Seeds, Step
from qventure.envs.world import WorldBatch
from qventure.world.scenario import Scenario
from qventure.world.state import Ending

_AIM = 0.5  # the share of practice missions to be completed, at which energy matters most
_FIRST_SURPLUS, _LARGEST_SURPLUS = 0.75, 1.5  # batteries
_LEAST_NUDGE, _NUDGE = 0.00025, 0.0033  # for each mission, and as a share of the surplus
_TRUE_MISSIONS_IN = 8  # every so many keep the scenario's own battery, and give the run's scores


class PracticeBatch(WorldBatch):
    """The surplus follows the agent's skill, and is gone after `until` steps."""

    def __init__(
        self, scenario: Scenario, seeds: Seeds, threads: int, steps: int, until: int
    ) -> None:
        super().__init__(scenario, seeds, threads=threads)
        self._steps, self._until, self._surplus = steps, until, _FIRST_SURPLUS
        self._rng = np.random.default_rng(seeds)
        self._enlarge(self._rows)

    def advance(self) -> Step:
        step, robots = super().advance(), self.missions.robots
        self._steps += len(self._rows)
        practice = robots["capacity"] > self.missions.scenario.battery
        completed = (
            robots["ending"][step.terminated & self._practises(self._rows)] == Ending.COMPLETED
        )
        self._surplus += (_AIM - completed).sum() * (_LEAST_NUDGE + _NUDGE * self._surplus)
        return step._replace(practice=practice)

    def _begin(self, rows: NDArray[np.int64], seeds: Seeds) -> None:
        super()._begin(rows, seeds)
        self._enlarge(rows)

    def _practises(self, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        practises: NDArray[np.bool_] = rows % _TRUE_MISSIONS_IN > 0
        return practises

    def _enlarge(self, rows: NDArray[np.int64]) -> None:
        largest = _LARGEST_SURPLUS * max(1 - self._steps / self._until, 0)
        self._surplus = min(max(self._surplus, 0.0), largest)
        # Unequal batteries show the agent what energy is worth.
        growth = 1 + self._surplus * self._rng.uniform(0.5, 1.5, len(rows)) * self._practises(rows)
        for field in ("capacity", "battery"):
            self.missions.robots[field][rows] *= growth
