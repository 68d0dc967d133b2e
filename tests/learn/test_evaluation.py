import gymnasium
import numpy as np
import pytest

from qventure.envs.names import find_task
from qventure.envs.world import SPACES
from qventure.learn.evaluation import Evaluation, play_episodes
from toys import Clock


class Lopsided(gymnasium.Env):
    """Every episode lasts 1 step or 20, as the environment's seed has it."""

    observation_space, action_space = Clock.observation_space, Clock.action_space

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.length = 20 if seed % 2 else 1
        self.left = self.length
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.left -= 1
        return np.zeros(1, np.float32), 1.0, self.left == 0, False, {}


@pytest.mark.parametrize("episodes", [16, 30, 37, 100])
def test_short_episodes_do_not_crowd_out_long_ones(episodes):
    def policy(observations):
        return np.zeros(len(observations.masks), np.int64)

    task = find_task(Lopsided)
    played = list(play_episodes(task, policy, task.spaces, episodes, seed=0, threads=1))
    shares = np.bincount([episode.env for episode in played])
    assert len(played) == episodes
    assert shares.max() - shares.min() <= 1
    assert {episode.score for episode in played} == {1, 20}


@pytest.mark.parametrize(("side", "at_once"), [(6, 150), (150, 16)])
def test_missions_are_played_many_at_once_unless_their_terrain_is_large(side, at_once):
    def policy(observations):
        assert len(observations.masks) == at_once
        return np.zeros(at_once, np.int64)

    task = find_task("flat", {"width": side, "height": side, "battery": 5})
    assert next(play_episodes(task, policy, SPACES, 300, seed=0, threads=1)).score > 0


def test_the_interval_is_students():
    # The standard error is sqrt(2.5 / 5), and the tables give 2.7764 for t with 4 degrees.
    evaluation = Evaluation([1.0, 2.0, 3.0, 4.0, 5.0], "rules", truncated=0)
    assert evaluation.mean == 3
    assert evaluation.ci95 == pytest.approx((3 - 1.9632, 3 + 1.9632), abs=1e-4)


def test_one_episode_has_no_interval():
    evaluation = Evaluation([7.0], "rules", truncated=1)
    assert evaluation.ci95 is None
    assert str(evaluation) == (
        "Score 7.00 over 1 episode, of which 1 reached the time limit\nProtocol rules"
    )
