"""Hides a terrain that is unknown until seen, and reveals it. Unseen tiles count as walls.

`real` holds the terrain's true tiles.
"""

from qventure.world.coverage import add_to_map, sweep
from qventure.world.ground import SIDES, is_clear, length, neighbour, span, tile_at
from qventure.world.state import NOWHERE, Mission, Records, compiled
from qventure.world.terrain import find_moves, flood


@compiled
def hide_terrain(mission: Mission, real: Records) -> None:
    for index in range(len(real)):
        tile = mission.tiles[index]
        real[index] = tile
        tile.wall, tile.solid, tile.seen, tile.reachable = True, True, False, False
        tile.z, tile.moves = 0.0, 0
    mission.robot.has_walls = True
    start = tile_at(mission, mission.robot.x, mission.robot.y)
    _see(mission, real, start)
    _join(mission, start, NOWHERE)


@compiled
def view_range(mission: Mission) -> float:
    return float(mission.rules.view_range + mission.rules.view_gain * mission.robot.z)


@compiled
def look_round(mission: Mission, real: Records, x: float, y: float, radius: float) -> None:
    """Reveal the ground in sight of a point, and the walls that border it."""
    rules, here = mission.rules, tile_at(mission, x, y)
    _see_beside(mission, real, here)
    for row in range(*span(y, radius, rules.height)):
        for column in range(*span(x, radius, rules.width)):
            tile, to_x, to_y = row * rules.width + column, column + 0.5, row + 0.5
            if mission.tiles[tile].seen or real[tile].solid or length(to_x - x, to_y - y) > radius:
                continue
            if is_clear(real, rules.width, to_x, to_y, x, y, True):
                _see(mission, real, tile)


@compiled
def look_past_covered(mission: Mission, real: Records, radius: float) -> None:
    """Covering a tile shows its neighbours, so that no way onward is left unnoticed."""
    robot, rules = mission.robot, mission.rules
    for row in range(*span(robot.y, radius, rules.height)):
        for column in range(*span(robot.x, radius, rules.width)):
            tile = mission.tiles[row * rules.width + column]
            if tile.reachable and not tile.uncovered:
                _see_beside(mission, real, row * rules.width + column)


@compiled
def _around(mission: Mission, tile: int) -> tuple[int, ...]:
    """A tile and its eight neighbours. At an edge, some come twice."""
    width, (row, column) = mission.rules.width, divmod(tile, mission.rules.width)
    below, above = tile - width * (row > 0), tile + width * (row + 1 < mission.rules.height)
    left, right = int(column > 0), int(column + 1 < width)
    lowest, middle = (below - left, below, below + right), (tile - left, tile, tile + right)
    return (*lowest, *middle, above - left, above, above + right)


@compiled
def _see_beside(mission: Mission, real: Records, tile: int) -> None:
    for other in _around(mission, tile):
        if not mission.tiles[other].seen:
            _see(mission, real, other)


@compiled
def _see(mission: Mission, real: Records, tile: int) -> None:
    """Reveal a tile, and if it is open ground, the walls round it."""
    _reveal(mission, real, tile)
    for other in _around(mission, tile):
        if real[other].solid and not (mission.tiles[other].seen or real[tile].solid):
            _reveal(mission, real, other)


@compiled
def _reveal(mission: Mission, real: Records, index: int) -> None:
    tile = mission.tiles[index]
    tile.z, tile.wall, tile.solid = real[index].z, real[index].wall, real[index].solid
    tile.seen = True
    for other in _around(mission, index):
        find_moves(mission, other)
        unswept = mission.tiles[other].unswept
        if mission.rules.seeing_covers and unswept and _is_behind_frontier(mission, other):
            sweep(mission, other, unswept)
    for move in range(0 if tile.wall else SIDES):
        other = neighbour(mission, index, move)
        if other != NOWHERE and mission.tiles[other].reachable and not tile.reachable:
            _join(mission, index, other)


@compiled
def _is_behind_frontier(mission: Mission, tile: int) -> bool:
    unseen = 0
    for other in _around(mission, tile):
        unseen += not mission.tiles[other].seen
    return not unseen


@compiled
def _join(mission: Mission, tile: int, beside: int) -> None:
    """Add a tile and all that it leads to. Until mapped, their detours are those of `beside`."""
    for place in range(flood(mission, tile)):
        joined = mission.nodes[place].heap
        add_to_map(mission, joined)
        for charger in range(0 if beside == NOWHERE else len(mission.ways)):
            mission.ways[charger, joined].detour = mission.ways[charger, beside].detour
