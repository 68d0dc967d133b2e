"""Replay that stores each frame once.

Each environment has a ring of slots. A slot holds the newest frame of an observation and, once
the agent has acted on it, the action and reward. Stacks and n-step returns are put together when
they are sampled. The last observation of a truncated episode gets a slot that is never acted on,
so the return bootstraps from it and never from the next episode.

A slot can be sampled while its weight in the sum tree is above zero: from when its return is
complete until the ring overwrites the oldest frame of its stack. Uniform replay is the case in
which all those weights are 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from qventure.envs.interface import Actions, Observations, Spaces, Step
from qventure.errors import QventureError
from qventure.learn.config import Config
from qventure.learn.sumtree import Tree, draw, empty_tree, leaves, set_weight, set_weights

Slots = NDArray[np.int64]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float32]

# Keeps a transition that is predicted perfectly from never being replayed again.
ERROR_FLOOR = 1e-4

_SLOT = np.dtype(
    [
        ("reward", np.float32),
        ("action", np.int32),
        ("depth", np.uint8),  # frames of its stack that belong to the episode
        ("acted", np.bool_),
        ("terminal", np.bool_),
    ],
    align=True,
)
_RING = np.dtype([("cursor", np.int64), ("incomplete", np.int64)], align=True)
_BLANK_FRAME = -1


class Batch(NamedTuple):
    observations: Observations
    actions: Actions
    returns: Floats
    """The discounted sum of up to n rewards."""
    discounts: Floats
    """What the successor's value is worth: gamma for each reward summed, or 0 at an end."""
    successors: Observations
    weights: Floats
    """Importance weights, with a mean of 1."""
    slots: Slots


def bytes_per_transition(spaces: Spaces) -> int:
    frame = math.prod(spaces.shape) // spaces.stack * spaces.dtype.itemsize
    return frame + _SLOT.itemsize + empty_tree(1).nbytes


