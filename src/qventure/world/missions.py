"""A batch of missions that advance one decision at a time."""

import math

import numpy as np
from numpy.typing import NDArray

from qventure.errors import QventureError
from qventure.seeding import Seeds
from qventure.world.simulator import begin_all, drive_all
from qventure.world.site import Site
from qventure.world.state import Ending, Mission, Records, empty_batch
from qventure.world.truth import empty_truth

Targets = NDArray[np.int64]

_LONGEST_TRAIL = 1_000_000
_MOST_TILES_IN_A_BATCH = 100_000_000  # about 5 GB


def following_seeds(seeds: Seeds) -> Seeds:
    """The next step of Knuth's congruential generator, which repeats only after 2**63."""
    return (seeds * 6364136223846793005 + 1442695040888963407) & (2**63 - 1)


def running_rows(batch: Mission) -> NDArray[np.int64]:
    return np.flatnonzero(batch.robot["ending"] == Ending.RUNNING)


def coverages(robots: Records) -> NDArray[np.float64]:
    return np.asarray(1 - robots["worth_left"] / robots["worth"])


class Missions:
    """Agents are given `known`, and never `truth`."""

    def __init__(self, site: Site, seeds: Seeds, *, trails: bool = False) -> None:
        if len(seeds) * site.tiles > _MOST_TILES_IN_A_BATCH:
            raise QventureError(
                f"{len(seeds):,} missions of {site.tiles:,} tiles are too many to hold at once. "
                f"Use at most {_MOST_TILES_IN_A_BATCH // site.tiles:,} environments."
            )
        self.site, self.scenario, rules = site, site.scenario, site.rules[0]
        # Strides are cut short at waypoints, which can be a tile apart.
        strides = 4 * math.ceil(rules["decision_distance"] / min(rules["stride"], 1)) + 64
        self.known = empty_batch(site.rules, len(seeds), site.chargers)
        self.truth = empty_truth(site, len(seeds), min(strides, _LONGEST_TRAIL) if trails else 0)
        self.robots: Records = self.known.robot
        self.seeds = np.zeros(len(seeds), np.int64)
        self.begin(np.arange(len(seeds)), seeds)

    @property
    def real_tiles(self) -> Records:
        """The terrain, seen or not. Only `known` says what is covered."""
        return self.known.tiles if self.scenario.terrain_known else self.truth.tiles

    def begin(self, rows: NDArray[np.int64], seeds: Seeds) -> None:
        self.seeds[rows] = seeds
        begin_all(self.known, self.truth, rows, self.seeds[rows])
        for x, y in self.site.charger_places:
            if not self.real_tiles["reachable"][rows, int(y) * self.site.width + int(x)].all():
                raise QventureError(
                    f"charger_places: walls shut ({x:g}, {y:g}) off from the start."
                )

    def drive(self, targets: Targets) -> int:
        """Count the missions that still run afterwards.

        Compiled code checks nothing, so each target must be an uncovered tile, a known charger, or
        an aim in a reachable tile.
        """
        return drive_all(self.known, self.truth, targets)
