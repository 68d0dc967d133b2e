"""Keeps the robot's map of what it has covered and sensed, and the payoff that follows."""

import math

from qventure.world.ground import SIDES, centre, energy_lost, in_sight, neighbour, span
from qventure.world.state import NOWHERE, Ending, Mission, Record, compiled


@compiled
def clear_map(mission: Mission) -> None:
    robot, tiles = mission.robot, mission.tiles
    robot.uncovered = robot.border = robot.loners = 0
    robot.sum_x = robot.sum_y = robot.sum_squares = robot.steepness = 0
    for index in range(len(tiles)):
        tile = tiles[index]
        tile.uncovered = tile.unsensed = tile.reachable
        tile.entered, tile.open_sides = False, 0
        if tile.reachable:
            for move in range(SIDES):
                tile.open_sides += tile.moves >> move & 1
            _tally(mission, index, 1)
    robot.reachable = robot.unsensed = robot.uncovered


@compiled
def cover_from(mission: Mission, x: float, y: float) -> int:
    """Cover what the robot passed on its straight way from here, and count the new tiles."""
    robot, rules, before = mission.robot, mission.rules, mission.robot.uncovered
    way_x, way_y, radius = robot.x - x, robot.y - y, rules.cover_radius
    square = way_x * way_x + way_y * way_y + 1e-30
    first, stop = span(x + way_x / 2, radius + abs(way_x) / 2, rules.width)
    for row in range(*span(y + way_y / 2, radius + abs(way_y) / 2, rules.height)):
        for column in range(first, stop):
            if not mission.tiles[row * rules.width + column].uncovered:
                continue
            to_x, to_y = column + 0.5, row + 0.5
            share = min(max(((to_x - x) * way_x + (to_y - y) * way_y) / square, 0.0), 1.0)
            near_x, near_y = x + share * way_x, y + share * way_y
            close = (to_x - near_x) ** 2 + (to_y - near_y) ** 2 <= radius * radius
            if close and in_sight(mission, near_x, near_y, to_x, to_y):
                _cover(mission, row * rules.width + column)
    return int(before - robot.uncovered)


@compiled
def mark_sensed(mission: Mission) -> None:
    robot, rules = mission.robot, mission.rules
    if not robot.unsensed:
        return
    for row in range(*span(robot.y, rules.sensing_range, rules.height)):
        half_width = math.sqrt(max(rules.sensing_range**2 - (row + 0.5 - robot.y) ** 2, 0.0))
        found = 0
        for column in range(*span(robot.x, half_width, rules.width)):
            tile = mission.tiles[row * rules.width + column]
            found += tile.unsensed
            tile.unsensed = False
        robot.unsensed -= found


@compiled
def payoff_for(rules: Record, coverage: float, ending: int, revisits: float) -> float:
    payoff = 100 * coverage - rules.revisit_penalty * revisits
    payoff += rules.completion_bonus * (ending == Ending.COMPLETED.value)
    return float(payoff - rules.stranding_penalty * (ending == Ending.STRANDED.value))


@compiled
def _cover(mission: Mission, tile: int) -> None:
    _tally(mission, tile, -1)
    mission.tiles[tile].uncovered = False
    for move in range(SIDES):
        other = neighbour(mission, tile, move)
        if other != NOWHERE:
            beside = mission.tiles[other]
            beside.open_sides -= 1
            mission.robot.border += beside.uncovered
            mission.robot.loners += beside.uncovered and not beside.open_sides


@compiled
def _tally(mission: Mission, tile: int, sign: int) -> None:
    robot, open_sides = mission.robot, mission.tiles[tile].open_sides
    x, y = centre(mission, tile)
    robot.uncovered += sign
    robot.sum_x += sign * x
    robot.sum_y += sign * y
    robot.sum_squares += sign * (x * x + y * y)
    robot.border += sign * (SIDES - open_sides)
    robot.loners += sign * (open_sides == 0)
    for move in range(SIDES if mission.rules.relief else 0):
        other = neighbour(mission, tile, move)
        if other != NOWHERE:
            climb = mission.tiles[other].z - mission.tiles[tile].z
            robot.steepness += sign * energy_lost(mission, 1.0, climb) / SIDES
