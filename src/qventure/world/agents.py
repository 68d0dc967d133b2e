"""Everything that can drive the robot, behind one interface."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter

from qventure.errors import QventureError
from qventure.risk import Attitude
from qventure.seeding import Seeds
from qventure.world.choices import ACTIONS, Choices, list_choices
from qventure.world.missions import Targets, running_rows
from qventure.world.planning.planner import Planner
from qventure.world.site import Site
from qventure.world.state import NOWHERE, Mission
from qventure.world.thesis import MARGINS, choose_greedily

Driver = Callable[[Mission], Targets]
"""Gives each mission of a batch its next target."""
DriverFactory = Callable[[Site, Seeds], Driver]
"""Makes the driver of a new batch."""


def planner(attitude: Attitude) -> DriverFactory:
    return lambda site, seeds: Planner(attitude, site, len(seeds))


def chooser(choose: Callable[[Choices], NDArray[np.int64]]) -> DriverFactory:
    """An agent that picks among the environment's actions."""
    return lambda site, seeds: partial(_drive_by_actions, site, lambda choices, _: choose(choices))


def _drive_by_actions(
    site: Site, choose: Callable[[Choices, NDArray[np.int64]], NDArray[np.int64]], batch: Mission
) -> Targets:
    rows, targets = running_rows(batch), np.zeros(len(batch.robot), np.int64)
    choices = list_choices(batch, rows, site.scenario.reference)
    targets[rows] = choices.targets[np.arange(len(rows)), choose(choices, rows)]
    return targets


def _thesis_agent(margin: float, site: Site, seeds: Seeds) -> Driver:
    targets = np.zeros(len(seeds), np.int64)

    def drive(batch: Mission) -> Targets:
        choose_greedily(batch, margin, targets)
        return targets

    return drive


def _random_agent(site: Site, seeds: Seeds) -> Driver:
    rngs = [np.random.default_rng(seed) for seed in seeds]

    def choose(choices: Choices, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        keys = np.array([rngs[row].random(ACTIONS) for row in rows]) + (choices.targets != NOWHERE)
        return np.asarray(keys.argmax(1))

    return partial(_drive_by_actions, site, choose)


SIMPLE_AGENTS: Mapping[str, DriverFactory] = {
    **{name: partial(_thesis_agent, margin) for name, margin in MARGINS.items()},
    "random": _random_agent,
    "first-candidate": chooser(lambda choices: np.zeros(len(choices.targets), np.int64)),
}


@dataclass(frozen=True)
class Charger:
    """A charger that the robot has read."""

    number: int
    place: tuple[float, float]
    """All its readings, fused."""
    reading: tuple[float, float]
    """The latest one."""
    readings: int
    used: bool


class Situation:
    """What a user's own agent sees at a decision, with lengths and energies in tiles.

    Maps are read-only, and indexed [y, x].
    """

    def __init__(self, site: Site, batch: Mission) -> None:
        self._site, self._batch, self.tile_size = site, batch, site.tile_size
        robot, tiles = batch.robot[0], batch.tiles[0].reshape(site.height, site.width)
        tiles.flags.writeable = False
        self.position = float(robot["x"]), float(robot["y"])
        self.battery, self.decisions = float(robot["battery"]), int(robot["decisions"])
        self.heights, self.walls, self.uncovered = tiles["z"], tiles["wall"], tiles["uncovered"]
        self.seen, self._tiles = tiles["seen"], tiles

    @property
    def worth(self) -> NDArray[np.float32]:
        """Of each seen tile's uncovered ground."""
        return np.asarray(
            self._tiles["worth"] * np.bitwise_count(self._tiles["unswept"]) * self.seen
        )

    @property
    def frontier(self) -> NDArray[np.bool_]:
        """The reachable tiles that have an unseen neighbour."""
        return np.asarray(self._tiles["reachable"] & ~minimum_filter(self.seen, 3, mode="nearest"))

    @cached_property
    def chargers(self) -> list[Charger]:
        fields = self._batch.beliefs[0][["x", "y", "last_x", "last_y", "readings", "used"]]
        return [
            Charger(number, (x, y), (last_x, last_y), readings, used)
            for number, (x, y, last_x, last_y, readings, used) in enumerate(fields.tolist())
            if readings
        ]

    @property
    def observation(self) -> dict[str, NDArray[np.float32]]:
        """As the Gymnasium environment gives it."""
        return {name: part[0] for name, part in self._choices.measurements.items()}

    @property
    def action_mask(self) -> NDArray[np.bool_]:
        mask: NDArray[np.bool_] = self._choices.masks[0]
        return mask

    @cached_property
    def _choices(self) -> Choices:
        return list_choices(self._batch, np.array([0]), self._site.scenario.reference)

    def _target(self, answer: Any) -> int:
        site = self._site
        if isinstance(answer, Charger):
            if not any(each.number == answer.number and not each.used for each in self.chargers):
                raise QventureError(
                    f"The agent chose charger {answer.number}, which is used or unseen."
                )
            return site.tiles + answer.number
        whole = np.asarray(answer, dtype=object)
        if whole.shape not in ((), (2,)) or not all(isinstance(n, Integral) for n in whole.flat):
            raise QventureError(
                f"The agent returned {answer!r}. Return a tile (x, y), one of situation.chargers, "
                "or an action's number."
            )
        if not whole.shape:
            if not (0 <= answer < ACTIONS and self.action_mask[answer]):
                allowed = self.action_mask.nonzero()[0].tolist()
                raise QventureError(
                    f"The agent chose action {answer}, but only {allowed} are allowed."
                )
            return int(self._choices.targets[0, answer])
        x, y = answer
        if not (0 <= x < site.width and 0 <= y < site.height and self.uncovered[y, x]):
            raise QventureError(f"The agent chose ({x}, {y}), which is not an uncovered tile.")
        return int(y * site.width + x)


OwnAgent = Callable[[Situation], Any]


def own_agent(agent: OwnAgent) -> DriverFactory:
    def make(site: Site, seeds: Seeds) -> Driver:
        def drive(batch: Mission) -> Targets:
            situation = Situation(site, batch)
            return np.array([situation._target(agent(situation))])

        return drive

    return make
