"""Follows one mission, for its pictures and its waypoints."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qventure.world.missions import Missions
from qventure.world.site import Site
from qventure.world.state import Record, Records

_STRAIGHT = 1e-9  # radians
_MOST_TILES_KEPT = 30_000_000  # over all of an animation's moments
_HEADER = "x,y,distance,battery,charged"
_FORMATS = ("%.14g", "%.14g", "%.8g", "%.8g", "%d")  # places may be in degrees, or far from zero


class Route(NamedTuple):
    """A mission as far as it has gone, in tiles."""

    site: Site
    robot: Record
    tiles: Records
    """As the robot knows them, shaped (height, width)."""
    terrain: Records
    """The same, with the heights and walls of unseen ones."""
    chargers: Records
    """Their true places."""
    beliefs: Records
    strides: NDArray[np.float64]
    """A row of x, y, distance and battery for the start, each stride and each charge."""

    def waypoints(self) -> NDArray[np.float64]:
        """Like `strides` in the scenario's own frame and units, less those on a straight line."""
        steps = np.diff(self.strides[:, :2], axis=0)
        (x, y), (next_x, next_y) = steps[:-1].T, steps[1:].T
        ahead = x * next_x + y * next_y
        keep = np.ones(len(self.strides), np.bool_)
        keep[1:-1] = (ahead <= 0) | (abs(x * next_y - y * next_x) > _STRAIGHT * ahead)
        kept = self.strides[keep]
        return np.hstack([self.site.frame.to_map(kept[:, :2]), kept[:, 2:] * self.site.tile_size])

    def write_csv(self, path: Path) -> None:
        rows = self.waypoints()
        charged = np.r_[False, rows[1:, 3] > rows[:-1, 3]]
        np.savetxt(path, np.c_[rows, charged], _FORMATS, ",", header=_HEADER, comments="")


class Recorder:
    """Follows one of some missions that keep trails, and keeps moments for an animation."""

    def __init__(self, moments: int = 0, row: int = 0) -> None:
        self.moments: list[Route] = []
        self._row, self._most_moments, self._decisions_apart = row, moments, 1
        self._decisions, self._count = -1, 0
        self._strides = np.zeros((1024, 4))

    def record(self, missions: Missions) -> None:
        """Call at the start, and after each drive."""
        self._missions, robot = missions, missions.robots[self._row]
        if robot["decisions"] == self._decisions:
            return
        self._decisions = robot["decisions"]
        strides = missions.truth.trail[
            self._row, : missions.truth.drive[self._row]["strides"]
        ].tolist()
        now = robot[["x", "y", "distance", "battery"]].item()
        strides += [] if now in strides[-1:] else [now]
        if self._count + len(strides) > len(self._strides):
            self._strides = np.resize(self._strides, (2 * (self._count + len(strides)), 4))
        self._strides[self._count : self._count + len(strides)] = strides
        self._count += len(strides)
        most_moments = min(self._most_moments, _MOST_TILES_KEPT // missions.site.tiles)
        if most_moments and self._decisions % self._decisions_apart == 0:
            self.moments.append(self.route())
            if len(self.moments) > most_moments:
                self.moments, self._decisions_apart = self.moments[::2], 2 * self._decisions_apart

    def route(self) -> Route:
        missions, site = self._missions, self._missions.site
        return Route(
            site,
            missions.robots[self._row].copy(),
            missions.known.tiles[self._row].reshape(site.height, site.width).copy(),
            missions.real_tiles[self._row].reshape(site.height, site.width),
            missions.truth.chargers[self._row].copy(),
            missions.known.beliefs[self._row].copy(),
            self._strides[: self._count],
        )
