"""How the simulator drives the robot: the route to a place, and each noisy stride along it."""

import math

from qventure.world.beliefs import is_known
from qventure.world.coverage import cover_from
from qventure.world.dice import two_normals
from qventure.world.ground import centre, energy_for, height_at, in_sight, is_free, length, tile_at
from qventure.world.routing import route_length
from qventure.world.sight import look_past_covered, look_round
from qventure.world.state import NOWHERE, Mission, compiled, tiny
from qventure.world.truth import Truth

_ALL_MOVES = 255


@tiny
def read(mission: Mission, truth: Truth, x: float, y: float) -> tuple[float, float]:
    deviation = truth.setup.noise * length(x - mission.robot.x, y - mission.robot.y)
    error_x, error_y = two_normals(truth.dice)
    return x + deviation * error_x, y + deviation * error_y


@tiny
def may_hold_course(mission: Mission, x: float, y: float) -> bool:
    """Checking a long line of sight at every stride is slow, and in the open it is needless."""
    robot = mission.robot
    in_the_open = mission.tiles[tile_at(mission, robot.x, robot.y)].moves == _ALL_MOVES
    return bool(in_the_open and length(x - robot.x, y - robot.y) > mission.rules.sight)


@tiny
def next_waypoint(mission: Mission, truth: Truth, x: float, y: float) -> tuple[float, float]:
    """The place (x, y) if it is in sight, or else the farthest such tile on the way to it."""
    if in_sight(mission, mission.robot.x, mission.robot.y, x, y):
        truth.drive.waypoints = 0
        return x, y
    return centre(mission, _follow_route(mission, truth, tile_at(mission, x, y)))


@compiled
def _follow_route(mission: Mission, truth: Truth, goal: int) -> int:
    drive, route = truth.drive, truth.route
    if goal != drive.goal:
        drive.goal, drive.waypoints = goal, 0
    if not drive.waypoints and not _recall_route(mission, truth):
        _extend_route(mission, truth, goal)
    elif not _sees_tile(mission, route[drive.waypoints - 1]):
        # A stride has strayed behind a corner. The way back to the route is quick to find.
        drive.waypoints -= 1
        _extend_route(mission, truth, route[drive.waypoints])
    while drive.waypoints > 1 and _sees_tile(mission, route[drive.waypoints - 2]):
        drive.waypoints -= 1
    return int(route[drive.waypoints - 1])


@compiled
def _extend_route(mission: Mission, truth: Truth, tile: int) -> None:
    """Add the way from the robot to a tile. A route never grows longer than the terrain."""
    drive = truth.drive
    route_length(mission, mission.robot.x, mission.robot.y, tile)
    while tile != NOWHERE:
        if drive.waypoints == len(truth.route):
            drive.waypoints, drive.goal = 0, NOWHERE
        truth.route[drive.waypoints], tile = tile, mission.nodes[tile].via
        drive.waypoints += 1


@compiled
def _recall_route(mission: Mission, truth: Truth) -> bool:
    """Take a trip to or from a known charger from its mapped ways, which saves a long search."""
    robot, rules, drive, route = mission.robot, mission.rules, truth.drive, truth.route
    for charger in range(len(mission.beliefs) if rules.chargers_known and not rules.hidden else 0):
        belief = mission.beliefs[charger]
        homeward = tile_at(mission, belief.x, belief.y) == drive.goal
        outward = length(belief.x - robot.x, belief.y - robot.y) <= rules.charging_range
        if is_known(belief) and belief.mapped_x < math.inf and (homeward or outward):
            tile = tile_at(mission, robot.x, robot.y) if homeward else drive.goal
            while tile != NOWHERE:
                route[drive.waypoints], tile = tile, mission.ways[charger, tile].via
                drive.waypoints += 1
            for place in range(drive.waypoints // 2 if homeward else 0):
                other = drive.waypoints - 1 - place
                route[place], route[other] = route[other], route[place]
            return True
    return False


@tiny
def _sees_tile(mission: Mission, tile: int) -> bool:
    x, y = centre(mission, tile)
    return in_sight(mission, mission.robot.x, mission.robot.y, x, y)


@tiny
def stride_towards(mission: Mission, truth: Truth, x: float, y: float, most: float) -> None:
    robot, drive, from_x, from_y = mission.robot, truth.drive, mission.robot.x, mission.robot.y
    distance = min(mission.rules.stride, most, length(x - from_x, y - from_y))
    x, y = read(mission, truth, x, y)
    scale = distance / max(length(x - from_x, y - from_y), 1e-300)
    x, y = _slide(mission, (x - from_x) * scale, (y - from_y) * scale)
    if mission.rules.hidden:
        look_round(mission, truth.tiles, x, y, mission.rules.cover_radius + 1)
    z = height_at(mission, x, y)
    energy = energy_for(mission, distance, z - robot.z)
    if energy > robot.battery:
        share, energy = robot.battery / energy, robot.battery
        x, y = from_x + share * (x - from_x), from_y + share * (y - from_y)
        distance, z = distance * share, height_at(mission, x, y)

    robot.x, robot.y, robot.z = x, y, z
    robot.battery -= energy
    robot.energy += energy
    robot.distance += distance
    if tile_at(mission, x, y) != tile_at(mission, from_x, from_y):
        tile = mission.tiles[tile_at(mission, x, y)]
        robot.revisits += tile.entered
        tile.entered = True
    cover(mission, truth, from_x, from_y)
    if drive.strides < len(truth.trail):
        stride = truth.trail[drive.strides]
        stride.x, stride.y, stride.distance, stride.battery = x, y, robot.distance, robot.battery
        drive.strides += 1


@tiny
def cover(mission: Mission, truth: Truth, from_x: float, from_y: float) -> None:
    robot, rules, drive = mission.robot, mission.rules, truth.drive
    if cover_from(mission, from_x, from_y):
        drive.energy_at_last_tile, drive.distance_at_last_tile = robot.energy, robot.distance
        if rules.hidden:
            look_past_covered(mission, truth.tiles, rules.cover_radius + rules.stride + 1)


@tiny
def _slide(mission: Mission, step_x: float, step_y: float) -> tuple[float, float]:
    """Where a step ends. Against a wall or the edge, only its part along that is made."""
    x, y = mission.robot.x, mission.robot.y
    sideways, lengthways = (x + step_x, y), (x, y + step_y)
    larger, smaller = (
        (sideways, lengthways) if abs(step_x) > abs(step_y) else (lengthways, sideways)
    )
    for to_x, to_y in ((x + step_x, y + step_y), larger, smaller):
        if is_free(mission, to_x, to_y) and in_sight(mission, x, y, to_x, to_y):
            return to_x, to_y
    return x, y
