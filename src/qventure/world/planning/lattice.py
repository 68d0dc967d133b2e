"""Finds waypoints from which the tool sweeps a map: one for each cell of a lattice of lanes."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from qventure.world.coverage import POINTS
from qventure.world.ground import centre, in_reach, length, nearest_in_tile, tile_at
from qventure.world.state import (
    Mission,
    Record,
    Records,
    compiled,
    entry_point,
    mission_at,
    record_type,
    tiny,
)

_SAMPLES = 6  # along each side of a cell, and the number of offsets that are tried
_MOST_CELLS_JUDGED = 20_000
_MOST_WAYPOINTS_A_CELL = 3  # for the sides of thin walls
_MOST_TILES_FOR_ANGLE = 1024  # a side

WAYPOINT = record_type(floats="x y fill worth", wholes="lane step")


class Lattice(NamedTuple):
    """Cell (lane, step) begins at (u + step * pitch, v + lane * pitch), turned by the angle."""

    pitch: float
    cos: float
    sin: float
    u: float
    v: float
    steps: int
    lanes: int


def fit_lattice(batch: Mission, row: int) -> Lattice:
    """Along the known walls or the tiles, wherever it leaves the fewest cells part empty."""
    width, height = int(batch.rules[0]["width"]), int(batch.rules[0]["height"])
    tiles, pitch = batch.tiles[row].reshape(height, width), float(batch.rules[0]["swath"])

    def score(lattice: Lattice) -> float:
        every = lattice.steps * lattice.lanes // _MOST_CELLS_JUDGED + 1
        return _fullness(batch, row, lattice, every)

    shifts, fitted = np.arange(_SAMPLES) * pitch / _SAMPLES, []
    for angle in (0.0, _angle_of_walls(tiles["solid"] & tiles["seen"])):
        cos, sin = math.cos(angle), math.sin(angle)
        corners = np.array([(0, 0), (width, 0), (0, height), (width, height)])
        turned = corners @ np.array([[cos, -sin], [sin, cos]])
        steps, lanes = (np.ptp(turned, axis=0) // pitch + 2).astype(int).tolist()
        u, v = turned.min(0).tolist()
        best = Lattice(pitch, cos, sin, u, v, steps, lanes)
        best = max((best._replace(u=best.u - shift) for shift in shifts), key=score)
        fitted.append(max((best._replace(v=best.v - shift) for shift in shifts), key=score))
    return max(fitted, key=score)


def find_waypoints(batch: Mission, row: int, lattice: Lattice, least_worth: float) -> Records:
    found = np.zeros(_MOST_WAYPOINTS_A_CELL * lattice.steps * lattice.lanes, WAYPOINT)
    return found[: _find_all(batch, row, lattice, least_worth, np.zeros((_SAMPLES**2, 2)), found)]


def _angle_of_walls(solid: NDArray[np.bool_]) -> float:
    every = max(solid.shape) // _MOST_TILES_FOR_ANGLE + 1
    picture = np.pad(solid[::every, ::every], 1, constant_values=True).astype(np.float32)
    slope_x, slope_y = (ndimage.gaussian_filter(picture, 2, order) for order in ((0, 1), (1, 0)))
    # Four times the angle is the same for walls at right angles.
    turns = np.exp(4j * np.arctan2(slope_y, slope_x)) * (slope_x**2 + slope_y**2)
    return float(np.angle(turns.sum())) / 4


@tiny
def _place(lattice: Lattice, lane: int, step: int, sample: int) -> tuple[float, float]:
    u = lattice.u + (step + (sample % _SAMPLES + 0.5) / _SAMPLES) * lattice.pitch
    v = lattice.v + (lane + (sample // _SAMPLES + 0.5) / _SAMPLES) * lattice.pitch
    return u * lattice.cos - v * lattice.sin, u * lattice.sin + v * lattice.cos


@tiny
def _is_wanted(mission: Mission, x: float, y: float, least_worth: float) -> bool:
    if not (0 <= x < mission.rules.width and 0 <= y < mission.rules.height):
        return False
    tile = mission.tiles[tile_at(mission, x, y)]
    unswept = tile.unswept >> (int(4 * y) % 4 * 4 + int(4 * x) % 4) & 1
    known = unswept and tile.seen and mission.tiles[tile.owner].reachable
    return bool(known and tile.worth >= least_worth)


@entry_point
def _fullness(batch: Mission, row: int, lattice: Lattice, every: int) -> float:
    """The mean share of its cell that a piece of ground has for company."""
    mission, total, squares = mission_at(batch, row), 1e-9, 0
    for cell in range(0, lattice.lanes * lattice.steps, every):
        count = 0
        for sample in range(_SAMPLES**2):
            x, y = _place(lattice, cell // lattice.steps, cell % lattice.steps, sample)
            count += _is_wanted(mission, x, y, 0.0)
        total, squares = total + count, squares + count * count
    return squares / total


@entry_point
def _find_all(
    batch: Mission,
    row: int,
    lattice: Lattice,
    least_worth: float,
    samples: NDArray[np.float64],
    found: Records,
) -> int:
    mission, count = mission_at(batch, row), 0
    for lane in range(lattice.lanes):
        for step in range(lattice.steps):
            left = 0
            for sample in range(_SAMPLES**2):
                samples[left, 0], samples[left, 1] = _place(lattice, lane, step, sample)
                left += _is_wanted(mission, samples[left, 0], samples[left, 1], least_worth)
            for _ in range(_MOST_WAYPOINTS_A_CELL):
                if left:
                    waypoint, count = found[count], count + 1
                    waypoint.lane, waypoint.step = lane, step
                    waypoint.x, waypoint.y = _stand_among(mission, samples[:left])
                    left = _claim(mission, lattice.pitch, samples[:left], waypoint)
    return count


@compiled
def _stand_among(mission: Mission, samples: NDArray[np.float64]) -> tuple[float, float]:
    """The place that is nearest to the middle of some ground, among those the robot can reach."""
    x = y = 1e-7  # so that rounding cannot put one lane's waypoints on both sides of an edge
    for index in range(len(samples)):
        x, y = x + samples[index, 0] / len(samples), y + samples[index, 1] / len(samples)
    x, y = min(x, mission.rules.width - 1e-7), min(y, mission.rules.height - 1e-7)
    tile = mission.tiles[tile_at(mission, x, y)]
    if tile.reachable:
        return x, y
    if tile.solid or not mission.tiles[tile.owner].reachable:
        nearest, least = 0, math.inf
        for index in range(len(samples)):
            distance = length(samples[index, 0] - x, samples[index, 1] - y)
            if distance < least:
                nearest, least = index, distance
        x, y = samples[nearest, 0], samples[nearest, 1]
    owner_x, owner_y = centre(mission, mission.tiles[tile_at(mission, x, y)].owner)
    return nearest_in_tile(owner_x, owner_y, x, y)


@compiled
def _claim(mission: Mission, pitch: float, samples: NDArray[np.float64], waypoint: Record) -> int:
    """Credit a waypoint with the samples that it serves, and move the others to the front."""
    left = 0
    for index in range(len(samples)):
        x, y = samples[index, 0], samples[index, 1]
        near = length(x - waypoint.x, y - waypoint.y) < 0.75 * pitch
        if near and in_reach(mission, waypoint.x, waypoint.y, x, y):
            waypoint.fill += 1 / _SAMPLES**2
            density = mission.tiles[tile_at(mission, x, y)].worth * POINTS
            waypoint.worth += density * (pitch / _SAMPLES) ** 2
        else:
            samples[left, 0], samples[left, 1], left = x, y, left + 1
    return left
