"""Gymnasium environments with discrete actions."""

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import gymnasium
import numpy as np

from qventure.envs.interface import Actions, EnvBatch, Kind, Picture, Step
from qventure.envs.spaces import Masks, Observations, Spaces
from qventure.envs.workers import WorkerPool
from qventure.errors import QventureError
from qventure.seeding import Seeds

Env = gymnasium.Env[Any, Any]
EnvFactory = Callable[..., Env]
Info = Mapping[str, Any]

# For environments that declare no limit, so that every episode ends. It is Atari's limit.
DEFAULT_TIME_LIMIT = 27_000


@dataclass(frozen=True)
class GymTask:
    name: str
    make: EnvFactory
    arguments: Mapping[str, Any]
    registered: bool
    """Whether `make` takes the arguments of `gymnasium.make`."""
    spaces: Spaces
    time_limit: int

    @classmethod
    def probe(
        cls, name: str, make: EnvFactory, arguments: Mapping[str, Any], *, registered: bool
    ) -> Self:
        """Make one environment, to learn its spaces and its time limit."""
        make = partial(make, **arguments)
        with _blaming(name):
            env = make()
            if not isinstance(env, gymnasium.Env):
                raise QventureError(f"It made a {type(env).__name__}, not one gymnasium.Env.")
            with closing(env):
                spaces = Spaces.of(env, masked="action_mask" in env.reset(seed=0)[1])
                time_limit = (env.spec and env.spec.max_episode_steps) or DEFAULT_TIME_LIMIT
        return cls(name, make, arguments, registered, spaces, time_limit)

    @property
    def kind(self) -> Kind:
        return "images" if self.spaces.has_images else "vectors"

    @property
    def protocol(self) -> str:
        arguments = "".join(f", {key}={value!r}" for key, value in self.arguments.items())
        return (
            f"{self.name}{arguments}: raw return of whole episodes, at most {self.time_limit} steps"
        )

    def spaces_for(self, frame_size: int) -> Spaces:
        return self.spaces

    def open(self, seeds: Seeds, *, frame_size: int, threads: int, workers: int = 0) -> EnvBatch:
        if workers:
            return WorkerPool(partial(GymBatch, self), self.spaces, seeds, workers)
        return GymBatch(self, seeds)

    def film(self, seed: int, *, frame_size: int) -> FilmedGymEnv:
        return FilmedGymEnv(self, seed)


class GymBatch:
    """Steps each environment in turn.

    Gymnasium's SyncVectorEnv is not used: it loses an episode's last observation when the
    environment reuses its array.
    """

    def __init__(self, task: GymTask, seeds: Seeds, **arguments: Any) -> None:
        self._task, self.spaces = task, task.spaces
        self._seeds: list[int] = seeds.tolist()
        with _blaming(task.name):
            self._envs = [task.make(**arguments) for _ in seeds]
        if len({id(env.unwrapped) for env in self._envs}) < len(self._envs):
            raise QventureError(f"{task.name} must make a new environment each time it is called.")
        self._actions: list[int] = []
        self._lengths = np.zeros(len(seeds), np.int64)
        self._nowhere = np.zeros(len(seeds), np.bool_)

    def reset(self) -> Observations:
        with _blaming(self._task.name):
            return self._begin(range(len(self._envs)), self._seeds)

    def send(self, actions: Actions) -> None:
        self._actions = (actions + self.spaces.first_action).tolist()

    def receive(self) -> Step:
        with _blaming(self._task.name):
            results = [env.step(act) for env, act in zip(self._envs, self._actions, strict=True)]
            if len(results[0]) != 5:
                raise QventureError("Its step must return 5 values, as Gymnasium's API has it.")
            seen, paid, died, cut, infos = zip(*results, strict=True)
            shape = self._lengths.shape
            rewards = np.array(paid, np.float64).reshape(shape)
            if not np.isfinite(rewards).all():
                raise QventureError(f"It gave a reward of {rewards[~np.isfinite(rewards)][0]}.")
            self._lengths += 1
            terminated = np.array(died, np.bool_).reshape(shape)
            truncated = np.array(cut, np.bool_).reshape(shape)
            truncated |= self._lengths >= self._task.time_limit
            finished = terminated | truncated
            successors = Observations(self.spaces.batch(seen), self._masks(infos, finished))
            self._before_restarts()
            observations = self._restart(successors, finished.nonzero()[0].tolist())
        return Step(observations, successors, rewards, terminated, truncated, self._nowhere)

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _before_restarts(self) -> None:
        """The last moment at which a finished episode can be seen."""

    def _restart(self, successors: Observations, rows: list[int]) -> Observations:
        if not rows:
            return successors
        return successors.with_rows(rows, self._begin(rows, [None] * len(rows)))

    def _begin(self, rows: Sequence[int], seeds: Sequence[int | None]) -> Observations:
        self._lengths[rows] = 0
        results = [self._envs[row].reset(seed=seed) for row, seed in zip(rows, seeds, strict=True)]
        seen, infos = zip(*results, strict=True)
        return Observations(self.spaces.batch(seen), self._masks(infos, self._nowhere[: len(rows)]))

    def _masks(self, infos: Sequence[Info], finished: Masks) -> Masks:
        masks = np.ones((len(infos), self.spaces.actions), np.bool_)
        if rows := [row for row, info in enumerate(infos) if info.get("action_mask") is not None]:
            masks[rows] = self.spaces.checked_masks([infos[row]["action_mask"] for row in rows])
            stuck = ~masks.any(1)
            if (stuck & ~finished).any():
                raise QventureError("Its action mask allows nothing, yet the episode goes on.")
            masks[stuck] = True  # a time limit still needs some action to bootstrap from
        return masks


class FilmedGymEnv(GymBatch):
    def __init__(self, task: GymTask, seed: int) -> None:
        with _blaming(task.name), closing(task.make()) as sample:
            modes = sample.metadata.get("render_modes", [])
        if "rgb_array" not in modes:
            raise QventureError(f"{task.name} cannot be filmed: it has no 'rgb_array' render mode.")
        arguments = {"render_mode": "rgb_array"} if task.registered else {}
        super().__init__(task, np.array([seed]), **arguments)
        (self._env,) = self._envs
        if self._env.render_mode != "rgb_array":
            raise QventureError(f"To be filmed, {task.name} must set render_mode='rgb_array'.")
        self.frames_per_second = float(self._env.metadata.get("render_fps", 30))
        first = self.spaces.first_action
        self.action_names = [f"action {first + i}" for i in range(self.spaces.actions)]
        self.pictures: list[Picture] = []

    def _before_restarts(self) -> None:
        self.pictures = [np.asarray(self._env.render(), np.uint8)]


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    """Say which environment went wrong, and where in its code."""
    try:
        yield
    except QventureError as error:
        raise QventureError(f"{name}: {error}") from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        raise QventureError(
            f"{name} raised {type(error).__name__} at {frames[-1].filename}, "
            f"line {frames[-1].lineno}: {error}"
        ) from error
