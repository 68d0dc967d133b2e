"""The whole loop, on tasks whose values are known."""

import numpy as np
import pytest
from gymnasium.wrappers import TransformReward

from qventure.envs.names import find_task
from qventure.learn.config import Config
from qventure.learn.exploration import epsilon_at
from qventure.learn.loop import learning_rate_at
from toys import Casino, Clock, Lock, Recall, Vault, learn

DQN_PRESETS = ["dqn", "ddqn", "fast"]
# Random play lowers n-step returns. With little of it in the replay, they near the true values.
NEARLY_GREEDY = {"steps": 12_000, "replay_size": 3000, "final_epsilon": 0.01}


def batch_of(factory):
    def open_envs(config):
        seeds = config.seed * config.envs + np.arange(config.envs)
        return find_task(factory).open(seeds, frame_size=0, threads=1)

    return open_envs


def q_values(learner, observations):
    return learner.policy.q_values(
        learner.policy.architecture.spaces.unmasked(np.array(observations))
    ).numpy()


def assert_opens_the_lock(learner, gamma, prize=1):
    eye = np.eye(3, dtype=np.float32)
    for opened in range(3):
        values = q_values(learner, [eye[[lit, opened]].ravel() for lit in range(3)])
        assert values.argmax(1).tolist() == [0, 1, 2]
        assert values.max(1) / prize == pytest.approx(gamma ** (2 - opened), abs=0.15)


@pytest.mark.parametrize("preset", DQN_PRESETS)
def test_each_preset_learns_from_vectors(preset):
    learner, _ = learn(batch_of(Lock), preset=preset, **NEARLY_GREEDY)
    assert_opens_the_lock(learner, gamma=0.99)


@pytest.mark.parametrize("preset", DQN_PRESETS)
def test_each_preset_learns_from_pixels(preset):
    # The first copy to the target network upsets the policy for a few steps, so this runs past it.
    learner, ticks = learn(
        lambda config: Recall(config.envs, config.frame_size),
        kind="atari",
        preset=preset,
        steps=1440,
        replay_size=1000,
    )
    late_scores = [episode.score for tick in ticks[-10:] for episode in tick.episodes]
    assert np.mean(late_scores) > 0.9  # guessing gets a third
    flashes = Recall(8, learner.policy.architecture.spaces.parts[0].shape[-1]).reset()
    # A flash pays nothing, so its value is all bootstrapped.
    assert learner.policy.q_values(flashes).amax(1).min() > 0.5


@pytest.mark.parametrize(
    "options",
    [
        {"head": "categorical", "value_min": -1, "value_max": 2, "atoms": 13},
        {"head": "quantile", "atoms": 8},
        {"head": "quantile", "atoms": 8, "dueling": True, "double": "on", "prioritized": True},
        {"head": "categorical", "dueling": True, "double": "reversed", "n_step": 2},
        {"target_network": False},
    ],
    ids=str,
)
def test_options_combine(options):
    shared = {"steps": 6000, "gamma": 0.7, "target_every": 25, "learning_rate": 2e-3}
    learner, _ = learn(batch_of(Lock), preset="dqn", decay_fraction=0.5, **shared, **options)
    assert_opens_the_lock(learner, gamma=0.7)


@pytest.mark.parametrize("size", [1e-4, 1e4])
def test_the_size_of_rewards_does_not_matter(size):
    scaled = batch_of(lambda: TransformReward(Lock(), lambda reward: reward * size))
    learner, _ = learn(scaled, **NEARLY_GREEDY)
    assert_opens_the_lock(learner, gamma=0.99, prize=size)


def test_a_masked_action_is_never_taken_or_bootstrapped_from():
    learner, _ = learn(batch_of(Vault), steps=8000, n_step=1, gamma=0.5)
    values = q_values(learner, [0, 1, 2])
    assert values[0] == pytest.approx([0.5, 0.5], abs=0.05)
    assert values[1, 1] > 2  # what the target would have used without the mask


def test_double_dqn_overestimates_less():
    def overestimate(preset, seed):
        options = {"steps": 4000, "target_every": 40, "final_epsilon": 1, "learning_rate": 3e-3}
        learner, _ = learn(batch_of(Casino), preset=preset, seed=seed, gamma=0.9, **options)
        return q_values(learner, np.eye(8, dtype=np.float32)).max(1).mean()

    for seed in range(3):
        assert 0 < overestimate("ddqn", seed) < overestimate("dqn", seed)


@pytest.mark.parametrize(("terminates", "value"), [(False, 2.0), (True, 1.5)])
def test_a_time_limit_is_not_learned_as_death(terminates, value):
    # For ever, Q = 1 + Q / 2. If a third of the steps are the last, Q = 1 + Q / 3.
    clocks = batch_of(lambda: Clock(terminates, shows_time=False))
    learner, _ = learn(clocks, steps=6000, gamma=0.5, n_step=1, loss="squared")
    assert q_values(learner, np.zeros((1, 1), np.float32)) == pytest.approx(value, abs=0.05)


@pytest.mark.parametrize(("update_every", "updates"), [(4, 120), (0.5, 960), (48, 10)])
def test_updates_keep_their_ratio_to_steps(update_every, updates):
    learner, ticks = learn(batch_of(Lock), steps=640, warmup_steps=160, update_every=update_every)
    assert (ticks[-1].steps, learner.updates) == (640, updates)


def test_schedules():
    config = Config(
        steps=1000,
        warmup_steps=100,
        exploration_steps=400,
        final_epsilon=0.2,
        learning_rate=0.8,
        decay_fraction=0.4,
    )
    steps = [99, 200, 400, 600, 900]
    assert [epsilon_at(step, config) for step in steps] == pytest.approx([1, 0.6, 0.2, 0.2, 0.2])
    assert [learning_rate_at(step, config) for step in steps] == pytest.approx([0.8] * 4 + [0.2])


@pytest.mark.parametrize(("last_optimism", "expectile"), [(0.6, 0.549), (-0.6, -0.549)])
def test_optimism_finds_an_expectile_of_the_rewards(last_optimism, expectile):
    # 0.549 is the expectile of the standard normal distribution at 0.8.
    options = {"steps": 16_000, "gamma": 0, "final_epsilon": 1, "last_optimism": last_optimism}
    learner, _ = learn(batch_of(Casino), first_optimism=0.3, **options)
    assert q_values(learner, np.eye(8, dtype=np.float32)).mean() == pytest.approx(
        expectile, abs=0.1
    )
