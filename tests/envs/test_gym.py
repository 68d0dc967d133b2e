import os
from contextlib import closing

import gymnasium
import numpy as np
import pytest

from qventure import QventureError
from qventure.envs import gym
from qventure.envs.names import find_task
from toys import Casino, Clock, Lock


def start(env, seeds=(0, 1), workers=0):
    return find_task(env).open(np.array(seeds), frame_size=84, threads=1, workers=workers)


def step(envs, actions=(0, 0)):
    envs.send(np.array(actions))
    return envs.receive()


def test_the_last_observation_survives_an_environment_that_reuses_its_array():
    envs = start(Clock)
    first = envs.reset()
    played = [step(envs) for _ in range(4)]
    assert first.parts[0][0, 0] == 0
    assert [s.successors.parts[0][0, 0] for s in played] == [1, 2, 3, 1]
    assert [s.observations.parts[0][0, 0] for s in played] == [1, 2, 0, 1]
    assert [s.truncated[0] for s in played] == [False, False, True, False]
    assert not any(s.terminated.any() for s in played)


def test_a_batch_plays_as_the_plain_environment_does():
    envs, plain = start("CartPole-v1", seeds=(4, 9)), gymnasium.make("CartPole-v1")
    assert np.array_equal(envs.reset().parts[0][1], plain.reset(seed=9)[0])
    for _ in range(30):
        ours = step(envs, (0, 1))
        observation, reward, terminated, _, _ = plain.step(1)
        assert np.array_equal(ours.successors.parts[0][1], observation)
        assert (ours.rewards[1], ours.terminated[1]) == (reward, terminated)
        if terminated:
            assert np.array_equal(ours.observations.parts[0][1], plain.reset()[0])


def test_actions_begin_where_the_space_says():
    envs = start(lambda: Lock(first_action=-1))
    lit = envs.reset().parts[0][:, :3].argmax(1)
    assert not step(envs, lit).terminated.any()


def test_an_endless_environment_gets_a_time_limit(monkeypatch):
    monkeypatch.setattr(gym, "DEFAULT_TIME_LIMIT", 5)
    envs = start(Casino)
    envs.reset()
    assert [step(envs).truncated[0] for _ in range(5)] == [False] * 4 + [True]


def test_arguments_reach_the_constructor_and_the_protocol():
    task = find_task("FrozenLake-v1", {"map_name": "8x8", "max_episode_steps": 7})
    assert task.spaces.parts[0].ranges == ((0, 63),)
    assert "map_name='8x8'" in task.protocol
    assert "at most 7 steps" in task.protocol


def test_the_mask_of_a_last_observation_is_not_the_next_episodes():
    class Cut(Clock):
        def reset(self, **arguments):
            return super().reset(**arguments)[0], {"action_mask": [1, 0]}

        def step(self, action):
            return self.face, 0, False, True, {"action_mask": [0, 1]}

    envs = start(Cut)
    envs.reset()
    played = step(envs)
    assert played.successors.masks[0].tolist() == [False, True]
    assert played.observations.masks[0].tolist() == [True, False]


def faulty(result):
    class Faulty(Clock):
        def step(self, action):
            return result()

    return Faulty


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (lambda: ([np.nan], 0, False, False, {}), "observation holds nan, which is not finite"),
        (lambda: ([1e300], 0, False, False, {}), r"holds 1e\+300"),
        (lambda: ([1, 2], 0, False, False, {}), r"must be shaped \(1,\), not \(2,\)"),
        (lambda: ([0], np.nan, False, False, {}), "reward of nan"),
        (lambda: ([0], None, False, False, {}), "reward of nan"),
        (lambda: ([0], 0, False, False, {"action_mask": [0, 0]}), "allows nothing"),
        (lambda: ([0], 0, False, False, {"action_mask": [1]}), "must hold 2 values"),
        (lambda: ([0], 0, False, False, {"action_mask": [0, -np.inf]}), "each 0 or 1"),
        (lambda: ([0], 0, False, {}), "step must return 5 values"),
        (lambda: 1 / 0, r"ZeroDivisionError at .*test_gym.py, line \d+"),
    ],
)
def test_a_fault_names_the_environment_and_the_cause(result, message):
    envs = start(faulty(result))
    envs.reset()
    with pytest.raises(QventureError, match=rf"Faulty\(\).*{message}"):
        step(envs)


def test_workers_play_exactly_as_one_process_does():
    seeds, rng = (3, 4, 5), np.random.default_rng(0)
    with closing(start("Taxi-v4", seeds, workers=2)) as shared:
        alone = start("Taxi-v4", seeds)
        np.testing.assert_equal(shared.reset(), alone.reset())
        for actions in rng.integers(6, size=(210, 3)):
            np.testing.assert_equal(step(shared, actions), step(alone, actions))


@pytest.mark.parametrize(
    ("result", "message"), [(lambda: 1 / 0, "ZeroDivision"), (lambda: os._exit(7), "exit code 7")]
)
def test_a_fault_in_a_worker_is_reported(result, message):
    with closing(start(faulty(result), workers=1)) as envs:
        envs.reset()
        with pytest.raises(QventureError, match=message):
            step(envs)


def test_a_function_that_returns_one_shared_environment_is_refused():
    shared = Lock()
    with pytest.raises(QventureError, match="a new environment each time"):
        start(lambda: shared)
