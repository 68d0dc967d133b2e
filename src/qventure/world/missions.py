"""A batch of missions that advance one decision at a time."""

import math

import numpy as np
from numpy.typing import NDArray

from qventure.errors import QventureError
from qventure.world.scenario import Scenario
from qventure.world.simulator import begin_all, drive_all, empty_truth
from qventure.world.state import Ending, Records, empty_batch

Seeds = NDArray[np.int64]
Targets = NDArray[np.int64]

_LONGEST_TRAIL = 100_000


def following_seeds(seeds: Seeds) -> Seeds:
    """The next step of Knuth's congruential generator, which repeats only after 2**63."""
    return (seeds * 6364136223846793005 + 1442695040888963407) & (2**63 - 1)


class Missions:
    """Agents are given `known`, and never `truth`."""

    def __init__(self, scenario: Scenario, seeds: Seeds, *, trails: bool = False) -> None:
        self.scenario = scenario
        strides = min(
            2 * math.ceil(scenario.decision_distance / scenario.stride) + 8, _LONGEST_TRAIL
        )
        self.known = empty_batch(scenario, len(seeds))
        self.truth = empty_truth(scenario, len(seeds), strides if trails else 0)
        self.robots: Records = self.known.robot
        self.seeds = np.zeros(len(seeds), np.int64)
        self.begin(np.arange(len(seeds)), seeds)

    @property
    def running(self) -> NDArray[np.bool_]:
        running: NDArray[np.bool_] = self.robots["ending"] == Ending.RUNNING
        return running

    def begin(self, rows: NDArray[np.int64], seeds: Seeds) -> None:
        self.seeds[rows] = seeds
        begin_all(self.known, self.truth, rows, self.seeds[rows])
        for x, y in self.scenario.charger_places:
            shut_off = ~self.known.tiles["reachable"][rows, int(y) * self.scenario.width + int(x)]
            if shut_off.any():
                raise QventureError(
                    f"charger_places: walls shut ({x:g}, {y:g}) off from the start."
                )

    def drive(self, targets: Targets) -> int:
        """Count the missions that still run afterwards.

        Compiled code checks nothing, so each target must be an uncovered tile or a known charger.
        """
        return drive_all(self.known, self.truth, targets)
