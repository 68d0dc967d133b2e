"""Geometry and energy on one mission's terrain. Tile (x, y) has the index y * width + x."""

import math

import numpy as np

from qventure.world.state import Mission, Records, tiny

# The four sides come first.
MOVES = ((1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1))
SIDES = 4
_STEPS_X, _STEPS_Y = np.array(MOVES).T.copy()  # Numba indexes a tuple by a chain of branches
ALMOST_HALF = 0.499  # how far from its centre a place is safely inside a tile


@tiny
def length(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y)  # several times faster than hypot


@tiny
def tile_at(mission: Mission, x: float, y: float) -> int:
    return int(int(y) * mission.rules.width + int(x))


@tiny
def centre(mission: Mission, tile: int) -> tuple[float, float]:
    row = int((tile + 0.5) / mission.rules.width)  # faster than dividing integers
    return tile - row * mission.rules.width + 0.5, row + 0.5


@tiny
def neighbour(mission: Mission, tile: int, move: int) -> int:
    """The tile that a move leads to, or -1 if a wall or the edge is in the way."""
    if not mission.tiles[tile].moves >> move & 1:
        return -1
    return int(tile + _STEPS_Y[move] * mission.rules.width + _STEPS_X[move])


@tiny
def is_free(mission: Mission, x: float, y: float) -> bool:
    inside = 0 <= x < mission.rules.width and 0 <= y < mission.rules.height
    return inside and not mission.tiles[tile_at(mission, x, y)].wall


@tiny
def span(middle: float, radius: float, side: int) -> tuple[int, int]:
    """The range of columns or rows whose centres lie within a radius."""
    first, last = math.ceil(middle - radius - 0.5), math.floor(middle + radius - 0.5)
    return max(first, 0), min(last + 1, side)


@tiny
def height_at(mission: Mission, x: float, y: float) -> float:
    """Bilinear between the tiles' centres, and level beyond the outermost ones."""
    width, height, tiles = mission.rules.width, mission.rules.height, mission.tiles
    x, y = min(max(x - 0.5, 0.0), width - 1.0), min(max(y - 0.5, 0.0), height - 1.0)
    column, row = int(x), int(y)
    corner, across = row * width + column, x - column
    right, above = int(column + 1 < width), width * int(row + 1 < height)
    near = tiles[corner].z * (1 - across) + tiles[corner + right].z * across
    far = tiles[corner + above].z * (1 - across) + tiles[corner + above + right].z * across
    return float(near + (far - near) * (y - row))


@tiny
def slope_at(mission: Mission, x: float, y: float) -> tuple[float, float]:
    rise_x = height_at(mission, x + 0.5, y) - height_at(mission, x - 0.5, y)
    return rise_x, height_at(mission, x, y + 0.5) - height_at(mission, x, y - 0.5)


@tiny
def slope_of(mission: Mission, column: int, row: int) -> tuple[float, float]:
    """What `slope_at` gives for a tile's centre, with no interpolating."""
    width, tiles, tile = mission.rules.width, mission.tiles, row * mission.rules.width + column
    right, left = tile + (column + 1 < width), tile - (column > 0)
    above, below = tile + width * (row + 1 < mission.rules.height), tile - width * (row > 0)
    return (tiles[right].z - tiles[left].z) / 2, (tiles[above].z - tiles[below].z) / 2


@tiny
def energy_for(mission: Mission, distance: float, climb: float) -> float:
    rules = mission.rules
    return float(max(distance + rules.climb_cost * climb, rules.least_cost * distance))


@tiny
def energy_lost(mission: Mission, distance: float, climb: float) -> float:
    """What a descent is too steep to give back."""
    return float(energy_for(mission, distance, climb) - distance - mission.rules.climb_cost * climb)


@tiny
def in_sight(mission: Mission, x: float, y: float, to_x: float, to_y: float) -> bool:
    """Whether the line between two free points meets no wall, not even at a corner."""
    if not mission.robot.has_walls:
        return True
    return is_clear(mission.tiles, mission.rules.width, x, y, to_x, to_y, False)


@tiny
def in_reach(mission: Mission, x: float, y: float, to_x: float, to_y: float) -> bool:
    """Like `in_sight`, for the tool, which passes over the margin that the robot must keep."""
    if not mission.robot.has_walls:
        return True
    return is_clear(mission.tiles, mission.rules.width, x, y, to_x, to_y, True)


@tiny
def is_clear(
    tiles: Records, width: int, x: float, y: float, to_x: float, to_y: float, of_solids: bool
) -> bool:
    tile = int(y) * width + int(x)
    columns, rows = abs(int(to_x) - int(x)), abs(int(to_y) - int(y))
    across, along = abs(to_x - x), abs(to_y - y)
    next_column, gap_x = (1, int(x) + 1 - x) if to_x > x else (-1, x - int(x))
    next_row, gap_y = (width, int(y) + 1 - y) if to_y > y else (-width, y - int(y))
    while columns or rows:
        lead = gap_y * across - gap_x * along  # above 0 if the next column comes first
        if columns and rows and abs(lead) < 1e-9:
            beside = tiles[tile + next_row]
            if beside.solid if of_solids else beside.wall:
                return False
        if columns and (not rows or lead > -1e-9):
            tile, columns, gap_x = tile + next_column, columns - 1, gap_x + 1
        else:
            tile, rows, gap_y = tile + next_row, rows - 1, gap_y + 1
        if tiles[tile].solid if of_solids else tiles[tile].wall:
            return False
    return True


@tiny
def count_bits(mask: int) -> int:
    count = 0
    while mask:
        mask, count = mask & (mask - 1), count + 1
    return count


@tiny
def nearest_in_tile(middle_x: float, middle_y: float, x: float, y: float) -> tuple[float, float]:
    """The point nearest to (x, y) in the tile with this centre."""
    x = min(max(x, middle_x - ALMOST_HALF), middle_x + ALMOST_HALF)
    return x, min(max(y, middle_y - ALMOST_HALF), middle_y + ALMOST_HALF)
