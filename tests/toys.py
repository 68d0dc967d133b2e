"""Small environments whose right answers are known."""

from contextlib import closing

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from qventure.envs.interface import Step
from qventure.envs.spaces import Part, Spaces
from qventure.learn.hardware import fit_to_machine, tuned_torch
from qventure.learn.loop import Training
from qventure.learn.presets import build_config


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


class Parcel(gymnasium.Env):
    """Every kind of space at once. One step, whose right action needs the part that is asked for.

    Actions are 2 to 5. The last is masked, and raises if it is taken.
    """

    observation_space = Dict(
        ask=Discrete(4, start=-1),
        camera=Box(0, 255, (16, 20, 3), np.uint8),
        rest=Tuple(
            [Box(-np.inf, np.inf, (2,)), MultiBinary(3), MultiDiscrete([3, 2], start=[7, 0])]
        ),
    )
    action_space = Discrete(4, start=2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        answers, ask = self.np_random.integers(3, size=4), self.np_random.integers(4)
        self.answer = answers[ask]
        camera = np.zeros((16, 20, 3), np.uint8)
        camera[4:12, 4:12, answers[0]] = 255
        numbers = np.array([1000 + 50 * answers[1], self.np_random.normal()], np.float32)
        rest = (numbers, np.eye(3, dtype=np.int8)[answers[2]], np.array([7 + answers[3], 1]))
        self.seen = {"ask": ask - 1, "camera": camera, "rest": rest}
        return self.seen, {"action_mask": np.array([1, 1, 1, 0], np.int8)}

    def step(self, action):
        assert action in (2, 3, 4)
        return self.seen, float(action - 2 == self.answer), True, False, {}


class Vault(gymnasium.Env):
    """Room 0 leads to room 1. There and in room 2 the actions pay 1 and 10, but room 1 masks 10."""

    observation_space, action_space = Discrete(3), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.room = 2 * self.np_random.integers(2)
        return self.room, {}

    def step(self, action):
        if self.room == 0:
            self.room = 1
            return 1, 0.0, False, False, {"action_mask": [True, False]}
        assert (self.room, action) != (1, 1)
        return self.room, 10.0 if action else 1.0, True, False, {}


class Recall:
    """Pixels: a bar flashes in one of three places, and one step later the agent says which."""

    def __init__(self, envs, frame_size):
        self.spaces = Spaces.of_frames(4, frame_size, actions=3)
        self.envs, self.rng = envs, np.random.default_rng(0)

    def reset(self):
        self.answers, self.asking = self.rng.integers(3, size=self.envs), False
        self.stacks = np.zeros((self.envs, *self.spaces.parts[0].shape), np.uint8)
        for env, answer in enumerate(self.answers):
            self.stacks[env, -1, 12 * answer : 12 * answer + 8] = 255
        return self.spaces.unmasked(self.stacks)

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
        return Step(*map(self.spaces.unmasked, (self.stacks, successors)), rewards, ended, no, no)

    def close(self):
        pass


def vectors(size, actions):
    return Spaces((Part("numbers", (size,)),), actions)


def learn(open_envs, *, kind="vectors", **options):
    """Run the training loop with no run folder. `open_envs` takes the config."""
    config = fit_to_machine(build_config("toy", kind, {"device": "cpu"} | options))
    with closing(open_envs(config)) as envs, tuned_torch(1):
        training = Training(config, envs.spaces)
        ticks = list(training.play(envs))
    return training.learner, ticks
