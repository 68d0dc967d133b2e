from itertools import groupby

import numpy as np
import pytest

from qventure.envs.spaces import Observations
from qventure.learn.config import Config
from qventure.learn.exploration import Explorer

ACTIONS = 1000  # so many that two draws in a row seldom agree
ENVS = 8
VALUES = -np.tile(np.arange(ACTIONS), (ENVS, 1))


def explore(steps=0, ticks=500, masks=None, finishing=False, slope=0, **options):
    """Each environment's actions. The greedy one is 0."""
    config = Config(envs=ENVS, warmup_steps=0, exploration_steps=100, **options)
    explorer, actions = Explorer(config, np.random.default_rng(0)), []
    for tick in range(ticks):
        allowed = np.ones((ENVS, ACTIONS), bool) if masks is None else masks[tick]
        actions.append(explorer.act(Observations((), allowed), steps, lambda _: VALUES))
        explorer.observe(np.full(ENVS, slope * tick - 1.0), np.full(ENVS, finishing))
    return np.array(actions).T


def hold_lengths(actions):
    return np.array([len(list(run)) for row in actions for _, run in groupby(row)])


def test_hold_lengths_follow_the_zeta_law_up_to_the_longest():
    lengths = hold_lengths(explore(longest_hold=4))
    # 6 / (pi n)^2 for n of 1 to 3, and the rest for 4
    shares = np.bincount(lengths)[1:5] / len(lengths)
    assert shares == pytest.approx([0.608, 0.152, 0.068, 0.173], abs=0.025)


@pytest.mark.parametrize(
    "case", [{"steps": 100, "final_epsilon": 1}, {"finishing": True}, {"slope": 1}]
)
def test_nothing_is_held_after_exploration_or_an_end_or_once_rewards_vary(case):
    assert hold_lengths(explore(longest_hold=4, **case)).mean() < 1.01


def test_epsilon_is_the_share_of_random_actions():
    assert explore(steps=100, final_epsilon=0.2).astype(bool).mean() == pytest.approx(0.2, abs=0.02)


def test_exploring_by_rank_favours_the_runners_up():
    actions = explore(steps=100, final_epsilon=0.5, explore_by_rank=True)
    shares = np.bincount(actions.ravel())[:4] / actions.size
    assert shares == pytest.approx([0.5, 0.304, 0.076, 0.034], abs=0.02)


def test_a_hold_ends_when_its_action_is_masked():
    masks = np.random.default_rng(1).random((100, ENVS, ACTIONS)) < 0.5
    actions = explore(ticks=100, masks=masks, longest_hold=50)
    assert np.take_along_axis(masks, actions.T[..., None], 2).all()
    assert hold_lengths(actions).max() > 2
