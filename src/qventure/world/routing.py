"""Visits tiles in order of their distance by route from a point, with ties to the lowest index.

A route runs straight for as long as its tiles are in sight of the point, and then from centre to
centre, never cutting a wall's corner. A node's `via` leads back to the point's own tile.
"""

import math

from qventure.world.ground import SIDES, centre, in_sight, length, neighbour, tile_at
from qventure.world.state import NOWHERE, Mission, Records, compiled

_VISITED = -1


@compiled
def begin_search(mission: Mission, x: float, y: float, goal: int) -> None:
    """With a goal other than NOWHERE, the order is that of A* towards it."""
    search = mission.search
    search.stamp += 1  # which voids the nodes of earlier searches
    search.x, search.y, search.waiting, search.has_goal = x, y, 0, goal != NOWHERE
    search.goal_x, search.goal_y = centre(mission, max(goal, 0))
    _offer(mission, tile_at(mission, x, y), NOWHERE, 0.0, True)


@compiled
def next_tile(mission: Mission) -> int:
    """The nearest tile that this search has not yet visited, or NOWHERE."""
    nodes, search = mission.nodes, mission.search
    if not search.waiting:
        return NOWHERE
    tile = int(nodes[0].heap)
    search.waiting -= 1
    _sink(nodes, nodes[search.waiting].heap, search.waiting)
    node = nodes[tile]
    node.place = _VISITED
    for move in range(2 * SIDES):
        other = neighbour(mission, tile, move)
        if other == NOWHERE:
            continue
        known = nodes[other]
        if known.stamp != search.stamp or not (known.in_sight or known.place == _VISITED):
            edge = 1.0 if move < SIDES else math.sqrt(2)
            _offer(mission, other, tile, node.distance + edge, node.in_sight)
    return tile


@compiled
def next_uncovered(mission: Mission) -> int:
    tile = next_tile(mission)
    while tile != NOWHERE and not mission.tiles[tile].uncovered:
        tile = next_tile(mission)
    return tile


@compiled
def _offer(mission: Mission, tile: int, via: int, distance: float, may_be_seen: bool) -> None:
    search, node = mission.search, mission.nodes[tile]
    x, y = centre(mission, tile)
    seen = may_be_seen and in_sight(mission, search.x, search.y, x, y)
    if seen:
        distance = length(x - search.x, y - search.y)
    if node.stamp != search.stamp:
        node.stamp, node.place = search.stamp, search.waiting
        search.waiting += 1
    elif distance >= node.distance:
        return
    node.distance, node.via, node.in_sight = distance, via, seen
    node.rank = distance + (length(x - search.goal_x, y - search.goal_y) if search.has_goal else 0)
    _rise(mission.nodes, tile, node.place)


@compiled
def _comes_first(nodes: Records, tile: int, other: int) -> bool:
    rank, other_rank = nodes[tile].rank, nodes[other].rank
    return bool(rank < other_rank or (rank == other_rank and tile < other))


@compiled
def _put(nodes: Records, tile: int, place: int) -> None:
    nodes[place].heap, nodes[tile].place = tile, place


@compiled
def _rise(nodes: Records, tile: int, place: int) -> None:
    while place and _comes_first(nodes, tile, nodes[(place - 1) >> 1].heap):
        _put(nodes, nodes[(place - 1) >> 1].heap, place)
        place = (place - 1) >> 1
    _put(nodes, tile, place)


@compiled
def _sink(nodes: Records, tile: int, size: int) -> None:
    """Fill the top of the heap with this tile, and restore the order."""
    place, child = 0, 1
    while child < size:
        if child + 1 < size and _comes_first(nodes, nodes[child + 1].heap, nodes[child].heap):
            child += 1
        if not _comes_first(nodes, nodes[child].heap, tile):
            break
        _put(nodes, nodes[child].heap, place)
        place, child = child, 2 * child + 1
    _put(nodes, tile, place)
