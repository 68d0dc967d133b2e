import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import qventure
from qventure.envs.registration import WORLD_IDS

SMALL = {"width": 6, "height": 6, "battery": 15}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("env_id", WORLD_IDS)
def test_gymnasiums_own_checks_pass(env_id):
    env = gymnasium.make(env_id, render_mode="rgb_array")
    check_env(env.unwrapped)
    assert env.unwrapped.scenario.terrain == WORLD_IDS[env_id]


def test_an_episode_is_the_mission_of_its_seed_and_pays_its_payoff():
    mission = qventure.explore("hills", "first-candidate", 1, env_args=SMALL).missions[0]
    env = gymnasium.make("qventure/Hills-v0", **SMALL)
    env.reset(seed=int(mission["seed"]))
    rewards, ended = [], False
    while not ended:
        observation, reward, ended, _, info = env.step(0)
        rewards.append(reward)
    assert sum(rewards) == pytest.approx(mission["payoff"])
    assert (len(rewards), info["coverage"]) == (mission["decisions"], mission["coverage"])
    assert observation["standing"] == pytest.approx([mission["payoff"], 100])


def test_a_masked_action_stands_for_the_nearest_tile_and_a_missing_one_is_refused():
    envs = [gymnasium.make("qventure/Flat-v0", chargers=0) for _ in range(2)]
    (_, info), _ = (env.reset(seed=1) for env in envs)
    assert info["action_mask"].tolist() == [1] * 8 + [0] * 3
    np.testing.assert_equal(envs[0].step(0), envs[1].step(9))
    with pytest.raises(qventure.QventureError, match="from 0 to 10"):
        envs[0].step(11)


@pytest.mark.parametrize("threads", [1, 2])
def test_the_vector_steps_like_single_environments_and_restarts_them(threads):
    vector = gymnasium.make_vec("qventure/Rugged-v0", 3, threads=threads, **SMALL)
    singles = gymnasium.make_vec("qventure/Rugged-v0", 3, "sync", **SMALL)
    vector = gymnasium.wrappers.vector.RecordEpisodeStatistics(vector)
    np.testing.assert_equal(vector.reset(seed=4), singles.reset(seed=4))
    rng, first_mission, ended = np.random.default_rng(0), np.ones(3, bool), np.zeros(3, bool)
    for _ in range(60):
        actions = rng.integers(11, size=3)
        (seen, rewards, terminated, _, info), expected = vector.step(actions), singles.step(actions)
        assert vector.observation_space.contains(seen)
        np.testing.assert_equal(seen["tiles"][first_mission], expected[0]["tiles"][first_mission])
        np.testing.assert_equal(rewards[first_mission], expected[1][first_mission])
        assert (info["battery"][ended] == 15).all()
        assert not rewards[ended].any()
        assert not terminated[ended].any()
        if terminated.any():
            assert info["episode"]["r"][terminated] == pytest.approx(
                seen["standing"][terminated, 0]
            )
        ended = terminated
        first_mission &= ~ended
    assert not first_mission.any()
    vector.close()


def test_the_vector_draws_each_mission():
    vector = gymnasium.make_vec("qventure/Hills-v0", 2, render_mode="rgb_array", **SMALL)
    vector.reset(seed=0)
    before = vector.render()
    vector.step(np.array([7, 7]))
    assert (before[0] != before[1]).any()
    assert (before[1] != vector.render()[1]).any()