class Replay:
    def __init__(self, spaces: Spaces, config: Config, rng: np.random.Generator) -> None:
        self._spaces, self._config, self._rng = spaces, config, rng
        # A stack, its n successors, and the two slots that a truncation opens at once.
        shortest_ring = spaces.stack + config.n_step + 2
        if config.replay_size < shortest_ring * config.envs:
            raise QventureError(
                f"replay_size must be at least {shortest_ring * config.envs} "
                f"for {config.envs} environments and {config.n_step}-step returns."
            )
        self._slots = np.zeros((config.envs, config.replay_size // config.envs), _SLOT)
        self._rings = np.zeros(config.envs, _RING)
        self._tree = empty_tree(self._slots.size)
        frame_shape = spaces.shape[1:] if spaces.pixels else spaces.shape
        # The extra, last frame stays blank, to pad the stacks at an episode's start.
        self._frames = np.zeros((self._slots.size + 1, *frame_shape), spaces.dtype)
        self._top_priority = 1.0

    @property
    def ready(self) -> bool:
        return bool(self._tree[1] > 0)

    def start(self, observations: Observations) -> None:
        """Store the first observation of each environment."""
        self._slots["depth"][:, 0] = 1
        self._frames[: -1 : self._slots.shape[1]] = self._newest_frames(observations)

    def add(self, actions: Actions, step: Step) -> None:
        config = self._config
        last_slots, next_slots = _record(
            self._slots,
            self._rings,
            self._tree,
            actions,
            step.rewards.clip(-1, 1) if config.clip_rewards else step.rewards,
            step.terminated | step.life_lost if config.life_ends_return else step.terminated,
            step.finished,
            self._spaces.stack,
            config.n_step,
            self._top_priority,
        )
        if (cut := last_slots >= 0).any():
            self._frames[last_slots[cut]] = self._newest_frames(step.successors)[cut]
        self._frames[next_slots] = self._newest_frames(step.observations)

    def sample(self, count: int) -> Batch:
        config = self._config
        slots = draw(self._tree, self._rng.random(count))
        frames, actions, returns, discounts = _assemble(
            self._slots, slots, self._spaces.stack, config.n_step, config.gamma
        )
        observations, successors = self._frames.take(frames, axis=0).reshape(
            2, count, *self._spaces.shape
        )
        weights = leaves(self._tree)[slots] ** -config.importance_exponent
        weights = (weights * (count / weights.sum())).astype(np.float32)
        return Batch(observations, actions, returns, discounts, successors, weights, slots)

    def reprioritize(self, slots: Slots, errors: Floats) -> None:
        """Call before the next `add`, which may give these slots to other transitions."""
        if self._config.prioritized:
            priorities = (errors.astype(np.float64) + ERROR_FLOOR) ** self._config.priority_exponent
            set_weights(self._tree, slots, priorities)
            self._top_priority = max(self._top_priority, float(priorities.max()))

    def _newest_frames(self, observations: Observations) -> Observations:
        return observations[:, -1] if self._spaces.pixels else observations


@njit(cache=True)
def _record(
    slots: NDArray[Any],
    rings: NDArray[Any],
    tree: Tree,
    actions: Actions,
    rewards: NDArray[np.float64],
    terminal: Flags,
    finished: Flags,
    stack: int,
    n_step: int,
    priority: float,
) -> tuple[Slots, Slots]:
    """Note a step, and return where truncated episodes' last frames and the next frames go."""
    envs, length = slots.shape
    last_slots = np.full(envs, -1, np.int64)
    next_slots = np.empty(envs, np.int64)
    for env in range(envs):
        ring = rings[env]
        slot = slots[env, ring["cursor"]]
        slot["action"], slot["reward"] = actions[env], rewards[env]
        slot["acted"], slot["terminal"] = True, terminal[env]

        ring["incomplete"] += 1
        still_waiting = 0 if terminal[env] or finished[env] else n_step - 1
        while ring["incomplete"] > still_waiting:
            ring["incomplete"] -= 1
            completed = (ring["cursor"] - ring["incomplete"]) % length
            set_weight(tree, env * length + completed, priority)

        depth = min(slot["depth"] + 1, stack)
        if finished[env] and not terminal[env]:
            last_slots[env] = _open_slot(slots, rings, tree, env, depth, stack)
        next_slots[env] = _open_slot(slots, rings, tree, env, 1 if finished[env] else depth, stack)
    return last_slots, next_slots


@njit(cache=True)
def _open_slot(
    slots: NDArray[Any], rings: NDArray[Any], tree: Tree, env: int, depth: int, stack: int
) -> int:
    length = slots.shape[1]
    cursor = rings[env]["cursor"] = (rings[env]["cursor"] + 1) % length
    slots[env, cursor]["depth"], slots[env, cursor]["acted"] = depth, False
    # This slot's stack reached back to the frame that is about to go. Those between went earlier.
    set_weight(tree, env * length + (cursor + stack - 1) % length, 0.0)
    return int(env * length + cursor)


@njit(cache=True)
def _assemble(
    slots: NDArray[Any], chosen: Slots, stack: int, n_step: int, gamma: float
) -> tuple[Slots, Actions, Floats, Floats]:
    """The frame numbers of each transition's two stacks, and its action, return and discount."""
    count, length = len(chosen), slots.shape[1]
    frames = np.full((2, count, stack), _BLANK_FRAME, np.int64)
    actions = np.empty(count, np.int64)
    returns, discounts = np.empty(count, np.float32), np.empty(count, np.float32)
    for i in range(count):
        env, first = divmod(chosen[i], length)
        last, total, discount = first, 0.0, 1.0
        for _ in range(n_step):
            slot = slots[env, last]
            if discount == 0 or not slot["acted"]:
                break
            total += discount * slot["reward"]
            discount *= 0.0 if slot["terminal"] else gamma
            last = (last + 1) % length
        actions[i], returns[i], discounts[i] = slots[env, first]["action"], total, discount
        for side, newest in enumerate((first, last)):
            for age in range(slots[env, newest]["depth"]):
                frames[side, i, stack - 1 - age] = env * length + (newest - age) % length
    return frames, actions, returns, discounts
