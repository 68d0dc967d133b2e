"""What the robot makes of its readings of the chargers."""

import math

from qventure.world.ground import centre, height_at, length, tile_at
from qventure.world.routing import measure_from, nearest_reachable
from qventure.world.state import Mission, Record, compiled, tiny

# The robot is not told the noise. It starts from this guess, which counts as one reading.
_GUESSED_NOISE = 0.3
# Keeps one reading from outweighing all others when the robot seems to stand on the charger.
_NEAREST = 0.5
# Ways are mapped anew when a belief has moved by a swath and by this many standard errors, or when
# the known ground has grown by this factor.
_REMAP_ERRORS, _REMAP_GROWTH = 3.0, 1.25
_STAIRCASE = 1.04  # a route from centre to centre is up to 8% longer than the robot's


@tiny
def is_known(belief: Record) -> bool:
    """Whether a charger has been read, and can still be used."""
    return bool(belief.readings > 0 and not belief.used)


@compiled
def take_reading(mission: Mission, belief: Record, x: float, y: float) -> None:
    """Fuse readings by their precision, taking their error to grow with the distance."""
    robot, rules = mission.robot, mission.rules
    belief.last_x, belief.last_y = x, y
    if belief.readings:
        distance = length(belief.x - robot.x, belief.y - robot.y)
        # A belief that is still vague says little of how near the charger is.
        square = distance**2 + 2 * spread_of(mission, belief) ** 2
        square = min(square, rules.sensing_range**2)
    else:
        belief.x, belief.y, belief.first_x, belief.first_y = x, y, x, y
        belief.weight, belief.misfit, belief.mapped_x = 0.0, 0.0, math.inf
        square = rules.sensing_range**2
    weight = 1 / max(square, (_NEAREST * rules.swath) ** 2)
    share = weight / (belief.weight + weight)
    belief.misfit += belief.weight * share * ((x - belief.x) ** 2 + (y - belief.y) ** 2)
    belief.x += share * (x - belief.x)
    belief.y += share * (y - belief.y)
    belief.weight += weight
    belief.readings += 1
    if rules.chargers_known:
        belief.weight = math.inf


@compiled
def spread_of(mission: Mission, belief: Record) -> float:
    """A belief's standard error on each axis, from the scatter of all chargers' readings."""
    misfit, repeats = 2 * _GUESSED_NOISE**2, 1
    for each in mission.beliefs:
        if each.readings:
            misfit, repeats = misfit + each.misfit, repeats + each.readings - 1
    return math.sqrt(misfit / (2 * repeats) / belief.weight)


@tiny
def believed_place(mission: Mission, belief: Record) -> tuple[float, float]:
    right, top = mission.rules.width - 1e-6, mission.rules.height - 1e-6
    return min(max(belief.x, 0.0), right), min(max(belief.y, 0.0), top)


@tiny
def driving_rate(mission: Mission) -> float:
    """The distance that the robot has had to drive for each unit that it has advanced."""
    robot, swath = mission.robot, mission.rules.swath
    return float((robot.distance + 1.1 * swath) / (robot.progress + swath))


@tiny
def wobble_of(mission: Mission) -> float:
    """The standard deviation of a drive's length, for each root of a unit of it."""
    return math.sqrt(max(driving_rate(mission) - 1, 0.0) * 4 * mission.rules.stride)


@compiled
def trip_energy(mission: Mission, charger: int, x: float, y: float, z: float) -> float:
    """The expected energy from a place to a charger whose detours are mapped."""
    to_x, to_y = believed_place(mission, mission.beliefs[charger])
    distance = max(length(to_x - x, to_y - y) - mission.rules.charging_range, 0.0)
    level = distance + mission.ways[charger, tile_at(mission, x, y)].detour
    climb = mission.rules.climb_cost * (height_at(mission, to_x, to_y) - z)
    return float(max(level * driving_rate(mission) + climb, mission.rules.least_cost * distance))


@compiled
def map_detours(mission: Mission) -> None:
    """Renew the detours of each known charger whose believed place has moved."""
    if not (mission.robot.has_walls or mission.rules.relief):
        return
    for charger in range(len(mission.beliefs)):
        belief = mission.beliefs[charger]
        if not is_known(belief):
            continue
        moved = length(belief.x - belief.mapped_x, belief.y - belief.mapped_y)
        stale = moved > mission.rules.swath and moved > _REMAP_ERRORS * spread_of(mission, belief)
        if stale or mission.robot.reachable > _REMAP_GROWTH * belief.mapped_tiles:
            belief.mapped_tiles = mission.robot.reachable
            belief.mapped_x, belief.mapped_y = belief.x, belief.y
            _map_detours_to(mission, charger)


@compiled
def _map_detours_to(mission: Mission, charger: int) -> None:
    x, y = believed_place(mission, mission.beliefs[charger])
    if not mission.tiles[tile_at(mission, x, y)].reachable:
        x, y = centre(mission, nearest_reachable(mission, x, y))
    ways, tiles, nodes = mission.ways[charger], mission.tiles, mission.nodes
    measure_from(mission, tile_at(mission, x, y))
    x, y = centre(mission, tile_at(mission, x, y))
    for tile in range(len(tiles)):
        if tiles[tile].reachable:
            node, (from_x, from_y) = nodes[tile], centre(mission, tile)
            bend = max(node.distance / _STAIRCASE - length(from_x - x, from_y - y), 0.0)
            ways[tile].detour, ways[tile].via = bend + node.rank, node.via
