"""Which actions in training are random, and what they are."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from qventure.envs.interface import Actions
from qventure.envs.spaces import Masks, Observations
from qventure.learn.config import Config

Values = NDArray[np.float32]

_ZETA_EXPONENT = 2  # as in Dabney et al., "Temporally-extended epsilon-greedy exploration"


def epsilon_at(steps: int, config: Config) -> float:
    if steps < config.warmup_steps:
        return 1.0
    remaining = max(0.0, 1 - steps / config.exploration_steps)
    return config.final_epsilon + (1 - config.final_epsilon) * remaining


class Explorer:
    """Epsilon-greedy, in which a random action may be held, since dithering seldom gets far.

    Holds blur n-step returns. So they are for while epsilon falls, and for episodes whose rewards
    have all been the same and so point nowhere.
    """

    def __init__(self, config: Config, rng: np.random.Generator) -> None:
        self._config, self._rng = config, rng
        self._rows = np.arange(config.envs)
        self._last_actions = np.zeros(config.envs, np.int64)
        self._steps_to_hold = np.zeros(config.envs, np.int64)
        self._lowest_rewards = np.full(config.envs, np.inf)
        self._highest_rewards = np.full(config.envs, -np.inf)

    def act(
        self, observations: Observations, steps: int, values_of: Callable[[Observations], Values]
    ) -> Actions:
        config, rng, masks = self._config, self._rng, observations.masks
        held = (self._steps_to_hold > 0) & masks[self._rows, self._last_actions]
        # The allowed action with the highest random key is a uniform choice among them.
        actions = np.where(held, self._last_actions, (rng.random(masks.shape) + masks).argmax(1))
        greedy = (rng.random(len(actions)) >= epsilon_at(steps, config)) & ~held
        by_rank = config.explore_by_rank and steps >= config.warmup_steps
        if greedy.any() or by_rank:
            values = values_of(observations)
            actions[greedy] = values.argmax(1)[greedy]
            if by_rank:
                drawn = ~(held | greedy)
                actions[drawn] = self._runners_up(values[drawn], masks[drawn])
        self._steps_to_hold = np.where(held, self._steps_to_hold - 1, 0)
        if config.longest_hold > 1 and steps < config.exploration_steps:
            lengths = rng.zipf(_ZETA_EXPONENT, len(actions)).clip(max=config.longest_hold)
            self._steps_to_hold += (lengths - 1) * ~(held | greedy)
        self._last_actions = actions
        return actions

    def _runners_up(self, values: Values, masks: Masks) -> Actions:
        """The action that is n places behind the best, with a chance that falls as 1 / n**2."""
        others = np.maximum(masks.sum(1) - 1, 1)
        # Wrapping round keeps the law's long tail from landing on the very worst action.
        places = (self._rng.zipf(_ZETA_EXPONENT, len(values)) - 1) % others + (masks.sum(1) > 1)
        return np.take_along_axis(np.argsort(-values, axis=1), places[:, None], 1)[:, 0]

    def observe(self, rewards: NDArray[np.float64], finished: Masks) -> None:
        lowest = np.minimum(self._lowest_rewards, rewards, out=self._lowest_rewards)
        highest = np.maximum(self._highest_rewards, rewards, out=self._highest_rewards)
        self._steps_to_hold[finished | (lowest < highest)] = 0
        lowest[finished], highest[finished] = np.inf, -np.inf
