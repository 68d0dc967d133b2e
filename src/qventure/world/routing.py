"""Visits tiles in order of their distance by route from a point, with ties to the lowest index.

A route runs straight for as long as its tiles are near and in sight of the point, and then from
centre to centre, never cutting a wall's corner. A node's `via` leads back to the point's own tile.
"""

import math

from qventure.world.ground import (
    SIDES,
    centre,
    energy_lost,
    in_sight,
    length,
    neighbour,
    span,
    tile_at,
)
from qventure.world.state import NOWHERE, Mission, Records, compiled, tiny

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
def add_source(mission: Mission, tile: int) -> None:
    """From now on, distances are to the nearest of the first point and this tile."""
    node = mission.nodes[tile]
    if node.stamp != mission.search.stamp:
        _offer(mission, tile, NOWHERE, 0.0, False)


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
            _offer(mission, other, tile, node.distance + _edge(move), node.in_sight)
    return tile


@tiny
def is_visited(mission: Mission, tile: int) -> bool:
    node = mission.nodes[tile]
    return bool(node.stamp == mission.search.stamp and node.place == _VISITED)


@compiled
def route_length(mission: Mission, x: float, y: float, tile: int) -> float:
    """Search until a tile is found, which must be reachable."""
    begin_search(mission, x, y, tile)
    while next_tile(mission) != tile:
        pass
    return float(mission.nodes[tile].distance)


@compiled
def next_uncovered(mission: Mission) -> int:
    tile = next_tile(mission)
    while tile != NOWHERE and not mission.tiles[tile].uncovered:
        tile = next_tile(mission)
    return tile


@compiled
def measure_from(mission: Mission, source: int) -> None:
    """Give every tile its `distance` and `via` from centre to centre, and as its `rank` the energy
    that descents lose on the way back. With no order to keep, this is far faster than a search.
    """
    nodes, tiles, size = mission.nodes, mission.tiles, len(mission.nodes)
    for node in nodes:
        node.distance, node.queued = math.inf, False
    nodes[source].distance, nodes[source].rank, nodes[source].via = 0.0, 0.0, NOWHERE
    nodes[0].heap, head, waiting = source, 0, 1
    while waiting:
        tile = nodes[head].heap
        node, head, waiting = nodes[tile], (head + 1) * (head + 1 < size), waiting - 1
        node.queued, distance = False, node.distance
        if node.via != NOWHERE:
            via = nodes[node.via]
            lost = energy_lost(mission, distance - via.distance, tiles[node.via].z - tiles[tile].z)
            node.rank = via.rank + lost
        for move in range(2 * SIDES):
            other, further = neighbour(mission, tile, move), distance + _edge(move)
            if other != NOWHERE and further < nodes[other].distance - 1e-9:
                nodes[other].distance, nodes[other].via = further, tile
                if not nodes[other].queued:
                    nodes[other].queued, tail, waiting = True, head + waiting, waiting + 1
                    nodes[tail - size * (tail >= size)].heap = other


@tiny
def _edge(move: int) -> float:
    return 1.0 if move < SIDES else math.sqrt(2)


@compiled
def nearest_reachable(mission: Mission, x: float, y: float) -> int:
    """In a straight line from a point on the terrain, through walls too."""
    rules, nearest, least, radius = mission.rules, NOWHERE, math.inf, 1.0
    while least > radius / 2:
        for row in range(*span(y, radius, rules.height)):
            for column in range(*span(x, radius, rules.width)):
                distance = length(column + 0.5 - x, row + 0.5 - y)
                if mission.tiles[row * rules.width + column].reachable and distance < least:
                    nearest, least = row * rules.width + column, distance
        radius *= 2
    return nearest


@tiny
def _offer(mission: Mission, tile: int, via: int, distance: float, may_be_seen: bool) -> None:
    search, node = mission.search, mission.nodes[tile]
    x, y = centre(mission, tile)
    straight = length(x - search.x, y - search.y) if may_be_seen else math.inf
    seen = straight <= mission.rules.sight and in_sight(mission, search.x, search.y, x, y)
    if seen:
        distance = straight
    if node.stamp != search.stamp:
        node.stamp, node.place, node.x, node.y = search.stamp, search.waiting, x, y
        search.waiting += 1
    elif distance >= node.distance:
        return
    node.distance, node.via, node.in_sight = distance, via, seen
    node.rank = distance + (length(x - search.goal_x, y - search.goal_y) if search.has_goal else 0)
    _rise(mission.nodes, tile, node.place)


@tiny
def _comes_first(nodes: Records, tile: int, other: int) -> bool:
    rank, other_rank = nodes[tile].rank, nodes[other].rank
    return bool(rank < other_rank or (rank == other_rank and tile < other))


@tiny
def _put(nodes: Records, tile: int, place: int) -> None:
    nodes[place].heap, nodes[tile].place = tile, place


@tiny
def _rise(nodes: Records, tile: int, place: int) -> None:
    while place and _comes_first(nodes, tile, nodes[(place - 1) >> 1].heap):
        _put(nodes, nodes[(place - 1) >> 1].heap, place)
        place = (place - 1) >> 1
    _put(nodes, tile, place)


@tiny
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
