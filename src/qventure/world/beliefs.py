"""What the robot makes of its readings of the chargers."""

import math

from qventure.world.ground import centre, energy_lost, height_at, length, tile_at
from qventure.world.routing import begin_search, next_tile
from qventure.world.state import NOWHERE, Mission, Record, compiled

# The robot is not told the noise. It starts from this guess, which counts as one reading.
_GUESSED_NOISE = 0.3
# Keeps one reading from outweighing all others when the robot seems to stand on the charger.
_NEAREST = 0.5
_REMAP_AFTER = 1.0


@compiled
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
    weight = 1 / max(square, _NEAREST**2)
    share = weight / (belief.weight + weight)
    belief.misfit += belief.weight * share * ((x - belief.x) ** 2 + (y - belief.y) ** 2)
    belief.x += share * (x - belief.x)
    belief.y += share * (y - belief.y)
    belief.weight += weight
    belief.readings += 1


@compiled
def spread_of(mission: Mission, belief: Record) -> float:
    """A belief's standard error on each axis, from the scatter of all chargers' readings."""
    misfit, repeats = 2 * _GUESSED_NOISE**2, 1
    for each in mission.beliefs:
        if each.readings:
            misfit, repeats = misfit + each.misfit, repeats + each.readings - 1
    return math.sqrt(misfit / (2 * repeats) / belief.weight)


@compiled
def believed_place(mission: Mission, belief: Record) -> tuple[float, float]:
    right, top = mission.rules.width - 1e-6, mission.rules.height - 1e-6
    return min(max(belief.x, 0.0), right), min(max(belief.y, 0.0), top)


@compiled
def driving_rate(mission: Mission) -> float:
    """The distance that the robot has had to drive for each unit that it has advanced."""
    return float((mission.robot.distance + 1.1) / (mission.robot.progress + 1))


@compiled
def trip_energy(mission: Mission, charger: int, x: float, y: float, z: float) -> float:
    """The expected energy from a place to a charger whose detours are mapped."""
    to_x, to_y = believed_place(mission, mission.beliefs[charger])
    distance = max(length(to_x - x, to_y - y) - mission.rules.charging_range, 0.0)
    level = distance + mission.detours[charger, tile_at(mission, x, y)]
    climb = mission.rules.climb_cost * (height_at(mission, to_x, to_y) - z)
    return float(max(level * driving_rate(mission) + climb, mission.rules.least_cost * distance))


@compiled
def map_detours(mission: Mission) -> None:
    """Renew the detours of each known charger whose believed place has moved."""
    if not (mission.robot.has_walls or mission.rules.relief):
        return
    for charger in range(len(mission.beliefs)):
        belief = mission.beliefs[charger]
        moved = length(belief.x - belief.mapped_x, belief.y - belief.mapped_y)
        if is_known(belief) and moved > _REMAP_AFTER:
            belief.mapped_x, belief.mapped_y = belief.x, belief.y
            _map_detours_to(mission, charger)


@compiled
def _map_detours_to(mission: Mission, charger: int) -> None:
    x, y = believed_place(mission, mission.beliefs[charger])
    if not mission.tiles[tile_at(mission, x, y)].reachable:
        x, y = centre(mission, _nearest_reachable(mission, x, y))
    detours, tiles, nodes = mission.detours[charger], mission.tiles, mission.nodes
    begin_search(mission, x, y, NOWHERE)
    detours[next_tile(mission)] = 0
    for _ in range(mission.robot.reachable - 1):
        tile = next_tile(mission)
        via = nodes[tile].via
        (from_x, from_y), (to_x, to_y) = centre(mission, tile), centre(mission, via)
        straight = length(from_x - x, from_y - y) - length(to_x - x, to_y - y)
        bend = nodes[tile].distance - nodes[via].distance - straight
        edge = length(to_x - from_x, to_y - from_y)
        lost = energy_lost(mission, edge, tiles[via].z - tiles[tile].z)
        detours[tile] = detours[via] + bend + lost


@compiled
def _nearest_reachable(mission: Mission, x: float, y: float) -> int:
    nearest, least = NOWHERE, math.inf
    for tile in range(len(mission.tiles)):
        tile_x, tile_y = centre(mission, tile)
        if mission.tiles[tile].reachable and length(tile_x - x, tile_y - y) < least:
            nearest, least = tile, length(tile_x - x, tile_y - y)
    return nearest
