"""The training loop. It yields what happened, and leaves showing and storing that to others."""

from collections.abc import Iterator
from typing import NamedTuple

from qventure.envs.interface import EnvBatch
from qventure.envs.scores import Episode, Scorekeeper
from qventure.learn.config import Config
from qventure.learn.learner import Learner
from qventure.learn.replay import Replay
from qventure.seeding import Stream, generator

STANDARDISING_SAMPLES = 1024


class Tick(NamedTuple):
    """One step of all the environments."""

    steps: int
    episodes: list[Episode]
    epsilon: float
    learning_rate: float


def epsilon_at(steps: int, config: Config) -> float:
    if steps < config.warmup_steps:
        return 1.0
    remaining = max(0.0, 1 - steps / config.exploration_steps)
    return config.final_epsilon + (1 - config.final_epsilon) * remaining


def learning_rate_at(steps: int, config: Config) -> float:
    steps_left, decay_steps = config.steps - steps, config.steps * config.decay_fraction
    return config.learning_rate * (steps_left / decay_steps if steps_left < decay_steps else 1)


def training_loop(
    envs: EnvBatch, learner: Learner, replay: Replay, config: Config
) -> Iterator[Tick]:
    rng = generator(config.seed, Stream.EXPLORATION)
    scorekeeper = Scorekeeper(config.envs)
    observations = envs.reset()
    replay.start(observations)
    for steps in range(0, config.steps, config.envs):
        epsilon, learning_rate = epsilon_at(steps, config), learning_rate_at(steps, config)
        actions = rng.integers(envs.spaces.actions, size=config.envs)
        greedy = rng.random(config.envs) >= epsilon
        if greedy.any():
            actions[greedy] = learner.network.greedy_actions(observations)[greedy]

        # The emulator's threads work while this one learns. Neither sees the other's result
        # until both are done, so timing cannot change a run.
        envs.send(actions)
        updates_due = (steps + config.envs - config.warmup_steps) // config.update_every
        while learner.updates < updates_due and replay.ready:
            if learner.updates == 0 and config.standardise:
                learner.standardise(replay.sample(STANDARDISING_SAMPLES).observations)
            batch = replay.sample(config.batch_size)
            replay.reprioritize(batch.slots, learner.update(batch, learning_rate))
        step = envs.receive()

        replay.add(actions, step)
        observations = step.observations
        yield Tick(steps + config.envs, scorekeeper.record(step), epsilon, learning_rate)
