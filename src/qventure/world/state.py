"""The arrays that hold a batch of missions, and what of them an agent may see."""

from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from qventure.world.scenario import Scenario

Record = Any
Records = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

NOWHERE = -1


def _compiler(**options: Any) -> Callable[[Function], Function]:
    # None of this code allocates, and counting references would take most of its time.
    options |= {"_nrt": False, "error_model": "numpy"}
    return cast(Callable[[Function], Function], njit(**options))


def compiled(function: Function) -> Function:
    """Code that only compiled code calls."""
    return _compiler(no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)


def inlined(function: Function) -> Function:
    """For what Numba cannot return from a function: a tuple of records."""
    return _compiler(inline="always")(function)


def entry_point(function: Function) -> Function:
    """Compiled code that Python calls, with a batch of missions among its arguments."""
    return _compiler(cache=True, nogil=True, no_cfunc_wrapper=True)(function)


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
RULES = record_type(
    floats="""relief hill_size wall_share battery climb_cost least_cost stride decision_distance
    cover_radius sensing_range charging_range patience completion_bonus stranding_penalty
    revisit_penalty""",
    wholes="width height",
    flags=f"code_{xxh3_64_hexdigest(_SOURCES)}",
)

ROBOT = record_type(
    # `progress` sums the straight lines from each decision to the next. The last four are sums
    # over the uncovered tiles.
    floats="""x y z capacity battery distance energy payoff progress
    sum_x sum_y sum_squares steepness""",
    # `border` counts the sides of uncovered tiles that no other uncovered tile shares.
    wholes="reachable uncovered unsensed border loners decisions charges revisits ending",
    flags="has_walls",
)
TILE = np.dtype(
    [
        ("z", np.float32),
        ("wall", np.bool_),
        ("reachable", np.bool_),
        ("uncovered", np.bool_),
        ("unsensed", np.bool_),  # no charger here could have been read yet
        ("entered", np.bool_),
        ("open_sides", np.uint8),  # neighbours that are uncovered
        ("moves", np.uint8),  # a bit for each of the eight moves that no wall blocks
    ],
    align=True,
)
BELIEF = record_type(
    # x and y fuse all readings. `mapped` is where the charger was thought to be for its detours.
    floats="x y weight misfit first_x first_y last_x last_y mapped_x mapped_y",
    wholes="readings",
    flags="used",
)
SEARCH = record_type(floats="x y goal_x goal_y", wholes="stamp waiting", flags="has_goal")
NODE = record_type(floats="distance rank", wholes="stamp via place heap", flags="in_sight")


class Mission(NamedTuple):
    """All that an agent may know. The same fields, with a leading axis, make a batch."""

    rules: Record
    robot: Record
    tiles: Records
    beliefs: Records
    detours: NDArray[np.float32]
    """For each charger and tile, the energy that walls and steep descents add to the trip."""
    search: Record
    nodes: Records


@inlined
def mission_at(batch: Mission, row: int) -> Mission:
    return Mission(
        batch.rules[0],
        batch.robot[row],
        batch.tiles[row],
        batch.beliefs[row],
        batch.detours[row],
        batch.search[row],
        batch.nodes[row],
    )


def empty_batch(scenario: Scenario, count: int) -> Mission:
    rules = np.zeros(1, RULES)
    for name in set(RULES.names or ()) & set(Scenario.model_fields):
        rules[name] = getattr(scenario, name)
    return Mission(
        rules,
        np.zeros(count, ROBOT),
        np.zeros((count, scenario.tiles), TILE),
        np.zeros((count, scenario.chargers), BELIEF),
        np.zeros((count, scenario.chargers, scenario.tiles), np.float32),
        np.zeros(count, SEARCH),
        np.zeros((count, scenario.tiles), NODE),
    )
