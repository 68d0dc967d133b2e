"""The exploration world, as the learner meets it. Its rewards add up to the mission's payoff."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from qventure.envs.interface import Actions, Kind, Picture, Step
from qventure.envs.spaces import Observations, Part, Spaces
from qventure.errors import QventureError
from qventure.seeding import Seeds
from qventure.world.choices import (
    ACTION_NAMES,
    ACTIONS,
    CHARGER_ACTIONS,
    CHARGER_MEASUREMENTS,
    ROBOT_MEASUREMENTS,
    TILE_ACTIONS,
    TILE_MEASUREMENTS,
    Choices,
    list_choices,
)
from qventure.world.missions import Missions, following_seeds
from qventure.world.routes import Recorder
from qventure.world.site import Site
from qventure.world.state import NOWHERE, Ending

if TYPE_CHECKING:
    from qventure.world.pictures import Painter

SPACES = Spaces(
    (
        Part("numbers", (len(ROBOT_MEASUREMENTS),), path=("robot",)),
        Part("candidates", (TILE_ACTIONS, TILE_MEASUREMENTS), path=("tiles",)),
        Part("options", (CHARGER_ACTIONS, len(CHARGER_MEASUREMENTS)), path=("chargers",)),
        Part("standing", (2,), path=("standing",)),
    ),
    ACTIONS,
    masked=True,
)
DECISIONS_A_SECOND = 20
# With fewer missions than this, a thread costs more than it saves.
LEAST_FOR_A_THREAD = 64


@dataclass(frozen=True)
class WorldTask:
    site: Site

    @property
    def kind(self) -> Kind:
        return "world"

    @property
    def name(self) -> str:
        return self.site.scenario.terrain

    @property
    def protocol(self) -> str:
        return f"{self.site.scenario}: payoff of whole missions"

    def spaces_for(self, frame_size: int) -> Spaces:
        return SPACES

    def open(self, seeds: Seeds, *, frame_size: int, threads: int, workers: int = 0) -> WorldBatch:
        return WorldBatch(self.site, seeds, threads=threads)

    def film(self, seed: int, *, frame_size: int) -> FilmedMission:
        return FilmedMission(self.site, seed)


def as_observations(choices: Choices) -> Observations:
    return Observations(choices[1:], choices.masks)


class WorldBatch:
    """Missions that restart themselves, each with a seed that follows from its last one."""

    spaces = SPACES

    def __init__(self, site: Site, seeds: Seeds, *, trails: bool = False, threads: int = 1) -> None:
        self.missions = Missions(site, seeds, trails=trails)
        self._rows = np.arange(len(seeds))
        self._actions = np.zeros(len(seeds), np.int64)
        self._targets = np.zeros((len(seeds), ACTIONS), np.int64)
        self._paid = np.zeros(len(seeds))
        # With a second thread, a large batch drives while the caller learns.
        overlaps = threads > 1 and len(seeds) >= LEAST_FOR_A_THREAD
        self._worker = ThreadPoolExecutor(1) if overlaps else None
        self._nowhere = np.zeros(len(seeds), np.bool_)

    def reset(self) -> Observations:
        return self._observe(self._rows)

    def send(self, actions: Actions) -> None:
        whole = actions.shape == self._rows.shape and actions.dtype.kind in "iu"
        if not whole or actions.min() < 0 or actions.max() >= ACTIONS:
            raise QventureError(f"Give each mission one action from 0 to {ACTIONS - 1}.")
        self._actions = actions
        self._pending = self._worker and self._worker.submit(self._step)

    def receive(self) -> Step:
        return self._pending.result() if self._pending else self._step()

    def _step(self) -> Step:
        step = self.advance()
        ended = step.finished.nonzero()[0]
        if not len(ended):
            return step
        first = self.restart(ended, following_seeds(self.missions.seeds[ended]))
        return step._replace(observations=step.successors.with_rows(ended, first))

    def restart(self, rows: NDArray[np.int64], seeds: Seeds) -> Observations:
        self._begin(rows, seeds)
        return self._observe(rows)

    def advance(self) -> Step:
        """A step without restarts."""
        return self._outcome(self._drive())

    def _drive(self) -> NDArray[np.float64]:
        """Give the rewards. An action without a target stands for the nearest tile."""
        targets = self._targets[self._rows, self._actions]
        self.missions.drive(np.where(targets == NOWHERE, self._targets[:, 0], targets))
        payoffs = self.missions.robots["payoff"].copy()
        rewards, self._paid = payoffs - self._paid, payoffs
        return np.asarray(rewards)

    def _outcome(self, rewards: NDArray[np.float64], room: Choices | None = None) -> Step:
        observations = self._observe(self._rows, room)
        # Being stuck is a rule of the world and not a time limit, so it ends the return too.
        ended = self.missions.robots["ending"] != Ending.RUNNING
        return Step(observations, observations, rewards, ended, self._nowhere, self._nowhere)

    def close(self) -> None:
        if self._worker:
            self._worker.shutdown()

    def _begin(self, rows: NDArray[np.int64], seeds: Seeds) -> None:
        self.missions.begin(rows, seeds)
        self._paid[rows] = 0

    def _observe(self, rows: NDArray[np.int64], room: Choices | None = None) -> Observations:
        choices = list_choices(self.missions.known, rows, self.missions.scenario.reference, room)
        self._targets[rows] = choices.targets
        return as_observations(choices)


class Camera:
    """Draws one mission of a batch that keeps trails, from its start."""

    def __init__(self, missions: Missions, row: int = 0) -> None:
        self._missions, self._recorder = missions, Recorder(row=row)
        self.follow()

    def follow(self) -> None:
        self._recorder.record(self._missions)

    def picture(self) -> Picture:
        return self._painter.picture(self._recorder.route())

    @cached_property
    def _painter(self) -> Painter:
        from qventure.world.pictures import Painter  # Matplotlib is slow to import

        return Painter(self._recorder.route(), dpi=80)


class FilmedMission(WorldBatch):
    frames_per_second: float = DECISIONS_A_SECOND

    def __init__(self, site: Site, seed: int) -> None:
        super().__init__(site, np.array([seed]), trails=True)
        self.action_names = ACTION_NAMES
        self._camera = Camera(self.missions)
        self.pictures: list[Picture] = []

    def advance(self) -> Step:
        step = super().advance()
        self._camera.follow()
        self.pictures = [self._camera.picture()]
        return step
