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

from qventure.envs.interface import Actions, Step
from qventure.envs.spaces import Observations, Spaces
from qventure.errors import QventureError
from qventure.learn.config import Config
from qventure.learn.sumtree import Tree, draw, empty_tree, leaves, set_weight, set_weights
from qventure.runs.checkpoint import State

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
    frames = sum(math.prod(shape) * dtype.itemsize for shape, dtype in _frame_layouts(spaces))
    return frames + _SLOT.itemsize + empty_tree(1).nbytes


def _frame_layouts(spaces: Spaces) -> list[tuple[tuple[int, ...], np.dtype[Any]]]:
    """What a slot keeps of each part of an observation, and last of its mask."""
    stacked = spaces.stack > 1
    parts = [(part.shape[stacked:], np.dtype(part.dtype)) for part in spaces.parts]
    return [*parts, ((spaces.actions,), np.dtype(np.bool_))]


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
        # The extra, last frame stays blank, to pad the stacks at an episode's start.
        self._frames = [
            np.zeros((self._slots.size + 1, *shape), dtype)
            for shape, dtype in _frame_layouts(spaces)
        ]
        self._top_priority = 1.0

    @property
    def ready(self) -> bool:
        return bool(self._tree[1] > 0)

    def start(self, observations: Observations) -> None:
        """Begin a new episode in each environment. Those in flight end as truncations."""
        slots = _cut(self._slots, self._rings, self._tree, self._spaces.stack, self._top_priority)
        self._store(slots, observations)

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
            self._store(last_slots[cut], step.successors, cut)
        self._store(next_slots, step.observations)

    def sample(self, count: int) -> Batch:
        return self._batch(draw(self._tree, self._rng.random(count)))

    def everything(self) -> Batch:
        return self._batch(np.flatnonzero(leaves(self._tree)))

    def reprioritize(self, slots: Slots, errors: Floats) -> None:
        """Call before the next `add`, which may give these slots to other transitions."""
        # A GPU's NaN is reported later, and must not reach the tree in the meantime.
        if self._config.prioritized and np.isfinite(errors).all():
            priorities = (errors.astype(np.float64) + ERROR_FLOOR) ** self._config.priority_exponent
            set_weights(self._tree, slots, priorities)
            self._top_priority = max(self._top_priority, float(priorities.max()))

    def state(self) -> State:
        return {
            "slots": self._slots,
            "rings": self._rings,
            "tree": self._tree,
            "top_priority": self._top_priority,
            "random": self._rng.bit_generator.state,
            **{f"frames.{index}": frames for index, frames in enumerate(self._frames)},
        }

    def restore(self, state: State) -> None:
        """`state` is this replay's own, with the arrays filled in place."""
        self._top_priority, self._rng.bit_generator.state = state["top_priority"], state["random"]
        # Compiled code checks no index, so those of a run from elsewhere are checked here.
        counts = np.append(self._rings["cursor"], self._rings["incomplete"])
        actions = self._slots["action"]
        if not (
            0 <= counts.min() <= counts.max() < self._slots.shape[1]
            and 0 <= actions.min() <= actions.max() < self._spaces.actions
            and self._slots["depth"].max() <= self._spaces.stack
        ):
            raise QventureError("The checkpoint's replay is damaged.")

    def _batch(self, slots: Slots) -> Batch:
        config = self._config
        frames, actions, returns, discounts = _assemble(
            self._slots, slots, self._spaces.stack, config.n_step, config.gamma
        )
        observations, successors = map(self._gather, frames)
        rarities = leaves(self._tree)[slots] ** -config.importance_exponent
        weights = (rarities * (len(slots) / rarities.sum())).astype(np.float32)
        return Batch(observations, actions, returns, discounts, successors, weights, slots)

    def _store(
        self, slots: Slots, observations: Observations, rows: Flags | slice = slice(None)
    ) -> None:
        parts = [part[:, -1] if self._spaces.stack > 1 else part for part in observations.parts]
        for part, newest in enumerate((*parts, observations.masks)):
            self._put(part, slots, newest[rows])

    def _gather(self, stacks: Slots) -> Observations:
        newest, count = stacks[:, -1], len(self._spaces.parts)
        chosen = stacks if self._spaces.stack > 1 else newest
        parts = tuple(self._take(part, chosen) for part in range(count))
        return Observations(parts, self._take(count, newest))

    def _put(self, part: int, slots: Slots, frames: NDArray[Any]) -> None:
        self._frames[part][slots] = frames

    def _take(self, part: int, slots: Slots) -> NDArray[Any]:
        return self._frames[part].take(slots, 0)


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
    envs = len(slots)
    last_slots = np.full(envs, -1, np.int64)
    next_slots = np.empty(envs, np.int64)
    for env in range(envs):
        ring = rings[env]
        slot = slots[env, ring["cursor"]]
        slot["action"], slot["reward"] = actions[env], rewards[env]
        slot["acted"], slot["terminal"] = True, terminal[env]

        ring["incomplete"] += 1
        still_waiting = 0 if terminal[env] or finished[env] else n_step - 1
        _complete(slots, rings, tree, env, still_waiting, priority)

        depth = min(slot["depth"] + 1, stack)
        if finished[env] and not terminal[env]:
            last_slots[env] = _open_slot(slots, rings, tree, env, depth, stack)
        next_slots[env] = _open_slot(slots, rings, tree, env, 1 if finished[env] else depth, stack)
    return last_slots, next_slots


@njit(cache=True)
def _cut(
    slots: NDArray[Any], rings: NDArray[Any], tree: Tree, stack: int, priority: float
) -> Slots:
    """Leave each newest slot never acted on, and return where new episodes' first frames go."""
    first_slots = np.empty(len(slots), np.int64)
    for env in range(len(slots)):
        ring = rings[env]
        if slots[env, ring["cursor"]]["depth"] == 0:  # the ring is empty
            ring["cursor"] = slots.shape[1] - 1
        _complete(slots, rings, tree, env, 0, priority)
        first_slots[env] = _open_slot(slots, rings, tree, env, 1, stack)
    return first_slots


@njit(cache=True)
def _complete(
    slots: NDArray[Any], rings: NDArray[Any], tree: Tree, env: int, waiting: int, priority: float
) -> None:
    """Let all but the `waiting` newest transitions be sampled."""
    ring, length = rings[env], slots.shape[1]
    newest = ring["cursor"] if slots[env, ring["cursor"]]["acted"] else ring["cursor"] - 1
    while ring["incomplete"] > waiting:
        ring["incomplete"] -= 1
        set_weight(tree, env * length + (newest - ring["incomplete"]) % length, priority)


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
