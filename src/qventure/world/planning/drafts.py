"""Gives each mission a new tour: at its start, when the last is done, or when more is known."""

from threading import Lock

import numpy as np
from numpy.typing import NDArray

from qventure.world.planning.lattice import Lattice, fit_lattice
from qventure.world.planning.sweeping import plan_sweep
from qventure.world.planning.tour import Tour, draft_tour, tour_at
from qventure.world.site import Site
from qventure.world.state import Mission, Records, entry_point, mission_at

_LEAST_ENERGY_A_SWATH = 0.8  # for each square of ground. No tour does with less.
_LATER_EFFORT = 0.1  # for tours that only one mission uses
_LEAST_YIELD = 0.1  # of what a sweep set out to cover, or else single tiles are taken instead
_SHARING = Lock()


class Drafter:
    def __init__(self, site: Site, tours: Tour, effort: float) -> None:
        self._site, self._tours, self._effort = site, tours, effort
        self._lattices: dict[int, Lattice] = {}
        self._expected: dict[int, float] = {}  # a fruitful sweep leaves less worth than this
        self._taken = np.zeros(site.tiles, np.int32)

    def draft(self, batch: Mission, row: int, cut_short: bool) -> None:
        """`cut_short` says that the last tour was left, or that parts of it were out of range."""
        site, worth_left = self._site, batch.robot[row]["worth_left"]
        least_worth = self._least_worth(batch, row)
        fruitful = cut_short or worth_left < self._expected.get(row, np.inf)
        if site.scenario.map and site.scenario.targets == "tiles" and fruitful:
            blocks = self._sweep(batch, row, least_worth)[: self._tours.blocks.shape[1]]
            self._expected[row] = worth_left - _LEAST_YIELD * blocks["worth"].sum()
            if len(blocks):
                self._tours.blocks[row, : len(blocks)] = blocks
                self._tours.span[row] = 0, len(blocks), True
                return
        _draft_blocks(batch, row, self._tours, self._taken, least_worth)

    def _sweep(self, batch: Mission, row: int, least_worth: float) -> Records:
        site = self._site
        if batch.robot[row]["decisions"] or not site.scenario.terrain_known:
            # Lanes stay where they were, or they would leave slivers between old and new.
            if row not in self._lattices:
                self._lattices[row] = fit_lattice(batch, row)
            effort = self._effort * _LATER_EFFORT
            return plan_sweep(batch, row, self._lattices[row], least_worth, effort)
        with _SHARING:
            if (key := (least_worth, self._effort)) not in site.tours:
                lattice = fit_lattice(batch, row)
                site.tours[key] = lattice, plan_sweep(batch, row, lattice, *key)
        self._lattices[row], blocks = site.tours[key]
        return np.asarray(blocks)

    def _least_worth(self, batch: Mission, row: int) -> float:
        """With too little energy to finish, the most valuable ground comes first."""
        scenario, robot, tiles = self._site.scenario, batch.robot[row], batch.tiles[row]
        if not scenario.worth or np.isinf(robot["capacity"]):
            return 0.0
        unused = int((~batch.beliefs[row]["used"]).sum())
        needed = _LEAST_ENERGY_A_SWATH * scenario.goal * robot["unswept"] / batch.rules[0]["swath"]
        supply = robot["battery"] + unused * robot["capacity"]
        if supply > needed or (unused and scenario.chargers_reusable):
            return 0.0
        worths = tiles["worth"][tiles["uncovered"]]
        return float(worths.max()) if worths.max() > worths.min() else 0.0


@entry_point
def _draft_blocks(
    batch: Mission, row: int, tours: Tour, taken: NDArray[np.int32], least_worth: float
) -> None:
    draft_tour(mission_at(batch, row), tour_at(tours, row), taken, least_worth)
