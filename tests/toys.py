"""Small environments whose right answers are known."""

from contextlib import closing

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from qventure.envs.interface import Spaces, Step
from qventure.learn.hardware import fit_to_machine, tuned_torch
from qventure.learn.learner import Learner
from qventure.learn.loop import training_loop
from qventure.learn.presets import build_config
from qventure.learn.replay import Replay


class Lock(gymnasium.Env):
    """Pays 1 for pressing the lit button three times running. A wrong press ends the episode."""

    observation_space = Box(0, 1, (6,))

    def __init__(self, first_action=0):
        self.action_space = Discrete(3, start=first_action)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.opened = 0
        return self.light(), {}

    def light(self):
        self.lit = self.np_random.integers(3)
        return np.eye(3, dtype=np.float32)[[self.lit, self.opened % 3]].ravel()

    def step(self, action):
        assert self.action_space.contains(action)
        right = action - self.action_space.start == self.lit
        self.opened += int(right)
        return self.light(), float(self.opened == 3), self.opened == 3 or not right, False, {}


class Casino(gymnasium.Env):
    """Every action pays noise with a mean of 0, for ever, so every true value is 0."""

    observation_space = Box(0, 1, (8,))
    action_space = Discrete(10)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.table(), {}

    def table(self):
        return np.eye(8, dtype=np.float32)[self.np_random.integers(8)]

    def step(self, action):
        return self.table(), self.np_random.normal(), False, False, {}


class Clock(gymnasium.Env):
    """Pays 1 a step for three steps, and reuses the array in which it counts them."""

    observation_space = Box(0, 3, (1,))
    action_space = Discrete(2)

    def __init__(self, terminates=False, shows_time=True):
        self.terminates, self.shows_time = terminates, shows_time
        self.face = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        self.time = self.face[0] = 0
        return self.face, {}

    def step(self, action):
        self.time += 1
        self.face[0] = self.time * self.shows_time
        over = self.time == 3
        return self.face, 1.0, over and self.terminates, over and not self.terminates, {}


class Recall:
    """Pixels: a bar flashes in one of three places, and one step later the agent says which."""

    def __init__(self, envs, frame_size):
        self.spaces = Spaces((4, frame_size, frame_size), 3)
        self.envs, self.rng = envs, np.random.default_rng(0)

    def reset(self):
        self.answers, self.asking = self.rng.integers(3, size=self.envs), False
        self.stacks = np.zeros((self.envs, *self.spaces.shape), np.uint8)
        for env, answer in enumerate(self.answers):
            self.stacks[env, -1, 12 * answer : 12 * answer + 8] = 255
        return self.stacks

    def send(self, actions):
        self.actions = actions

    def receive(self):
        self.stacks = successors = np.roll(self.stacks, -1, axis=1)
        ended, no = np.full(self.envs, self.asking), np.zeros(self.envs, bool)
        rewards = (ended & (self.actions == self.answers)).astype(float)
        if self.asking:
            self.reset()
        else:
            self.asking = True
        return Step(self.stacks, successors, rewards, ended, no, no)

    def close(self):
        pass


def learn(open_envs, *, pixels=False, **options):
    """Run the training loop with no run folder. `open_envs` takes the config."""
    config = build_config("toy", pixels=pixels, file=None, options={"device": "cpu"} | options)
    config = fit_to_machine(config)
    with closing(open_envs(config)) as envs, tuned_torch(1):
        learner = Learner(config, envs.spaces)
        replay = Replay(envs.spaces, config, np.random.default_rng(config.seed))
        ticks = list(training_loop(envs, learner, replay, config))
    return learner, ticks
