"""The planner: it follows a tour, and lets an attitude to risk say when and where to charge."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qventure.risk import Attitude
from qventure.world.beliefs import map_detours
from qventure.world.coverage import list_unsensed
from qventure.world.ground import centre
from qventure.world.missions import Targets
from qventure.world.planning.annealing import Annealing, empty_annealing, improve_tour
from qventure.world.planning.docking import (
    MARGINS,
    calls_for_last_trip,
    dock_to_visit,
    has_dock,
    is_out_of_range,
)
from qventure.world.planning.drafts import Drafter
from qventure.world.planning.forecast import (
    FUTURES,
    NEVER,
    OPTION,
    OPTIONS,
    SEEK,
    Workspace,
    empty_workspace,
    forecast,
)
from qventure.world.planning.lookahead import Lookahead, empty_lookahead, next_target
from qventure.world.planning.stations import tile_to_seek_from
from qventure.world.planning.sweeping import skip_passed_waypoints
from qventure.world.planning.tour import Tour, empty_tours, skip_finished_blocks, tour_at
from qventure.world.site import Site
from qventure.world.state import (
    AIM,
    NOWHERE,
    Ending,
    Mission,
    Record,
    Records,
    compiled,
    entry_point,
    mission_at,
    record_type,
)

# Options whose worth differs by rounding alone are tied, and comfort decides among them.
_TIE = 1e-6
# Within twice this energy of leaving the tour, in swaths, the robot thinks again at every decision.
_WATCHFUL = 1.5
_REORDER_EVERY = 16  # blocks
_REDRAFT_AFTER = 0.5  # new tiles, for each uncovered one that the tour was made for
_READY, _DRAFTING, _REVIEWING = range(3)

# The robot means to use `charger`, and is on its way there once `leaving`. It thinks again when it
# has spent `review_at` energy, reaches the block `reorder_at`, sees a new charger or has charged.
# Its tour is stale once `redraft_at` tiles are known. It last left the block `docked_for` for a
# dock, and that was `futile` if it had done just the same before.
_INTENT = record_type(
    floats="review_at redraft_at",
    wholes="charger reorder_at chargers_seen charges lap docked_for",
    flags="leaving reviewing drafting skipped futile",
)


class _Plans(NamedTuple):
    intents: Records
    tours: Tour
    options: Records
    payoffs: NDArray[np.float64]


class Planner:
    """Plans one batch of missions from their start. With no effort, lanes go nearest first."""

    def __init__(self, attitude: Attitude, site: Site, count: int, effort: float = 1) -> None:
        self._attitude, self._site = attitude, site
        self._work = empty_workspace(site.chargers)
        self._annealing = empty_annealing(site.chargers)
        self._lookahead = empty_lookahead()
        self._targets = np.zeros(count, np.int64)
        self._plans = _Plans(
            np.zeros(count, _INTENT),
            empty_tours(count, site.tiles),
            np.zeros((count, OPTIONS), OPTION),
            np.zeros((count, OPTIONS, FUTURES)),
        )
        self._drafter = Drafter(site, self._plans.tours, effort)

    def __call__(self, batch: Mission) -> Targets:
        intents = self._plans.intents
        while (need := _review_all(batch, self._plans, self._work, self._annealing)) == _DRAFTING:
            for row in intents["drafting"].nonzero()[0].tolist():
                self._draft(batch, row, intents[row])
        if need == _REVIEWING:
            self._choose(intents["reviewing"].nonzero()[0], batch.robot["energy"])
        _follow_all(batch, self._plans, self._work, self._lookahead, self._targets)
        return self._targets

    def _draft(self, batch: Mission, row: int, intent: Record) -> None:
        robot = batch.robot[row]
        stale = robot["reachable"] >= intent["redraft_at"]
        self._drafter.draft(batch, row, stale or intent["skipped"])
        intent["lap"] += intent["skipped"] and not stale
        intent["redraft_at"] = robot["reachable"] + _REDRAFT_AFTER * robot["uncovered"]
        intent["skipped"], intent["reorder_at"], intent["docked_for"] = False, 0, NOWHERE

    def _choose(self, rows: NDArray[np.int64], energies: NDArray[np.float64]) -> None:
        intents, _, options, payoffs = self._plans
        options, reference = options[rows], self._site.scenario.reference
        lotteries = np.sort(payoffs[rows][options["open"]])
        worth = np.full(options.shape, -np.inf)
        chances = np.full(FUTURES, 1 / FUTURES)
        worth[options["open"]] = self._attitude.judge(lotteries, chances, reference, np)
        tied = worth >= worth.max(1, keepdims=True) - _TIE
        chosen = options[
            np.arange(len(rows)), np.where(tied, options["comfort"], -np.inf).argmax(1)
        ]
        intents["charger"][rows] = chosen["charger"]
        intents["leaving"][rows] = (chosen["station"] == 0) & (chosen["charger"] != NEVER)
        watchful = _WATCHFUL * self._site.rules[0]["swath"]
        intents["review_at"][rows] = energies[rows] + chosen["energy"] / 2 - watchful


@entry_point
def _review_all(batch: Mission, plans: _Plans, work: Workspace, annealing: Annealing) -> int:
    """Say if any mission needs a new tour. If none does, forecast for those with a choice."""
    need = _READY
    for row in range(len(plans.intents)):
        mission, intent = mission_at(batch, row), plans.intents[row]
        running = mission.robot.ending == Ending.RUNNING.value
        intent.drafting = running and not _advance(mission, intent, tour_at(plans.tours, row))
        need = _DRAFTING if intent.drafting else need
    for row in range(len(plans.intents) if need == _READY else 0):
        mission, intent, tour = (
            mission_at(batch, row),
            plans.intents[row],
            tour_at(plans.tours, row),
        )
        running = mission.robot.ending == Ending.RUNNING.value
        intent.reviewing = running and _is_due(mission, intent, tour, annealing)
        if intent.reviewing:
            forecast(mission, tour, work, plans.options[row], plans.payoffs[row])
            need = _REVIEWING
    return need


@compiled
def _advance(mission: Mission, intent: Record, tour: Tour) -> bool:
    """Move on to the next block that is worth going to, and say whether there is one."""
    robot, span, docked = mission.robot, tour.span, has_dock(mission)
    if robot.reachable >= intent.redraft_at:
        return False
    if docked:
        map_detours(mission)
    while True:
        if span.sweeps:
            skip_passed_waypoints(mission, tour)
        else:
            skip_finished_blocks(mission, tour)
        if span.next == span.end or not docked or intent.lap >= len(MARGINS):
            return bool(span.next < span.end)
        if not (intent.futile or is_out_of_range(mission, tour.blocks[span.next], intent.lap)):
            return True
        span.next, intent.skipped, intent.futile = span.next + 1, True, False


@compiled
def _is_due(mission: Mission, intent: Record, tour: Tour, annealing: Annealing) -> bool:
    """Bring the tour up to date, and say whether the choice of charger needs another look."""
    seen = left = 0
    for belief in mission.beliefs:
        seen, left = seen + (belief.readings > 0), left + (not belief.used)
    charged = mission.robot.charges != intent.charges
    if intent.leaving and intent.charger != SEEK and not charged:
        return False
    news = charged or seen != intent.chargers_seen or tour.span.next >= intent.reorder_at
    if news:
        if not mission.rules.on_map:
            improve_tour(mission, tour, annealing)
        intent.leaving, intent.charges, intent.chargers_seen = False, mission.robot.charges, seen
        intent.reorder_at = tour.span.end if tour.span.sweeps else tour.span.next + _REORDER_EVERY
    due = news or (mission.robot.energy >= intent.review_at and not intent.leaving)
    return bool(due and left > 0 and mission.robot.battery < math.inf and not has_dock(mission))


@entry_point
def _follow_all(
    batch: Mission, plans: _Plans, work: Workspace, lookahead: Lookahead, targets: Targets
) -> None:
    for row in range(len(targets)):
        mission, intent = mission_at(batch, row), plans.intents[row]
        if mission.robot.ending == Ending.RUNNING.value:
            targets[row] = _errand(mission, intent, work) if intent.leaving else NOWHERE
            if targets[row] == NOWHERE:
                targets[row] = _go_on(mission, intent, tour_at(plans.tours, row), lookahead)


@compiled
def _go_on(mission: Mission, intent: Record, tour: Tour, lookahead: Lookahead) -> int:
    """The next target on the tour, unless it is time to make for a dock."""
    robot, block = mission.robot, tour.blocks[tour.span.next]
    target = AIM if tour.span.sweeps else next_target(mission, tour, lookahead)
    robot.aim_x, robot.aim_y = (block.x, block.y) if target == AIM else centre(mission, target)
    if not has_dock(mission) or intent.lap > len(MARGINS):
        return target
    last_call = intent.lap == len(MARGINS) and calls_for_last_trip(mission, block)
    if (
        intent.lap == len(MARGINS)
        and robot.battery == robot.capacity
        and (last_call or intent.futile)
    ):
        intent.lap += 1  # the last trip, from which there is no way back
    dock = dock_to_visit(mission, robot.aim_x, robot.aim_y, intent.lap, last_call)
    if dock == NOWHERE:
        return target
    intent.futile = dock == intent.charger and tour.span.next == intent.docked_for
    intent.leaving, intent.charger, intent.docked_for = True, dock, tour.span.next
    return int(len(mission.tiles) + dock)


@compiled
def _errand(mission: Mission, intent: Record, work: Workspace) -> int:
    """The charger that the robot means to use, or a tile from which to look for one."""
    if intent.charger != SEEK:
        return int(len(mission.tiles) + intent.charger)
    return tile_to_seek_from(mission, work.unsensed[: list_unsensed(mission, work.unsensed)])
