import gymnasium
import numpy as np
import pytest

from qventure import QventureError
from qventure.envs import gym
from qventure.envs.names import find_task
from toys import Casino, Clock, Lock


def start(env, seeds=(0, 1)):
    return find_task(env).open(np.array(seeds), frame_size=84, threads=1)


def step(envs, actions=(0, 0)):
    envs.send(np.array(actions))
    return envs.receive()


def test_the_last_observation_survives_an_environment_that_reuses_its_array():
    envs = start(Clock)
    first = envs.reset()
    played = [step(envs) for _ in range(4)]
    assert first[0, 0] == 0
    assert [s.successors[0, 0] for s in played] == [1, 2, 3, 1]
    assert [s.observations[0, 0] for s in played] == [1, 2, 0, 1]
    assert [s.truncated[0] for s in played] == [False, False, True, False]
    assert not any(s.terminated.any() for s in played)


def test_a_batch_plays_as_the_plain_environment_does():
    envs, plain = start("CartPole-v1", seeds=(4, 9)), gymnasium.make("CartPole-v1")
    assert np.array_equal(envs.reset()[1], plain.reset(seed=9)[0])
    for _ in range(30):
        ours = step(envs, (0, 1))
        observation, reward, terminated, _, _ = plain.step(1)
        assert np.array_equal(ours.successors[1], observation)
        assert (ours.rewards[1], ours.terminated[1]) == (reward, terminated)
        if terminated:
            assert np.array_equal(ours.observations[1], plain.reset()[0])


def test_actions_begin_where_the_space_says():
    envs = start(lambda: Lock(first_action=-1))
    lit = envs.reset()[:, :3].argmax(1)
    assert not step(envs, lit).terminated.any()


def test_an_endless_environment_gets_a_time_limit(monkeypatch):
    monkeypatch.setattr(gym, "DEFAULT_TIME_LIMIT", 5)
    envs = start(Casino)
    envs.reset()
    assert [step(envs).truncated[0] for _ in range(5)] == [False] * 4 + [True]


@pytest.mark.parametrize(
    ("env", "message"), [("Pendulum-v1", "need Discrete actions"), ("FrozenLake-v1", "not vectors")]
)
def test_other_spaces_are_refused(env, message):
    with pytest.raises(QventureError, match=message):
        start(env)


def test_a_function_that_returns_one_shared_environment_is_refused():
    shared = Lock()
    with pytest.raises(QventureError, match="a new environment each time"):
        start(lambda: shared)
