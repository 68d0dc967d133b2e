"""Independent random streams from one seed."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

Seeds = NDArray[np.int64]


class Stream(IntEnum):
    """What a stream is for. The values are part of what a seed means, so they never change."""

    TRAINING_ENVS = 0
    EVALUATION_ENVS = 1
    EXPLORATION = 2
    REPLAY = 3
    NETWORK = 4
    EVALUATION_ACTIONS = 5
    PLAYOFF_ENVS = 6
    MISSIONS = 7
    CALIBRATION_ENVS = 8


def generator(seed: int, stream: Stream, after_steps: int = 0) -> np.random.Generator:
    """`after_steps` gives a resumed run new episodes instead of its first ones again."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, after_steps)))


def draw_seeds(seed: int, stream: Stream, count: int, after_steps: int = 0) -> Seeds:
    """Seeds that neighbouring runs do not share, below 2**31 because ALE takes a C int."""
    return generator(seed, stream, after_steps).integers(2**31, size=count)
