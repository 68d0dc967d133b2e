"""Adds up the raw score of each whole episode."""

from typing import NamedTuple

import numpy as np

from qventure.envs.interface import Step


class Episode(NamedTuple):
    env: int
    score: float
    length: int
    truncated: bool


class Scorekeeper:
    def __init__(self, envs: int) -> None:
        self._scores = np.zeros(envs)
        self._lengths = np.zeros(envs, np.int64)

    def record(self, step: Step) -> list[Episode]:
        """Count a step, and return the episodes that it ended."""
        self._scores += step.rewards
        self._lengths += 1
        ended = step.finished.nonzero()[0]
        if not len(ended):
            return []
        episodes = [
            Episode(
                env, float(self._scores[env]), int(self._lengths[env]), not step.terminated[env]
            )
            for env in ended.tolist()
            if step.practice is None or not step.practice[env]
        ]
        self._scores[ended] = 0
        self._lengths[ended] = 0
        return episodes
