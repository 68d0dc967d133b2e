"""Follows one mission, for its pictures."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qventure.world.missions import Missions
from qventure.world.scenario import Scenario
from qventure.world.state import Record, Records


class Route(NamedTuple):
    """A mission as far as it has gone."""

    scenario: Scenario
    robot: Record
    tiles: Records
    """Shaped (height, width)."""
    chargers: Records
    """Their true places."""
    beliefs: Records
    strides: NDArray[np.float64]
    """A row of x, y, distance and battery for the start, each stride and each charge."""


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
        if self._most_moments and self._decisions % self._decisions_apart == 0:
            self.moments.append(self.route())
            if len(self.moments) > self._most_moments:
                self.moments, self._decisions_apart = self.moments[::2], 2 * self._decisions_apart

    def route(self) -> Route:
        missions, scenario = self._missions, self._missions.scenario
        return Route(
            scenario,
            missions.robots[self._row].copy(),
            missions.known.tiles[self._row].reshape(scenario.height, scenario.width).copy(),
            missions.truth.chargers[self._row].copy(),
            missions.known.beliefs[self._row].copy(),
            self._strides[: self._count],
        )
