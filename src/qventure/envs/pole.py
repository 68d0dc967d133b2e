"""The inverted pendulum of Lagoudakis and Parr (2003), on which NFQ was first shown."""

import math
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

GRAVITY, POLE_MASS, CART_MASS, LENGTH = 9.8, 2.0, 8.0, 0.5
FORCES, FORCE_NOISE = (-50.0, 0.0, 50.0), 10.0
STEP_SECONDS = 0.1
START_SPREAD = 0.1  # radians, and radians a second

State = NDArray[np.float32]


class PoleEnv(gymnasium.Env[State, np.int64]):
    """Observes the angle and its rate. The only reward is -1, for falling past the horizontal."""

    def __init__(self) -> None:
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,))
        self.action_space = gymnasium.spaces.Discrete(len(FORCES))
        self._angle = self._rate = 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[State, dict[str, Any]]:
        super().reset(seed=seed)
        self._angle, self._rate = self.np_random.uniform(-START_SPREAD, START_SPREAD, 2).tolist()
        return self._observe(), {}

    def step(self, action: np.int64) -> tuple[State, float, bool, bool, dict[str, Any]]:
        force = FORCES[action] + FORCE_NOISE * (2 * self.np_random.random() - 1)
        acceleration = angular_acceleration(self._angle, self._rate, force)
        self._angle += STEP_SECONDS * self._rate
        self._rate += STEP_SECONDS * acceleration
        fallen = abs(self._angle) > math.pi / 2
        return self._observe(), -1.0 if fallen else 0.0, fallen, False, {}

    def _observe(self) -> State:
        return np.array((self._angle, self._rate), np.float32)


def angular_acceleration(angle: float, rate: float, force: float) -> float:
    share, cosine = POLE_MASS / (POLE_MASS + CART_MASS), math.cos(angle)
    torque = GRAVITY * math.sin(angle) - share * LENGTH * rate**2 * math.sin(2 * angle) / 2
    torque -= cosine * force / (POLE_MASS + CART_MASS)
    return torque / (LENGTH * (4 / 3 - share * cosine**2))
