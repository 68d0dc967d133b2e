"""Sets an agent's predicted Q-values beside the returns that it then really obtains."""

from contextlib import closing

import numpy as np
from scipy.signal import lfilter

from qventure.api.agent import Agent
from qventure.envs.interface import Actions
from qventure.envs.spaces import Observations
from qventure.learn.config import Config
from qventure.learn.evaluation import play
from qventure.learn.hardware import tuned_torch
from qventure.seeding import Stream, draw_seeds

_EPISODES, _MOST_STEPS, _MOST_POINTS = 6, 5000, 200
_NEGLIGIBLE = 0.01  # the weight of what an unfinished return leaves out


def predictions_and_returns(agent: Agent) -> list[list[float]]:
    """Pairs from greedy play. Returns are discounted, clipped and ended as in training."""
    config, network, predicted = Config(**agent.config), agent.network, []

    def policy(observations: Observations) -> Actions:
        parts, masks = network.tensors(observations)
        outputs = network(parts).detach()
        actions = network.worth(outputs, parts, masks).argmax(1, keepdim=True)
        means = network.values(outputs, masks).gather(1, actions) * network.value_unit
        predicted.append(means[:, 0].numpy())
        return actions[:, 0].numpy()

    seeds = draw_seeds(config.seed, Stream.CALIBRATION_ENVS, _EPISODES)
    envs = agent.task(None, None).open(seeds, frame_size=config.frame_size, threads=1)
    steps, playing = [], np.ones(_EPISODES, np.bool_)
    with tuned_torch(threads=1), closing(envs):
        for _, step in play(envs, policy, config.seed):
            ended = step.terminated | (step.life_lost & config.life_ends_return)
            steps.append((np.array(step.rewards), ended, step.finished & ~ended))
            playing &= ~step.finished
            if not playing.any() or len(steps) == _MOST_STEPS:
                break
    rewards, ends, cuts = np.transpose(steps, (1, 2, 0))
    rewards = rewards.clip(-1, 1) if config.clip_rewards else rewards
    returns = np.array(
        [known_returns(*row, config.gamma) for row in zip(rewards, ends, cuts, strict=True)]
    )
    pairs = np.stack([np.transpose(predicted), returns], axis=-1)[np.isfinite(returns)]
    return list(pairs[:: len(pairs) // _MOST_POINTS + 1].round(4).tolist())


def known_returns(
    rewards: np.ndarray, ends: np.ndarray, cuts: np.ndarray, gamma: float
) -> np.ndarray:
    """From each step of one environment. NaN where a time limit hides too much of the return."""
    returns, first = np.zeros(len(rewards)), 0
    for last in sorted({*np.flatnonzero(ends + cuts), len(rewards) - 1}):
        stretch = lfilter([1], [1, -gamma], rewards[first : last + 1][::-1])
        if not ends[last]:
            stretch[gamma ** np.arange(1, len(stretch) + 1) > _NEGLIGIBLE] = np.nan
        returns[first : last + 1], first = stretch[::-1], last + 1
    return returns
