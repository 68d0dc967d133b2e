"""Puts many waypoints in a short order, knowing only the costs between neighbours.

The order begins at waypoint 0, goes to the nearest one left each time, and is then annealed.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qventure.world.dice import DICE, below, uniform
from qventure.world.state import Records, allocating, compiled, entry_point, index_of, tiny

_HOTTEST, _COLDEST = 0.25, 0.03  # in lane widths
_LONGEST_SHIFT = 8
_LONGEST_TURNAROUND = 5000  # waypoints, which keeps the time linear in their number


class Graph(NamedTuple):
    """No cost is less than the straight line."""

    places: NDArray[np.float64]
    neighbours: NDArray[np.int32]
    """Each row ends in -1 if it is not full."""
    costs: NDArray[np.float32]


class _Search(NamedTuple):
    costs: NDArray[np.float64]
    stamps: NDArray[np.int64]
    """Of the search that set each cost. The last entry counts the searches."""


class _Order(NamedTuple):
    points: NDArray[np.int64]
    legs: NDArray[np.float64]
    """The cost of going on from each place in the order."""
    places: NDArray[np.int64]
    """Of each waypoint in the order."""


def short_order(graph: Graph, width: float, rounds: int) -> NDArray[np.int64]:
    """`width` is the usual cost between neighbours. Each round tries a move at each waypoint."""
    count = len(graph.places)
    search = _Search(np.zeros(count), np.zeros(count + 1, np.int64))
    order = _Order(np.zeros(count, np.int64), np.zeros(count), np.full(count, -1))
    _take_nearest_first(graph, search, order)
    if count > 3:
        temperatures = width * np.geomspace(_HOTTEST, _COLDEST, rounds)
        _anneal(graph, search, order, temperatures, np.zeros(1, DICE))
    return order.points


@tiny
def _straight(graph: Graph, a: int, b: int) -> float:
    """To -1, which stands for the order's free end, nothing."""
    if b < 0:
        return 0.0
    across, along = graph.places[a, 0] - graph.places[b, 0], graph.places[a, 1] - graph.places[b, 1]
    return math.sqrt(across * across + along * along)


@allocating
def _search(
    graph: Graph, search: _Search, order: _Order, start: int, goal: int, most: float
) -> tuple[int, float]:
    """A* to a goal, or with -1 to the nearest waypoint not yet in the order."""
    search.stamps[-1] += 1
    stamp, waiting = search.stamps[-1], [(0.0, 0.0, start)]
    search.costs[start], search.stamps[start] = 0.0, stamp
    while waiting:
        _, cost, point = heapq.heappop(waiting)
        if point == goal or (goal < 0 and order.places[point] < 0):
            return point, cost
        for slot in range(graph.neighbours.shape[1] if cost == search.costs[point] else 0):
            other, total = index_of(graph.neighbours[point, slot]), cost + graph.costs[point, slot]
            if other < 0:
                break
            if search.stamps[other] != stamp or total < search.costs[other]:
                rank = total + _straight(graph, other, goal)
                if rank < most:
                    search.costs[other], search.stamps[other] = total, stamp
                    heapq.heappush(waiting, (rank, total, other))
    return -1, math.inf


@compiled
def _cost(graph: Graph, search: _Search, order: _Order, a: int, b: int, most: float) -> float:
    """Infinite if it would be `most` or more."""
    if _straight(graph, a, b) >= most:
        return math.inf
    if b < 0:
        return 0.0
    for slot in range(graph.neighbours.shape[1]):
        if graph.neighbours[a, slot] == b:
            return float(graph.costs[a, slot]) if graph.costs[a, slot] < most else math.inf
    return float(_search(graph, search, order, a, b, most)[1])


@entry_point
def _take_nearest_first(graph: Graph, search: _Search, order: _Order) -> None:
    order.places[0] = 0
    for place in range(1, len(order.points)):
        here = order.points[place - 1]
        point, cost = _search(graph, search, order, here, -1, math.inf)
        if point < 0:  # full rows of neighbours have cut the graph in two
            point = int(order.places.argmin())
            cost = _straight(graph, here, point)
        order.points[place], order.places[point], order.legs[place - 1] = point, place, cost


@entry_point
def _anneal(
    graph: Graph,
    search: _Search,
    order: _Order,
    temperatures: NDArray[np.float64],
    dices: Records,
) -> None:
    last, dice = len(order.points) - 1, dices[0]
    for temperature in temperatures:
        for place in range(last + 1):
            point, side = order.points[place], below(dice, 2)
            neighbour = graph.neighbours[point, below(dice, _degree(graph, point))]
            # The order is cut after each of these places.
            cut, other = place - side, order.places[neighbour] - side
            shift = below(dice, 2 * _LONGEST_SHIFT + 1) - _LONGEST_SHIFT
            third = last if not below(dice, 16) else cut + shift * below(dice, 2)
            first, end = min(cut, other, third), max(cut, other, third)
            if first >= 0 and end <= last and 1 < end - first <= _LONGEST_TURNAROUND:
                allowance = -temperature * math.log(1 - uniform(dice))
                _try_move(
                    graph, search, order, first, cut + other + third - first - end, end, allowance
                )


@tiny
def _degree(graph: Graph, point: int) -> int:
    count = 1
    while count < graph.neighbours.shape[1] and graph.neighbours[point, count] >= 0:
        count += 1
    return count


@compiled
def _try_move(
    graph: Graph,
    search: _Search,
    order: _Order,
    first: int,
    middle: int,
    end: int,
    allowance: float,
) -> None:
    """Between two cuts a stretch turns round. Between three, two change places and one may turn."""
    points, legs = order.points, order.legs
    a, b, c = points[first], points[first + 1], points[end]
    d = points[end + 1] if end + 1 < len(points) else -1
    budget, swaps = legs[first] + legs[end] + allowance, first < middle < end
    flip_early = flip_late = True
    joins = (a, c), (b, -1), (b, d)
    if swaps:
        early_end, late_start = points[middle], points[middle + 1]
        budget += legs[middle]
        plain = (a, late_start), (c, b), (early_end, d)
        early = (a, late_start), (c, early_end), (b, d)
        late = (a, c), (late_start, b), (early_end, d)
        least = _at_least(graph, plain), _at_least(graph, early), _at_least(graph, late)
        flip_early = least[1] < min(least[0], least[2])
        flip_late = not flip_early and least[2] < least[0]
        joins = early if flip_early else late if flip_late else plain
    budget -= _at_least(graph, joins)
    costs = (0.0, 0.0, 0.0)
    for start, stop in joins:
        budget += _straight(graph, start, stop)
        costs = costs[1], costs[2], _cost(graph, search, order, start, stop, budget)
        budget -= costs[2]
        if budget <= 0:
            return
    _turn_round(order, first + 1, end)
    if swaps:
        middle = first + end - middle
        if not flip_late:
            _turn_round(order, first + 1, middle)
        if not flip_early:
            _turn_round(order, middle + 1, end)
        legs[middle] = costs[1]
    legs[first], legs[end] = costs[0], costs[2]


@tiny
def _at_least(graph: Graph, joins: tuple[tuple[int, int], ...]) -> float:
    total = 0.0
    for start, stop in joins:
        total += _straight(graph, start, stop)
    return total


@compiled
def _turn_round(order: _Order, first: int, last: int) -> None:
    points, legs = order.points, order.legs
    while first < last:
        points[first], points[last] = points[last], points[first]
        order.places[points[first]], order.places[points[last]] = first, last
        legs[first], legs[last - 1] = legs[last - 1], legs[first]
        first, last = first + 1, last - 1
