"""The arrays that hold a batch of missions, and what of them an agent may see."""

from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

Record = Any
Records = NDArray[Any]
type AnyFunction = Callable[..., Any]

NOWHERE = -1
AIM = -2
"""A target that stands for the place at the robot's `aim_x` and `aim_y`."""


def _compile[Function: AnyFunction](function: Function, **options: Any) -> Function:
    # Hardly any of this code allocates, and counting references would take most of its time.
    options.setdefault("_nrt", False)
    return cast(Function, njit(function, error_model="numpy", **options))


def compiled[Function: AnyFunction](function: Function) -> Function:
    """Code that only compiled code calls."""
    return _compile(function, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def allocating[Function: AnyFunction](function: Function) -> Function:
    """For the rare compiled code that needs a list."""
    return _compile(function, _nrt=True)


def tiny[Function: AnyFunction](function: Function) -> Function:
    """For hot code that does less work than it takes to pass a mission to it."""
    return _compile(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True)


def inlined[Function: AnyFunction](function: Function) -> Function:
    """For what Numba cannot return from a function: a tuple of records."""
    return _compile(function, inline="always")


def entry_point[Function: AnyFunction](function: Function) -> Function:
    """Compiled code that Python calls, with a batch of missions among its arguments."""
    return _compile(function, cache=True, nogil=True, no_cfunc_wrapper=True)


@tiny
def index_of(stored: Any) -> int:
    """In compiled code `int` leaves 32 bits as they are, and each width compiles a callee anew."""
    return stored + 0  # type: ignore[no-any-return]


def record_type(floats: str = "", wholes: str = "", flags: str = "") -> np.dtype[Any]:
    kinds = ((floats, np.float64), (wholes, np.int32), (flags, np.bool_))
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


class Ending(IntEnum):
    RUNNING = 0
    COMPLETED = 1
    STRANDED = 2
    STUCK = 3


# Numba renews a cached function when its own file or its argument types change, but not when
# code that it calls does. So the type of the rules is named after all the world's code.
_SOURCES = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py")))
# Lengths and energies are in tiles here. `swath` is the tool's width, and 1 on a built-in terrain.
# A route runs straight for at most `sight` before it goes from centre to centre.
RULES = record_type(
    floats="""relief hill_size wall_share battery climb_cost least_cost stride decision_distance
    cover_radius sensing_range charging_range patience completion_bonus stranding_penalty
    revisit_penalty energy_penalty goal view_range view_gain swath sight""",
    wholes="width height",
    flags=f"""on_map hidden seeing_covers chargers_known chargers_reusable
    code_{xxh3_64_hexdigest(_SOURCES)}""",
)

ROBOT = record_type(
    # `progress` sums the straight lines from each decision to the next. `worth_left` includes
    # that of the `fringe`. The last four are sums over the uncovered tiles.
    floats="""x y z aim_x aim_y capacity battery distance energy payoff progress worth worth_left
    fringe sum_x sum_y sum_squares steepness""",
    # `border` counts the sides of uncovered tiles that no other uncovered tile shares.
    wholes="""reachable uncovered unswept unsensed border loners decisions charges revisits
    ending""",
    flags="has_walls",
)
# On a map, the tool sweeps ground that the robot's centre cannot reach. So each tile's ground has
# an owner to sweep it from, and a tile is uncovered while it owns any that is unswept.
TILE = np.dtype(
    [
        ("z", np.float32),
        ("steepness", np.float32),  # what a unit of driving from here loses on descents
        ("worth", np.float32),  # of each bit of `unswept`
        ("owner", np.int32),
        ("unswept", np.uint16),  # a bit for each of the points that stand for its ground
        ("owed", np.uint16),  # tiles that it owns and that are unswept
        ("fringe", np.uint8),  # points that count, but that only an ideal robot could sweep
        ("wall", np.bool_),  # to the robot's centre
        ("solid", np.bool_),  # to the tool and the eye as well
        ("seen", np.bool_),
        ("reachable", np.bool_),
        ("uncovered", np.bool_),
        ("unsensed", np.bool_),  # no charger here could have been read yet
        ("entered", np.bool_),
        ("open_sides", np.uint8),  # neighbours of an uncovered tile that are uncovered
        ("moves", np.uint8),  # a bit for each of the eight moves that no wall blocks
    ],
    align=True,
)
BELIEF = record_type(
    # x and y fuse all readings. When its detours were mapped, the charger was thought to be at
    # `mapped_x` and `mapped_y`, and `mapped_tiles` were known to be reachable.
    floats="x y weight misfit first_x first_y last_x last_y mapped_x mapped_y",
    wholes="readings visits mapped_tiles",
    flags="used",
)
# `detour` is the energy that walls and steep descents add to a trip, and `via` its next tile.
WAY = np.dtype([("detour", np.float32), ("via", np.int32)])
SEARCH = record_type(floats="x y goal_x goal_y", wholes="stamp waiting", flags="has_goal")
NODE = record_type(
    floats="x y distance rank", wholes="stamp via place heap", flags="in_sight queued"
)


class Mission(NamedTuple):
    """All that an agent may know.

    With a leading axis on all but the nodes, the same fields make a batch. Its missions share one
    set of rules, and one search.
    """

    rules: Record
    robot: Record
    tiles: Records
    beliefs: Records
    ways: Records
    """From each tile to each charger."""
    search: Record
    nodes: Records


@inlined
def mission_at(batch: Mission, row: int) -> Mission:
    return Mission(
        batch.rules[0],
        batch.robot[row],
        batch.tiles[row],
        batch.beliefs[row],
        batch.ways[row],
        batch.search[0],
        batch.nodes,
    )


def empty_batch(rules: Records, count: int, chargers: int) -> Mission:
    tiles = int(rules["width"][0]) * int(rules["height"][0])
    return Mission(
        rules,
        np.zeros(count, ROBOT),
        np.zeros((count, tiles), TILE),
        np.zeros((count, chargers), BELIEF),
        np.zeros((count, chargers, tiles), WAY),
        np.zeros(1, SEARCH),
        np.zeros(tiles, NODE),
    )
