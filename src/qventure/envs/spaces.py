"""What an agent sees and does, in a form that can be stored as JSON."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any, Literal, NamedTuple, Self

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from numpy.typing import NDArray

from qventure.errors import QventureError

MAX_CATEGORIES = 100_000
_SMALLEST_IMAGE_SIDE = 5

Masks = NDArray[np.bool_]
KeyPath = tuple[str | int, ...]


class Observations(NamedTuple):
    """A batch: one array for each part of the space, and the actions that are allowed."""

    parts: tuple[NDArray[Any], ...]
    masks: Masks

    def with_rows(self, rows: Sequence[int] | NDArray[np.int64], others: Self) -> Observations:
        """A copy in which `others` take the place of these rows."""
        *parts, masks = merged = [array.copy() for array in (*self.parts, self.masks)]
        for array, fresh in zip(merged, (*others.parts, others.masks), strict=True):
            array[rows] = fresh
        return Observations(tuple(parts), masks)


@dataclass(frozen=True)
class Part:
    """One array of an observation, shaped as the environment gives it.

    `candidates` and `options` have a row of numbers for each of some actions, and between them
    cover all actions in order. `standing` is the return so far and the reference point, which an
    attitude to risk needs and the network does not read.
    """

    kind: Literal["numbers", "categories", "image", "candidates", "options", "standing"]
    shape: tuple[int, ...]
    dtype: Literal["float32", "int64", "uint8"] = "float32"
    path: KeyPath = ()
    """The keys that lead to it through Dict and Tuple spaces."""
    ranges: tuple[tuple[int, int], ...] = ()
    """The lowest and the highest value of each entry, for categories."""
    height_axis: int = 0
    """An image's width is the next axis, and all others are channels."""

    @property
    def name(self) -> str:
        return ".".join(map(str, ("observation", *self.path)))

    @property
    def sides(self) -> tuple[int, int]:
        return self.shape[self.height_axis], self.shape[self.height_axis + 1]

    def find(self, observation: Any) -> Any:
        try:
            return reduce(getitem, self.path, observation)
        except LookupError, TypeError:
            raise QventureError(f"{self.name} is missing.") from None

    def as_array(self, values: Any) -> NDArray[Any]:
        with suppress(ValueError):  # rows of different lengths
            if (array := np.array(values)).dtype.kind in "biuf":
                return array
        raise QventureError(f"{self.name} is not an array of numbers shaped {self.shape}.")

    def checked(self, rows: Any) -> NDArray[Any]:
        """A copy of a batch of this part, if it keeps to the space."""
        array = given = self.as_array(rows)
        if given.dtype != self.dtype or not given.flags.c_contiguous:
            with np.errstate(invalid="ignore", over="ignore"):  # both are reported below
                array = given.astype(self.dtype, order="C")
        if array.shape[1:] != self.shape:
            raise QventureError(f"{self.name} must be shaped {self.shape}, not {array.shape[1:]}.")
        if self.dtype == "float32":
            self._require(np.isfinite(array), given, "finite")
        elif array is not given:
            self._require(array == given, given, f"a whole number that fits {self.dtype}")
        if self.ranges:
            lowest, highest = np.array(self.ranges).T.reshape(2, *self.shape)
            self._require((lowest <= array) & (array <= highest), given, "inside its space")
        return array

    def _require(self, sound: NDArray[np.bool_], given: NDArray[Any], what: str) -> None:
        if not sound.all():
            raise QventureError(f"{self.name} holds {given[~sound][0]}, which is not {what}.")


