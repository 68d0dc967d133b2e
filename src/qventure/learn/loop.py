"""The training loop. It yields what happened, and leaves showing and storing that to others."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor

from qventure.envs.interface import EnvBatch
from qventure.envs.scores import Episode, Scorekeeper
from qventure.envs.spaces import Spaces
from qventure.learn.config import Config
from qventure.learn.exploration import Explorer, epsilon_at
from qventure.learn.gpu import make_replay
from qventure.learn.learner import Figures, Learner
from qventure.learn.networks import QNetwork
from qventure.learn.replay import Slots
from qventure.runs.checkpoint import State
from qventure.seeding import Stream, generator

CALIBRATION_SAMPLES = 512
LARGEST_JOINT_BATCH = 128
RESCALE_EVERY_UPDATES = 100
OPTIMISM_TURNS_DURING = (0.25, 0.8)  # shares of the run


class Tick(NamedTuple):
    """One step of all the environments."""

    steps: int
    episodes: list[Episode]
    epsilon: float
    learning_rate: float


class Trainer(Protocol):
    """What a run's records need of any method."""

    config: Config
    policy: QNetwork

    @property
    def steps(self) -> int: ...

    def figures(self) -> Figures: ...

    def states(self) -> dict[str, State]: ...

    def restore(self, states: Mapping[str, State]) -> None: ...


def learning_rate_at(steps: int, config: Config) -> float:
    steps_left, decay_steps = config.steps - steps, config.steps * config.decay_fraction
    return config.learning_rate * (steps_left / decay_steps if steps_left < decay_steps else 1)


def optimism_at(steps: int, config: Config) -> float:
    ends = (config.first_optimism, config.last_optimism)
    return float(np.interp(steps / config.steps, OPTIMISM_TURNS_DURING, ends))


class Training:
    """All that changes as an agent trains, apart from its environments."""

    learner_type = Learner

    def __init__(self, config: Config, spaces: Spaces) -> None:
        self.config = config
        self.replay = make_replay(spaces, config, generator(config.seed, Stream.REPLAY))
        self.learner = self.learner_type(config, spaces)
        self.policy, self.figures = self.learner.policy, self.learner.figures
        self.steps = 0
        self._rng = generator(config.seed, Stream.EXPLORATION)
        self._errors: list[tuple[Slots, Tensor]] = []
        shares_windows = spaces.has_images and config.device == "cpu"
        self._most_together = max(1, LARGEST_JOINT_BATCH // config.batch_size * shares_windows)

    def play(self, envs: EnvBatch) -> Iterator[Tick]:
        """Train until the config's total of steps. The state can be saved at any tick."""
        config = self.config
        scorekeeper = Scorekeeper(config.envs)
        explorer = Explorer(config, self._rng)
        observations = envs.reset()
        self.replay.start(observations)
        while self.steps < config.steps:
            epsilon = epsilon_at(self.steps, config)
            learning_rate = learning_rate_at(self.steps, config)
            actions = explorer.act(observations, self.steps, self.learner.values_of)

            # The emulator's threads work while this one learns. Neither sees the other's result
            # until both are done, so timing cannot change a run.
            envs.send(actions)
            updates_due = (self.steps + config.envs - config.warmup_steps) // config.update_every
            while self.learner.updates < updates_due and self.replay.ready:
                self._update(learning_rate, int(updates_due) - self.learner.updates)
            step = envs.receive()

            self._settle_priorities()
            self.replay.add(actions, step)
            explorer.observe(step.rewards, step.finished)
            observations = step.observations
            self.steps += config.envs
            yield Tick(self.steps, scorekeeper.record(step), epsilon, learning_rate)

    def states(self) -> dict[str, State]:
        loop = {"steps": self.steps, "random": self._rng.bit_generator.state}
        return {"loop": loop, "learner": self.learner.state(), "replay": self.replay.state()}

    def restore(self, states: Mapping[str, State]) -> None:
        self.steps, self._rng.bit_generator.state = (
            states["loop"]["steps"],
            states["loop"]["random"],
        )
        self.learner.restore(states["learner"])
        self.replay.restore(states["replay"])

    def _update(self, learning_rate: float, due: int) -> None:
        """Make one of the updates that are due, or several."""
        config, learner, replay = self.config, self.learner, self.replay
        if config.standardise and learner.updates == 0:
            learner.standardise(replay.sample(CALIBRATION_SAMPLES).observations)
        rescales = config.rescale_values and config.head != "categorical"
        if rescales and learner.updates % RESCALE_EVERY_UPDATES == 0:
            learner.rescale(replay.sample(CALIBRATION_SAMPLES))
        count = min(due, learner.settled_updates, self._most_together)
        batches = [replay.sample(config.batch_size) for _ in range(count)]
        bootstraps = learner.bootstrap_together(batches) if count > 1 else [None]
        for batch, next_atoms in zip(batches, bootstraps, strict=True):
            errors = learner.update(
                batch, learning_rate, optimism_at(self.steps, config), next_atoms
            )
            if config.prioritized:
                self._errors.append((batch.slots, errors))

    def _settle_priorities(self) -> None:
        """Once for all of a tick's updates, since reading an error waits for the device."""
        for slots, errors in self._errors:
            self.replay.reprioritize(slots, errors.cpu().numpy())
        self._errors.clear()
