"""Tours for a tool on a map: lanes that sweep the ground, as waypoints in a short order."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from qventure.world.coverage import cover_from, worth_needed
from qventure.world.ground import (
    SIDES,
    count_bits,
    energy_lost,
    height_at,
    in_sight,
    length,
    neighbour,
    span,
    tile_at,
)
from qventure.world.planning.lattice import Lattice, find_waypoints
from qventure.world.planning.ordering import Graph, short_order
from qventure.world.planning.tour import BLOCK, Tour
from qventure.world.routing import add_source, begin_search, is_visited, next_tile, route_length
from qventure.world.state import (
    NOWHERE,
    Mission,
    Records,
    compiled,
    entry_point,
    index_of,
    mission_at,
    tiny,
)

_MOST_NEIGHBOURS = 16
_CROSSING = 0.6  # what going across the lanes adds to the cost, so that they run straight
_NEIGHBOURHOOD = 41  # lanes, over which their direction is chosen
_SHARE_OF_SLACK_DROPPED = 0.05  # turns and steering lose the rest
_AMPLE, _AMPLE_ON_THE_WAY = 2.0, 1.6  # times the worth needed, as slivers are half missed
_REHEARSALS, _MOST_REHEARSED = 3, 20_000  # waypoints. Larger maps are mostly open ground.
_EFFECTIVENESS = 0.97  # the share of a waypoint's ground that is swept in fact
_NEGLIGIBLE = 0.12  # of a waypoint's ground, when other driving has swept the rest
_MOVES, _LEAST_ROUNDS, _MOST_ROUNDS = 10_000_000, 30, 3000


def plan_sweep(
    batch: Mission, row: int, lattice: Lattice, least_worth: float, effort: float
) -> Records:
    """The blocks of a tour from where the robot is. An effort of 0 gives nearest-first."""
    found = _worthwhile(batch, row, lattice, least_worth, _AMPLE)
    blocks = _in_order(batch, row, lattice, found, effort)
    # Slivers that the lanes miss cost far less on the way than on a tour of their own.
    rehearses = effort >= 1 and len(found) < _MOST_REHEARSED
    for _ in range(_REHEARSALS * rehearses):
        copies = {name: getattr(batch, name)[row : row + 1].copy() for name in ("robot", "tiles")}
        rehearsal = batch._replace(**copies)
        _rehearse(rehearsal, blocks)
        missed = _worthwhile(rehearsal, 0, lattice, least_worth, _AMPLE_ON_THE_WAY)
        if not len(missed):
            break
        found = np.concatenate([found, missed])
        blocks = _in_order(batch, row, lattice, found, effort)
    return blocks


def _worthwhile(
    batch: Mission, row: int, lattice: Lattice, least_worth: float, ample: float
) -> Records:
    """Waypoints for `ample` times the worth that is needed. The emptiest are dropped first."""
    robot, needed = batch.robot[row], _worth_needed(batch, row)
    found = find_waypoints(batch, row, lattice, least_worth)
    if needed <= 0 or not len(found):
        return found[:0]
    spare, fills = 1 - needed / (robot["worth_left"] - robot["fringe"]), found["fill"]
    enough = min(found["worth"].sum() * (1 - _SHARE_OF_SLACK_DROPPED * spare), ample * needed)
    fullest = np.argsort(-fills, kind="stable")
    last = min(np.searchsorted(found["worth"][fullest].cumsum(), enough), len(found) - 1)
    return found.compress((fills >= fills[fullest[last]]) & (fills > 0))


@entry_point
def _rehearse(batch: Mission, blocks: Records) -> None:
    """Sweep a tour's straight legs, with no errors."""
    mission = mission_at(batch, 0)
    for block in blocks:
        x, y = mission.robot.x, mission.robot.y
        mission.robot.x, mission.robot.y = block.x, block.y
        straight = in_sight(mission, x, y, block.x, block.y)
        cover_from(mission, x if straight else block.x, y if straight else block.y)


def _in_order(batch: Mission, row: int, lattice: Lattice, found: Records, effort: float) -> Records:
    if not len(found):
        return np.zeros(0, BLOCK)
    robot = batch.robot[row]
    places = np.vstack([(robot["x"], robot["y"]), np.c_[found["x"], found["y"]]])
    shape = len(places), _MOST_NEIGHBOURS
    graph = Graph(places, np.full(shape, NOWHERE, np.int32), np.zeros(shape, np.float32))
    axes = np.vstack([(0, 0), _across_lanes(found, lattice)]) * _CROSSING * (effort > 0)
    _link(batch, row, graph, axes, np.zeros(len(batch.nodes), np.int32))
    rounds = int(effort * min(max(_MOVES / len(places), _LEAST_ROUNDS), _MOST_ROUNDS))
    order = short_order(graph, lattice.pitch, rounds)

    blocks = np.zeros(len(found), BLOCK)
    blocks["x"], blocks["y"] = places[order[1:]].T
    blocks["worth"], blocks["uncovered"] = _EFFECTIVENESS * found["worth"][order[1:] - 1], 1
    _measure_legs(batch, row, blocks)
    return blocks


