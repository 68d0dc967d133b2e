"""The planner: it follows a tour, and lets an attitude to risk say when and where to charge."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qventure.risk import Attitude
from qventure.world.ground import centre, length
from qventure.world.missions import Targets
from qventure.world.planning.annealing import Annealing, empty_annealing, improve_tour
from qventure.world.planning.forecast import (
    FUTURES,
    NEVER,
    OPTION,
    OPTIONS,
    SEEK,
    Workspace,
    empty_workspace,
    forecast,
    middle_of_unsensed,
)
from qventure.world.planning.lookahead import Lookahead, empty_lookahead, next_target
from qventure.world.planning.tour import BLOCK, SPAN, Tour, draft_tour, skip_finished_blocks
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

# Options whose worth differs by rounding alone are tied, and comfort decides among them.
_TIE = 1e-6
# Within twice this energy of leaving the tour, the robot thinks again at every decision.
_WATCHFUL = 1.5
_REORDER_EVERY = 16  # blocks

# The robot means to use `charger`, and is on its way there once `leaving`. It thinks again when it
# has spent `review_at` energy, reaches the block `reorder_at`, sees a new charger or has charged.
_INTENT = record_type(
    floats="review_at", wholes="charger reorder_at chargers_seen charges", flags="leaving reviewing"
)


class _Plans(NamedTuple):
    intents: Records
    tours: Tour
    options: Records
    payoffs: NDArray[np.float64]


class Planner:
    """Plans one batch of missions from their start."""

    def __init__(self, attitude: Attitude, scenario: Scenario, count: int) -> None:
        self._attitude, self._reference = attitude, scenario.reference
        self._work = empty_workspace(scenario.chargers, scenario.tiles)
        self._annealing = empty_annealing(scenario.chargers)
        self._lookahead = empty_lookahead()
        self._targets = np.zeros(count, np.int64)
        self._plans = _Plans(
            np.zeros(count, _INTENT),
            Tour(
                np.zeros(count, SPAN),
                np.zeros((count, scenario.tiles), BLOCK),
                np.zeros((count, scenario.tiles), np.int32),
            ),
            np.zeros((count, OPTIONS), OPTION),
            np.zeros((count, OPTIONS, FUTURES)),
        )

    def __call__(self, batch: Mission) -> Targets:
        if _review_all(batch, self._plans, self._work, self._annealing):
            self._choose(self._plans.intents["reviewing"].nonzero()[0], batch.robot["energy"])
        _follow_all(batch, self._plans, self._lookahead, self._targets)
        return self._targets

    def _choose(self, rows: NDArray[np.int64], energies: NDArray[np.float64]) -> None:
        intents, _, options, payoffs = self._plans
        options = options[rows]
        lotteries = np.sort(payoffs[rows][options["open"]])
        worth = np.full(options.shape, -np.inf)
        chances = np.full(FUTURES, 1 / FUTURES)
        worth[options["open"]] = self._attitude.judge(lotteries, chances, self._reference, np)
        tied = worth >= worth.max(1, keepdims=True) - _TIE
        chosen = options[
            np.arange(len(rows)), np.where(tied, options["comfort"], -np.inf).argmax(1)
        ]
        intents["charger"][rows] = chosen["charger"]
        intents["leaving"][rows] = (chosen["station"] == 0) & (chosen["charger"] != NEVER)
        intents["review_at"][rows] = energies[rows] + chosen["energy"] / 2 - _WATCHFUL


@inlined
def _tour_at(tours: Tour, row: int) -> Tour:
    return Tour(tours.span[row], tours.blocks[row], tours.tiles[row])


@entry_point
def _review_all(batch: Mission, plans: _Plans, work: Workspace, annealing: Annealing) -> bool:
    """Forecast for the missions that have a choice to make, and say whether there are any."""
    any_reviewing = False
    for row in range(len(plans.intents)):
        mission, intent, tour = (
            mission_at(batch, row),
            plans.intents[row],
            _tour_at(plans.tours, row),
        )
        intent.reviewing = False
        if mission.robot.ending != Ending.RUNNING.value:
            continue
        if not mission.robot.decisions:
            draft_tour(mission, tour, work.unsensed)
        if _is_due(mission, intent, tour, annealing):
            forecast(mission, tour, work, plans.options[row], plans.payoffs[row])
            intent.reviewing = any_reviewing = True
    return any_reviewing


@compiled
def _is_due(mission: Mission, intent: Record, tour: Tour, annealing: Annealing) -> bool:
    """Bring the tour up to date, and say whether the choice of charger needs another look."""
    seen = left = 0
    for belief in mission.beliefs:
        seen, left = seen + (belief.readings > 0), left + (not belief.used)
    skip_finished_blocks(mission, tour)
    charged = mission.robot.charges != intent.charges
    if intent.leaving and intent.charger != SEEK and not charged:
        return False
    news = charged or seen != intent.chargers_seen or tour.span.next >= intent.reorder_at
    if news:
        improve_tour(mission, tour, annealing)
        intent.leaving, intent.charges, intent.chargers_seen = False, mission.robot.charges, seen
        intent.reorder_at = tour.span.next + _REORDER_EVERY
    due = news or (mission.robot.energy >= intent.review_at and not intent.leaving)
    return bool(due and left > 0 and mission.robot.battery < math.inf)


@entry_point
def _follow_all(batch: Mission, plans: _Plans, lookahead: Lookahead, targets: Targets) -> None:
    for row in range(len(targets)):
        mission, intent, tour = (
            mission_at(batch, row),
            plans.intents[row],
            _tour_at(plans.tours, row),
        )
        if mission.robot.ending == Ending.RUNNING.value:
            targets[row] = _errand(mission, intent) if intent.leaving else NOWHERE
            if targets[row] == NOWHERE:
                targets[row] = next_target(mission, tour, lookahead)


@compiled
def _errand(mission: Mission, intent: Record) -> int:
    """The charger that the robot means to use, or the middle of the ground not yet sensed."""
    if intent.charger != SEEK:
        return int(len(mission.tiles) + intent.charger)
    middle_x, middle_y = middle_of_unsensed(mission)
    nearest, least = NOWHERE, math.inf
    for tile in range(len(mission.tiles)):
        if mission.tiles[tile].unsensed and mission.tiles[tile].uncovered:
            x, y = centre(mission, tile)
            distance = length(x - middle_x, y - middle_y)
            distance += 0.5 * length(x - mission.robot.x, y - mission.robot.y)
            if distance < least:
                nearest, least = tile, distance
    return nearest
