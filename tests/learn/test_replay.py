import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qventure import QventureError
from qventure.envs.interface import Step
from qventure.envs.spaces import Observations, Part, Spaces
from qventure.learn.config import Config
from qventure.learn.replay import Replay, bytes_per_transition
from toys import vectors

EVENTS = ["none"] * 6 + ["life_lost", "terminated", "truncated", "both"]


class NaiveReplay:
    """Plays one made-up environment, and keeps every transition whole, in a list."""

    def __init__(self, env, spaces, config):
        self.env, self.spaces, self.config = env, spaces, config
        self.frames_made = self.frames_kept = 0
        self.transitions = []
        self.observation = self.push(None)
        self.frames_kept += 1

    def push(self, observation):
        self.frames_made += 1
        frame = np.array([self.env + 1, self.frames_made], np.uint8)
        if self.spaces.stack == 1:
            return frame
        older = (
            np.zeros(self.spaces.parts[0].shape, np.uint8) if observation is None else observation
        )
        return np.concatenate([older[1:], [[frame]]])

    def restart(self):
        """What resuming does: the episode in flight is cut, and its last frame stays."""
        if self.transitions:
            self.transitions[-1]["cut"] = True
        self.observation = self.push(None)
        self.frames_kept += 1

    def step(self, action, reward, event):
        terminated, truncated = event in ("terminated", "both"), event in ("truncated", "both")
        successor = self.push(self.observation)
        self.transitions.append(
            {
                "observation": self.observation,
                "action": action,
                "reward": max(-1, min(1, reward)) if self.config.clip_rewards else reward,
                "successor": successor,
                "dead": terminated or (event == "life_lost" and self.config.life_ends_return),
                "cut": truncated,
                "born": self.frames_kept,
            }
        )
        self.frames_kept += 2 if event == "truncated" else 1
        self.observation = self.push(None) if terminated or truncated else successor
        return self.observation, successor, reward, terminated, truncated, event == "life_lost"

    def expected(self):
        """Every transition that is complete and still has all its frames, by its action."""
        room = self.config.replay_size // self.config.envs
        for start, first in enumerate(self.transitions):
            if self.frames_kept - first["born"] + self.spaces.stack > room:
                continue
            total, discount = 0.0, 1.0
            for taken, last in enumerate(self.transitions[start:], 1):
                total += discount * last["reward"]
                discount *= 0 if last["dead"] else self.config.gamma
                if last["dead"] or last["cut"] or taken == self.config.n_step:
                    yield (
                        first["action"],
                        (first["observation"], total, discount, last["successor"]),
                    )
                    break


def observe(spaces, rows):
    """A batch in which the mask, and any second part, follow from the newest frame."""
    frames = np.array(rows)
    numbers = frames.reshape(len(frames), -1)[:, -1].astype(np.int64)
    masks = np.arange(spaces.actions) == numbers[:, None]
    return Observations((frames,) if spaces.stack > 1 else (frames, -numbers), masks)


def assert_row_holds(spaces, observations, row, expected):
    parts, masks = observe(spaces, [expected])
    for ours, theirs in zip(
        (*observations.parts, observations.masks), (*parts, masks), strict=True
    ):
        assert np.array_equal(ours[row], theirs[0])


@settings(max_examples=150)
@given(
    data=st.data(),
    envs=st.integers(1, 3),
    stack=st.sampled_from([1, 2, 4]),
    n_step=st.integers(1, 5),
    spare_slots=st.integers(0, 8),
    clip_rewards=st.booleans(),
    life_ends_return=st.booleans(),
)
def test_replay_agrees_with_a_naive_list(data, envs, stack, n_step, spare_slots, **options):
    pair = (Part("numbers", (2,), "uint8"), Part("categories", (), "int64"))
    parts = (Part("image", (stack, 1, 2), "uint8"),) if stack > 1 else pair
    spaces = Spaces(parts, actions=200, stack=stack)
    size = envs * (spaces.stack + n_step + 2 + spare_slots)
    config = Config(envs=envs, n_step=n_step, gamma=0.5, replay_size=size, **options)
    replay = Replay(spaces, config, np.random.default_rng(0))
    models = [NaiveReplay(env, spaces, config) for env in range(envs)]
    replay.start(observe(spaces, [model.observation for model in models]))

    outcome = st.tuples(st.sampled_from([0.0, 1.0, -3.0, 8.0]), st.sampled_from(EVENTS))
    for time in range(data.draw(st.integers(1, 50))):
        actions = time * envs + np.arange(envs)  # all different, to tell transitions apart
        rows = [model.step(actions[model.env], *data.draw(outcome)) for model in models]
        observations, successors, *others = map(np.array, zip(*rows, strict=True))
        replay.add(
            actions, Step(observe(spaces, observations), observe(spaces, successors), *others)
        )
        if data.draw(st.integers(0, 9)) == 9:
            for model in models:
                model.restart()
            replay.start(observe(spaces, [model.observation for model in models]))

        expected = dict(pair for model in models for pair in model.expected())
        assert replay.ready == bool(expected)
        if not expected:
            continue
        # With equal weights, as many slices as transitions draw each exactly once.
        batch = replay.sample(len(expected))
        assert sorted(batch.actions) == sorted(expected)
        assert (batch.weights == 1).all()
        for row, action in enumerate(batch.actions):
            observation, total, discount, successor = expected[action]
            assert_row_holds(spaces, batch.observations, row, observation)
            assert (batch.returns[row], batch.discounts[row]) == (total, discount)
            if discount:
                assert_row_holds(spaces, batch.successors, row, successor)


def prioritized_replay(**options):
    config = Config(envs=1, replay_size=10, priority_exponent=0.5, importance_exponent=1, **options)
    spaces = vectors(1, actions=9)
    replay = Replay(spaces, config, np.random.default_rng(0))
    observation, no = spaces.unmasked(np.zeros((1, 1), np.float32)), np.array([False])
    replay.start(observation)

    def add(action):
        replay.add(np.array([action]), Step(observation, observation, np.zeros(1), no, no, no))

    add(0), add(1)
    batch = replay.sample(2)
    replay.reprioritize(batch.slots, np.array([1.0, 9.0], np.float32)[batch.actions])
    add(2)
    return replay.sample(7000)


def test_priorities_set_how_often_and_how_heavily_a_transition_counts():
    batch = prioritized_replay(prioritized=True)
    # The square roots of the errors, and for the newcomer the highest so far.
    assert np.bincount(batch.actions) == pytest.approx([1000, 3000, 3000], abs=2)
    # Full correction gives each the same total weight.
    assert np.bincount(batch.actions, batch.weights) == pytest.approx([7000 / 3] * 3, rel=0.01)


def test_uniform_replay_ignores_errors():
    batch = prioritized_replay(prioritized=False)
    assert np.bincount(batch.actions) == pytest.approx([7000 / 3] * 3, abs=2)


def test_a_full_size_transition_costs_at_most_7200_bytes():
    spaces = Spaces.of_frames(4, 84, actions=18)
    replay = Replay(spaces, Config(replay_size=10_000, prioritized=True), np.random.default_rng(0))
    held = sum(value.nbytes for value in replay.state().values() if isinstance(value, np.ndarray))
    assert held / 10_000 <= 7200
    assert math.isclose(held / 10_000, bytes_per_transition(spaces), abs_tol=1)


def test_a_replay_too_small_for_one_return_is_refused():
    with pytest.raises(QventureError, match="at least 176"):
        Replay(
            Spaces.of_frames(4, 2, 2), Config(replay_size=100, n_step=5), np.random.default_rng(0)
        )
