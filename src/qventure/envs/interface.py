"""What the learner needs of any environment."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from qventure.errors import QventureError

Observations = NDArray[Any]
Actions = NDArray[np.int64]
Seeds = NDArray[np.int64]
Picture = NDArray[np.uint8]


@dataclass(frozen=True)
class Spaces:
    """The shape of one observation, and the number of actions.

    An observation is a float32 vector, or a stack of uint8 frames shaped (frames, height, width).
    A stack has the newest frame last, and zeros for frames from before the episode began.
    """

    shape: tuple[int, ...]
    actions: int
    first_action: int = 0
    """What the environment itself calls action 0."""

    @property
    def pixels(self) -> bool:
        return len(self.shape) == 3

    @property
    def stack(self) -> int:
        return self.shape[0] if self.pixels else 1

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint8 if self.pixels else np.float32)

    @property
    def frame_size(self) -> int:
        return self.shape[-1] if self.pixels else 1

    def require_same(self, found: "Spaces", env_name: str) -> None:
        """Refuse an environment in which an agent with these spaces cannot play."""
        if (found.shape, found.actions) != (self.shape, self.actions):
            raise QventureError(
                f"The agent has {self.actions} actions and observations shaped {self.shape}, "
                f"but {env_name} has {found.actions} actions and {found.shape}."
            )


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

    @property
    def finished(self) -> NDArray[np.bool_]:
        return self.terminated | self.truncated


class EnvBatch(Protocol):
    """Environments that step together and restart themselves."""

    spaces: Spaces

    def reset(self) -> Observations: ...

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
    def pixels(self) -> bool: ...

    def open(self, seeds: Seeds, *, frame_size: int, threads: int) -> EnvBatch:
        """Start one environment for each seed."""

    def film(self, seed: int, *, frame_size: int) -> FilmedEnv:
        """Start the environment that `open` would for this seed, with pictures."""