@dataclass(frozen=True)
class Spaces:
    parts: tuple[Part, ...]
    actions: int
    first_action: int = 0
    """What the environment itself calls action 0."""
    masked: bool = False
    """Whether the environment has been seen to give action masks."""
    stack: int = 1
    """Above 1, the one part is this many frames, oldest first, and blank before the episode."""

    @classmethod
    def of(cls, env: gymnasium.Env[Any, Any], *, masked: bool = False) -> Self:
        actions = env.action_space
        if not isinstance(actions, Discrete):
            raise QventureError(
                f"Its actions are {type(actions).__name__}, and value-based agents need Discrete "
                "ones. Wrap it in gymnasium.wrappers.DiscretizeAction or TransformAction."
            )
        parts = tuple(_parts(env.observation_space, ()))
        if not parts:
            raise QventureError("Its observations are empty.")
        categories = sum(high - low + 1 for part in parts for low, high in part.ranges)
        if max(categories, int(actions.n)) > MAX_CATEGORIES:
            raise QventureError(
                f"It has {actions.n:,} actions and {categories:,} categories of observation, and "
                f"the limit for each is {MAX_CATEGORIES:,}. Split them, or use a Box for counts."
            )
        return cls(parts, int(actions.n), int(actions.start), masked)

    @classmethod
    def of_frames(cls, stack: int, size: int, actions: int) -> Self:
        frames = Part("image", (stack, size, size), "uint8", height_axis=1)
        return cls((frames,), actions, stack=stack)

    @property
    def has_images(self) -> bool:
        return any(part.kind == "image" for part in self.parts)

    @property
    def frame_size(self) -> int:
        return self.parts[0].shape[-1] if self.stack > 1 else 84

    def unmasked(self, *parts: NDArray[Any]) -> Observations:
        return Observations(parts, np.ones((len(parts[0]), self.actions), np.bool_))

    def batch(self, observations: Sequence[Any]) -> tuple[NDArray[Any], ...]:
        """The checked parts of observations as an environment gives them."""
        return tuple(
            part.checked([part.find(each) for each in observations] if part.path else observations)
            for part in self.parts
        )

    def checked_masks(self, rows: Any) -> Masks:
        with suppress(ValueError):  # rows of different lengths
            given = np.array(rows)
            masks = given.astype(np.bool_)
            if given.shape[1:] == (self.actions,) and np.array_equal(masks, given):
                return masks
        raise QventureError(f"An action mask must hold {self.actions} values, each 0 or 1.")

    def require_same(self, found: Spaces, env_name: str) -> None:
        """Refuse an environment in which an agent with these spaces cannot play."""
        if (found.parts, found.actions, found.stack) != (self.parts, self.actions, self.stack):
            raise QventureError(f"The agent has {self}, but {env_name} has {found}.")

    def __str__(self) -> str:
        parts = (
            f"{part.name} of {sum(high - low + 1 for low, high in part.ranges)} categories"
            if part.ranges
            else f"{part.name} of {part.dtype} shaped {part.shape}"
            for part in self.parts
        )
        return f"{self.actions} actions and {', '.join(parts)}"


def _parts(space: gymnasium.Space[Any], path: KeyPath) -> Iterator[Part]:
    if isinstance(space, Dict | Tuple):
        for key, inner in space.items() if isinstance(space, Dict) else enumerate(space):
            yield from _parts(inner, (*path, key))
    elif isinstance(space, Discrete | MultiDiscrete):
        lowest = np.ravel(space.start).astype(np.int64)
        counts = np.ravel(space.n if isinstance(space, Discrete) else space.nvec).astype(np.int64)
        ranges = tuple(zip(lowest.tolist(), (lowest + counts - 1).tolist(), strict=True))
        yield Part("categories", space.shape or (), "int64", path, ranges)
    elif not isinstance(space, Box | MultiBinary):
        raise QventureError(
            f"It has {type(space).__name__} observations. Use Box, Discrete, MultiDiscrete or "
            "MultiBinary, alone or in a Dict or Tuple."
        )
    elif all(space.shape):
        yield _array_part(space, path)


def _array_part(space: Box | MultiBinary, path: KeyPath) -> Part:
    shape = tuple(map(int, space.shape))
    fits_bytes = isinstance(space, MultiBinary) or space.dtype in (np.uint8, np.bool_)
    # With two axes, floats are more often a table of unlike measurements than a picture.
    if len(shape) > 2 or (len(shape) == 2 and (fits_bytes or min(shape) >= 32)):
        sides = [shape[axis : axis + 2] for axis in range(len(shape) - 1)]
        picture = max(sides, key=lambda pair: (min(pair), pair[0] == pair[1]))
        if min(picture) >= _SMALLEST_IMAGE_SIDE:
            dtype: Literal["uint8", "float32"] = "uint8" if fits_bytes else "float32"
            return Part("image", shape, dtype, path, height_axis=sides.index(picture))
    return Part("numbers", shape, "float32", path)
