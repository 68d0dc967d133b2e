"""Makes a mission's terrain from its seed: hills, walls, and which tiles can be reached."""

import math

from qventure.world.dice import below, two_normals, uniform
from qventure.world.ground import MOVES, SIDES, centre, is_free, neighbour, tile_at
from qventure.world.state import NOWHERE, Mission, Record, Records, compiled, tiny

_WAVES = 8
_SHORTEST_WALL, _LONGEST_WALL = 2, 5
# Random walls are drawn again if they shut the robot off from much of the ground.
_LEAST_REACHABLE_SHARE = 0.8
_MOST_DRAWS = 20


@compiled
def make_terrain(mission: Mission, dice: Record, layout: Records) -> None:
    """`layout` holds the tiles as the site fixes them. No wall is built on those `entered`."""
    for tile in range(len(layout)):
        mission.tiles[tile] = layout[tile]
    if not mission.rules.on_map:
        _raise_hills(mission, dice)
    without_random_walls = _survey(mission)
    if not mission.rules.wall_share:
        return
    for _ in range(_MOST_DRAWS):
        built = _build_walls(mission, dice, layout)
        if _survey(mission) >= _LEAST_REACHABLE_SHARE * (without_random_walls - built):
            return


@compiled
def _raise_hills(mission: Mission, dice: Record) -> None:
    """A sum of waves that run in all directions, stretched to the relief."""
    rules, tiles = mission.rules, mission.tiles
    if not rules.relief:
        return
    for wave in range(_WAVES):
        heading = math.pi * (wave + uniform(dice)) / _WAVES
        frequency = 2 * math.pi / rules.hill_size * (0.6 + 0.8 * uniform(dice))
        across, along = frequency * math.cos(heading), frequency * math.sin(heading)
        real, imaginary = two_normals(dice)
        turn = complex(math.cos(across), math.sin(across))
        for row in range(rules.height):
            phase = complex(real, imaginary) * complex(math.cos(along * row), math.sin(along * row))
            for column in range(rules.width):
                tiles[row * rules.width + column].z += phase.real
                phase *= turn
    lowest, highest = math.inf, -math.inf
    for tile in tiles:
        lowest, highest = min(lowest, tile.z), max(highest, tile.z)
    for tile in tiles:
        tile.z = (tile.z - lowest) / max(highest - lowest, 1e-12) * rules.relief


@compiled
def _build_walls(mission: Mission, dice: Record, layout: Records) -> int:
    """Add short, straight walls to the fixed ones, and count their tiles."""
    tiles, room, built = mission.tiles, 0, 0
    for tile in range(len(tiles)):
        tiles[tile].wall = tiles[tile].solid = layout[tile].wall
        room += not (layout[tile].wall or layout[tile].entered)
    wanted = min(math.ceil(mission.rules.wall_share * len(tiles)), room)
    while built < wanted:
        x, y = centre(mission, below(dice, len(tiles)))
        step_x, step_y = MOVES[below(dice, SIDES)]
        for _ in range(_SHORTEST_WALL + below(dice, _LONGEST_WALL - _SHORTEST_WALL + 1)):
            if is_free(mission, x, y) and not layout[tile_at(mission, x, y)].entered:
                tile = tile_at(mission, x, y)
                tiles[tile].wall = tiles[tile].solid = True
                built += 1
            x, y = x + step_x, y + step_y
    return built


@compiled
def _survey(mission: Mission) -> int:
    """Find each tile's moves, then mark and count the tiles that the robot can reach."""
    robot = mission.robot
    robot.has_walls = False
    for index in range(len(mission.tiles)):
        mission.tiles[index].reachable = False
        robot.has_walls |= mission.tiles[index].wall
        find_moves(mission, index)
    return flood(mission, tile_at(mission, robot.x, robot.y))


@tiny
def find_moves(mission: Mission, tile: int) -> None:
    (x, y), moves = centre(mission, tile), 0
    for move in range(SIDES):
        moves |= is_free(mission, x + MOVES[move][0], y + MOVES[move][1]) << move
    for move in range(SIDES, 2 * SIDES):
        beside = (moves >> move % SIDES) & (moves >> (move + 1) % SIDES) & 1
        moves |= (beside & is_free(mission, x + MOVES[move][0], y + MOVES[move][1])) << move
    mission.tiles[tile].moves = moves


@compiled
def flood(mission: Mission, tile: int) -> int:
    """Mark as reachable a tile and all that it newly leads to. The nodes' `heap` lists them."""
    tiles, queue = mission.tiles, mission.nodes
    tiles[tile].reachable, queue[0].heap = True, tile
    done, found = 0, 1
    while done < found:
        for move in range(SIDES):
            other = neighbour(mission, queue[done].heap, move)
            if other != NOWHERE and not tiles[other].reachable:
                tiles[other].reachable, queue[found].heap = True, other
                found += 1
        done += 1
    return found