@compiled
def skip_passed_waypoints(mission: Mission, tour: Tour) -> None:
    robot = mission.robot
    while tour.span.next < tour.span.end:
        block = tour.blocks[tour.span.next]
        near = length(block.x - robot.x, block.y - robot.y) <= mission.rules.stride
        reached = near and in_sight(mission, robot.x, robot.y, block.x, block.y)
        if not reached and _worth_round(mission, block.x, block.y) > _NEGLIGIBLE * block.worth:
            return
        tour.span.next += 1


@tiny
def _worth_round(mission: Mission, x: float, y: float) -> float:
    rules, worth = mission.rules, 0.0
    for row in range(*span(y, rules.cover_radius + 0.499, rules.height)):
        for column in range(*span(x, rules.cover_radius + 0.499, rules.width)):
            tile = mission.tiles[row * rules.width + column]
            worth += tile.worth * count_bits(tile.unswept)
    return worth


@entry_point
def _worth_needed(batch: Mission, row: int) -> float:
    return worth_needed(mission_at(batch, row))


def _across_lanes(found: Records, lattice: Lattice) -> NDArray[np.float64]:
    """A direction for each waypoint. Lanes run the way in which the ground near it is longer."""
    cells = found["lane"], found["step"]
    taken = np.zeros((lattice.lanes, lattice.steps), np.bool_)
    taken[cells] = True
    line, lead = np.array([[0, 0, 0], [1, 1, 1], [0, 0, 0]]), np.zeros(taken.shape, np.float32)
    for sign, structure in ((1, line), (-1, line.T)):
        runs = ndimage.label(taken, structure)[0][cells]
        lead[cells] -= sign / np.bincount(runs)[runs]  # turns for each waypoint
    along_u = ndimage.uniform_filter(lead, _NEIGHBOURHOOD)[cells] >= 0
    return np.where(along_u[:, None], (-lattice.sin, lattice.cos), (lattice.cos, lattice.sin))


@entry_point
def _link(
    batch: Mission, row: int, graph: Graph, axes: NDArray[np.float64], nearest: NDArray[np.int32]
) -> None:
    """Share the tiles out among the nearest waypoints, and join those whose shares touch."""
    mission, places, nodes = mission_at(batch, row), graph.places, batch.nodes
    begin_search(mission, places[0, 0], places[0, 1], NOWHERE)
    for point in range(1, len(places)):
        tile = tile_at(mission, places[point, 0], places[point, 1])
        if nodes[tile].stamp == mission.search.stamp:
            _join(mission, graph, axes, point, index_of(nearest[tile]), 0.0)
        else:
            add_source(mission, tile)
            nearest[tile] = point
    tile = next_tile(mission)
    while tile != NOWHERE:
        if nodes[tile].via != NOWHERE:
            nearest[tile] = nearest[nodes[tile].via]
        for move in range(2 * SIDES):
            other = neighbour(mission, tile, move)
            if other != NOWHERE and is_visited(mission, other) and nearest[other] != nearest[tile]:
                way = nodes[tile].distance + nodes[other].distance + (1 if move < SIDES else 2**0.5)
                _join(mission, graph, axes, index_of(nearest[tile]), index_of(nearest[other]), way)
        tile = next_tile(mission)


@compiled
def _join(
    mission: Mission, graph: Graph, axes: NDArray[np.float64], a: int, b: int, way: float
) -> None:
    x, y = graph.places[a, 0], graph.places[a, 1]
    to_x, to_y = graph.places[b, 0], graph.places[b, 1]
    straight = length(to_x - x, to_y - y)
    cost = straight if in_sight(mission, x, y, to_x, to_y) else max(way, straight)
    climb = height_at(mission, to_x, to_y) - height_at(mission, x, y)
    cost += energy_lost(mission, cost, -abs(climb)) / 2
    for point in (a, b):
        cost += abs((to_x - x) * axes[point, 0] + (to_y - y) * axes[point, 1]) / 2
    for point, other in ((a, b), (b, a)):
        for slot in range(_MOST_NEIGHBOURS):
            listed = graph.neighbours[point, slot]
            if listed == NOWHERE or (listed == other and cost < graph.costs[point, slot]):
                graph.neighbours[point, slot], graph.costs[point, slot] = other, cost
            if listed < 0 or listed == other:
                break


@entry_point
def _measure_legs(batch: Mission, row: int, blocks: Records) -> None:
    mission = mission_at(batch, row)
    x, y, z = mission.robot.x, mission.robot.y, mission.robot.z
    for block in blocks:
        block.z, block.way = height_at(mission, block.x, block.y), length(block.x - x, block.y - y)
        if not in_sight(mission, x, y, block.x, block.y):
            block.way = route_length(mission, x, y, tile_at(mission, block.x, block.y))
        block.way += energy_lost(mission, block.way, block.z - z)
        x, y, z = block.x, block.y, block.z
