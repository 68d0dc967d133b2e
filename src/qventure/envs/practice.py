"""Easier missions that train an agent for a world, beside its true ones. They are never scored.

An agent that never completes a mission learns to skim the easy tiles, so practice missions have a
larger battery. And the luck of the chargers drowns out what a choice of tile saves, so drills have
no limit at all, and pay for each unit of energy saved.
"""

import math

import numpy as np
from numpy.typing import NDArray

from qventure.envs.interface import Step
from qventure.envs.world import WorldBatch
from qventure.seeding import Seeds
from qventure.world.site import Site
from qventure.world.state import Ending

_AIM = 0.4  # the share of practice missions to be completed, at which energy matters most
_FIRST_SURPLUS, _LARGEST_SURPLUS = 0.75, 1.5  # batteries
_LEAST_NUDGE, _NUDGE = 0.0005, 0.0066  # for each mission, and as a share of the surplus
_TRUE_MISSIONS_IN = 8  # every so many keep the scenario's own battery, and give the run's scores
_DRILL_SHARES = (0.7, 0.2)  # of the other missions, at first and at last
_PAR, _PAY = 0.85, 2.0  # energy for each tile in a drill, and the reward for each unit under that


class PracticeBatch(WorldBatch):
    """The surplus follows the agent's skill. It and the drills are gone after `until` steps."""

    def __init__(self, site: Site, seeds: Seeds, threads: int, steps: int, until: int) -> None:
        super().__init__(site, seeds, threads=threads)
        self._steps, self._until, self._surplus = steps, until, _FIRST_SURPLUS
        self._rng, self._rules = np.random.default_rng(seeds), site.rules[0]
        self._practises = self._rows % _TRUE_MISSIONS_IN > 0
        self._drills = np.zeros(len(seeds), np.bool_)
        self._ease(self._rows)

    def advance(self) -> Step:
        robots, swath = self.missions.robots, self._rules["swath"]
        energy, unswept = robots["energy"].copy(), robots["unswept"].copy()
        step = super().advance()
        self._steps += len(self._rows)
        endings = robots["ending"][step.terminated & self._practises & ~self._drills]
        shortfall = (_AIM - (endings == Ending.COMPLETED)).sum()
        self._surplus += shortfall * (_LEAST_NUDGE + _NUDGE * self._surplus)
        saved = _PAR * (unswept - robots["unswept"]) / swath - (robots["energy"] - energy)
        return step._replace(
            rewards=np.where(self._drills, _PAY * saved / swath, step.rewards),
            practice=robots["capacity"] > self._rules["battery"],
        )

    def _begin(self, rows: NDArray[np.int64], seeds: Seeds) -> None:
        super()._begin(rows, seeds)
        self._ease(rows)

    def _ease(self, rows: NDArray[np.int64]) -> None:
        done, practises = min(self._steps / self._until, 1), self._practises[rows]
        self._surplus = min(max(self._surplus, 0.0), _LARGEST_SURPLUS * (1 - done))
        # Unequal batteries show the agent what energy is worth.
        growth = 1 + self._surplus * self._rng.uniform(0.5, 1.5, len(rows)) * practises
        # An agent tells a drill by its battery, so a world without a limit can have none.
        drilling = done < 1 and math.isfinite(self._rules["battery"])
        share = np.interp(done, (0, 1), _DRILL_SHARES) * drilling
        self._drills[rows] = practises & (self._rng.random(len(rows)) < share)
        for field in ("capacity", "battery"):
            self.missions.robots[field][rows] *= np.where(self._drills[rows], math.inf, growth)
