"""What the learner needs of any environment."""

from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from qventure.envs.spaces import Observations, Spaces
from qventure.seeding import Seeds

Actions = NDArray[np.int64]
Picture = NDArray[np.uint8]
Kind = Literal["atari", "images", "vectors", "world"]


class Step(NamedTuple):
    """The result of one action in each environment of a batch."""

    observations: Observations
    """What to act on next. On a finished row it starts the next episode."""
    successors: Observations
    """What each action led to. On a finished row it is the episode's last observation."""
    rewards: NDArray[np.float64]
    """Raw, never clipped."""
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    life_lost: NDArray[np.bool_]
    practice: NDArray[np.bool_] | None = None
    """Rows that play by eased rules, and whose scores are therefore not reported."""

    @property
    def finished(self) -> NDArray[np.bool_]:
        return self.terminated | self.truncated


class EnvBatch(Protocol):
    """Environments that step together and restart themselves."""

    spaces: Spaces

    def reset(self) -> Observations:
        """Begin the first episodes. Call it once."""

    def send(self, actions: Actions) -> None:
        """Begin a step. The caller is free to work until it calls `receive`."""

    def receive(self) -> Step: ...

    def close(self) -> None: ...


class FilmedEnv(EnvBatch, Protocol):
    """A batch of one that also shows its first episode."""

    frames_per_second: float
    action_names: list[str]
    pictures: list[Picture]
    """What the last step looked like, in RGB."""


class Task(Protocol):
    """An environment under a protocol."""

    @property
    def name(self) -> str:
        """What a user types to ask for this task."""

    @property
    def protocol(self) -> str:
        """The rules under which scores are made, in words."""

    @property
    def kind(self) -> Kind:
        """Which of a preset's tables apply."""

    def spaces_for(self, frame_size: int) -> Spaces: ...

    def open(self, seeds: Seeds, *, frame_size: int, threads: int, workers: int = 0) -> EnvBatch:
        """Start one environment for each seed, on `threads` if native and else on `workers`."""

    def film(self, seed: int, *, frame_size: int) -> FilmedEnv:
        """Start the environment that `open` would for this seed, with pictures."""
