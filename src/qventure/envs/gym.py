"""Gymnasium environments with vector observations and discrete actions."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.wrappers import TimeLimit

from qventure.envs.interface import Actions, Observations, Picture, Seeds, Spaces, Step
from qventure.errors import QventureError

Env = gymnasium.Env[Any, Any]
EnvFactory = Callable[[], Env]

# For environments that declare no limit, so that every episode ends. It is Atari's limit.
DEFAULT_TIME_LIMIT = 27_000


@dataclass(frozen=True)
class GymTask:
    name: str
    factory: EnvFactory | None = None
    """Makes the environment. Without it, `name` is a registered id."""
    time_limit: int | None = None
    """The limit that the environment declares."""
    pixels = False

    @property
    def protocol(self) -> str:
        limit = self.time_limit or DEFAULT_TIME_LIMIT
        return f"{self.name}: raw return of whole episodes, at most {limit} steps"

    def open(self, seeds: Seeds, *, frame_size: int, threads: int) -> "GymBatch":
        return GymBatch(self, seeds)

    def film(self, seed: int, *, frame_size: int) -> "FilmedGymEnv":
        return FilmedGymEnv(self, seed)

    def make(self, **arguments: Any) -> Env:
        try:
            env = self.factory() if self.factory else gymnasium.make(self.name, **arguments)
        except (gymnasium.error.Error, ImportError) as error:
            raise QventureError(f"Cannot make {self.name}: {error}") from error
        return env if self.time_limit else TimeLimit(env, DEFAULT_TIME_LIMIT)


class GymBatch:
    """Steps each environment in turn.

    Gymnasium's SyncVectorEnv is not used: it loses an episode's last observation when the
    environment reuses its array.
    """

    def __init__(self, task: GymTask, seeds: Seeds, **arguments: Any) -> None:
        self._seeds: list[int] = seeds.tolist()
        self._envs = [task.make(**arguments) for _ in seeds]
        observations, actions = self._envs[0].observation_space, self._envs[0].action_space
        if not isinstance(actions, Discrete):
            raise QventureError(
                f"{task.name} has actions {actions}. Value-based agents need Discrete actions."
            )
        if not isinstance(observations, Box) or len(observations.shape) != 1:
            raise QventureError(
                f"{task.name} has {type(observations).__name__} observations, not vectors. In "
                "Python, pass a function that wraps it in gymnasium.wrappers.FlattenObservation."
            )
        if len({id(env.unwrapped) for env in self._envs}) < len(self._envs):
            raise QventureError(f"{task.name} must make a new environment each time it is called.")
        self.spaces = Spaces(observations.shape, int(actions.n), int(actions.start))
        self._actions: list[int] = []

    def reset(self) -> Observations:
        observations = np.empty((len(self._envs), *self.spaces.shape), np.float32)
        for row, (env, seed) in enumerate(zip(self._envs, self._seeds, strict=True)):
            observations[row] = env.reset(seed=seed)[0]
        return observations

    def send(self, actions: Actions) -> None:
        self._actions = (actions + self.spaces.first_action).tolist()

    def receive(self) -> Step:
        count = len(self._envs)
        successors = np.empty((count, *self.spaces.shape), np.float32)
        rewards = np.empty(count)
        terminated, truncated, life_lost = np.zeros((3, count), np.bool_)
        for row, (env, action) in enumerate(zip(self._envs, self._actions, strict=True)):
            successors[row], rewards[row], terminated[row], truncated[row], _ = env.step(action)
        self._before_restarts()
        observations = successors.copy()
        for row in (terminated | truncated).nonzero()[0].tolist():
            observations[row] = self._envs[row].reset()[0]
        return Step(observations, successors, rewards, terminated, truncated, life_lost)

    def _before_restarts(self) -> None:
        """The last moment at which a finished episode can be seen."""

    def close(self) -> None:
        for env in self._envs:
            env.close()


class FilmedGymEnv(GymBatch):
    def __init__(self, task: GymTask, seed: int) -> None:
        with closing(task.make()) as sample:
            modes = sample.metadata.get("render_modes", [])
        if "rgb_array" not in modes:
            raise QventureError(f"{task.name} cannot be filmed: it has no 'rgb_array' render mode.")
        super().__init__(task, np.array([seed]), render_mode="rgb_array")
        (self._env,) = self._envs
        if self._env.render_mode != "rgb_array":
            raise QventureError(f"To be filmed, {task.name} must set render_mode='rgb_array'.")
        self.frames_per_second = float(self._env.metadata.get("render_fps", 30))
        first = self.spaces.first_action
        self.action_names = [f"action {first + i}" for i in range(self.spaces.actions)]
        self.pictures: list[Picture] = []

    def _before_restarts(self) -> None:
        self.pictures = [np.asarray(self._env.render(), np.uint8)]
