"""Plays whole episodes with a fixed policy."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from qventure.envs.interface import Actions, EnvBatch, Step, Task
from qventure.envs.scores import Episode, Scorekeeper
from qventure.envs.spaces import Observations, Spaces
from qventure.envs.world import WorldTask
from qventure.intervals import mean_interval
from qventure.seeding import Stream, draw_seeds, generator

Policy = Callable[[Observations], Actions]

MAX_ENVS = 16
# A world steps its missions in compiled code, so there each call's overhead is most of the cost.
MAX_MISSIONS, MAX_TILES = 256, 200_000

# A greedy player that never presses FIRE would idle to the frame cap. So after 30 seconds of a
# game without a reward, some actions are random until the next one.
IDLE_STEPS = 450
IDLE_EPSILON = 0.05


@dataclass(frozen=True)
class Evaluation:
    """The raw scores of whole episodes, and the protocol that they were played under."""

    scores: list[float]
    protocol: str
    truncated: int
    """How many episodes a time limit ended."""

    @property
    def mean(self) -> float:
        return float(np.mean(self.scores))

    @property
    def ci95(self) -> tuple[float, float] | None:
        """Student's t interval for the mean. A single episode has none."""
        return mean_interval(self.scores)

    def as_dict(self) -> dict[str, Any]:
        return {"mean": self.mean, "ci95": self.ci95, **vars(self)}

    def __str__(self) -> str:
        count = len(self.scores)
        text = f"Score {self.mean:.2f} over {count} episode{'s' if count > 1 else ''}"
        if self.ci95:
            text += " (95% interval {:.2f} to {:.2f})".format(*self.ci95)
        if self.truncated:
            text += f", of which {self.truncated} reached the time limit"
        return f"{text}\nProtocol {self.protocol}"


def play(envs: EnvBatch, policy: Policy, seed: int) -> Iterator[tuple[Actions, Step]]:
    """Follow a policy for as long as the caller asks for steps."""
    rng = generator(seed, Stream.EVALUATION_ACTIONS)
    observations = envs.reset()
    idle_steps = np.zeros(len(observations.masks), np.int64)
    while True:
        actions = policy(observations)
        if envs.spaces.stack > 1:  # an Atari game
            nudged = (idle_steps >= IDLE_STEPS) & (rng.random(len(actions)) < IDLE_EPSILON)
            actions = np.where(
                nudged, rng.integers(envs.spaces.actions, size=len(actions)), actions
            )
        envs.send(actions)
        step = envs.receive()
        idle_steps = np.where((step.rewards != 0) | step.finished, 0, idle_steps + 1)
        observations = step.observations
        yield actions, step


def play_episodes(
    task: Task,
    policy: Policy,
    spaces: Spaces,
    episodes: int,
    *,
    seed: int,
    threads: int,
    workers: int = 0,
    stream: Stream = Stream.EVALUATION_ENVS,
) -> Iterator[Episode]:
    """Yield evaluation episodes as they end.

    Each environment has a quota, because the first episodes to finish are the short ones.
    """
    most = MAX_ENVS
    if isinstance(task, WorldTask):
        most = max(most, min(MAX_MISSIONS, MAX_TILES // task.site.tiles))
    count = math.ceil(episodes / math.ceil(episodes / most))
    quotas = np.bincount(np.arange(episodes) % count)
    seeds = draw_seeds(seed, stream, count)
    scorekeeper = Scorekeeper(count)
    envs = task.open(seeds, frame_size=spaces.frame_size, threads=threads, workers=workers)
    with closing(envs):
        spaces.require_same(envs.spaces, task.name)
        for _, step in play(envs, policy, seed):
            for episode in scorekeeper.record(step):
                if quotas[episode.env]:
                    quotas[episode.env] -= 1
                    yield episode
            if not quotas.any():
                return
