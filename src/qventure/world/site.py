"""A scenario with its map read and its lengths in tiles, ready for the simulator."""

import copy
from typing import Any, Self

import numpy as np

from qventure.errors import QventureError
from qventure.maps.grid import Mask
from qventure.world.coverage import POINTS
from qventure.world.layout import Layout, lay_out, open_terrain, place_among
from qventure.world.scenario import Scenario
from qventure.world.state import RULES, Records

# In swaths, for a scenario that leaves them open. The two ranges are at least this many metres.
_DEFAULT_LENGTHS = {"stride": 0.25, "decision_distance": 2, "charging_range": 0.5}
_DEFAULT_RANGES = {"sensing_range": 5, "view_range": 4}
_SHORTEST = 0.01  # swaths
_SIGHT = 32  # tiles. Checking longer lines would make a search of open ground grow too fast.


class Site:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.plan: Layout = lay_out(scenario) if scenario.map else open_terrain(scenario)
        self.layout, self.frame, self.start = self.plan[:3]
        self.height, self.width = self.layout.shape
        self.tiles, self.tile_size = self.layout.size, self.plan.tile_size
        self.chargers = scenario.dock + scenario.chargers
        places = (
            place_among(
                ~self.layout["wall"], self.frame, "charger_places", place, self.plan.robot_radius
            )
            for place in scenario.charger_places
        )
        self.charger_places = np.reshape([self.start] * scenario.dock + list(places), (-1, 2))
        for x, y in (self.start, *self.charger_places):
            self.layout["entered"][int(y), int(x)] = True
        self._weigh_ground()
        self.rules = self._rules_in_tiles()
        self.tours: dict[tuple[float, float], Any] = {}
        """The planner's first tours, which are the same in every mission on a known map."""

    def with_battery(self, battery: float) -> Self:
        changed = copy.copy(self)
        changed.scenario = self.scenario.model_copy(update={"battery": battery})
        changed.rules = changed._rules_in_tiles()
        return changed

    @property
    def area(self) -> float:
        """Of the ground that there is to cover, on a map."""
        points = np.bitwise_count(self.layout["unswept"]) + self.layout["fringe"]
        return int(points.sum()) / POINTS * self.tile_size**2

    def _weigh_ground(self) -> None:
        tiles, scenario = self.layout, self.scenario
        if scenario.worth:
            usual = tiles["worth"].flat[0]
            for *corners, worth in scenario.worth:
                window, inside = self._zone(corners)
                tiles["worth"][window][inside] = usual * worth
            if not tiles["worth"][(tiles["unswept"] > 0) & ~tiles["solid"]].any():
                raise QventureError("worth leaves no ground that is worth covering.")
            # Unknown ground may lie beyond worthless ground, which must then be covered too.
            tiles["unswept"] *= (tiles["worth"] > 0) | (not scenario.terrain_known)
        owners = tiles["owner"][tiles["unswept"] > 0]
        tiles["owed"] = np.bincount(owners, minlength=tiles.size).reshape(tiles.shape)

    def _zone(self, corners: list[float]) -> tuple[tuple[slice, slice], Mask]:
        """The tiles whose centres lie in a rectangle of the map's frame."""
        (left, right), (bottom, top) = sorted(corners[::2]), sorted(corners[1::2])
        outline = self.frame.from_map([(left, bottom), (left, top), (right, bottom), (right, top)])
        first, stop = (
            ends.clip(0, (self.width, self.height)).astype(int)
            for ends in (outline.min(0), np.ceil(outline.max(0)))
        )
        window = slice(first[1], stop[1]), slice(first[0], stop[0])
        rows, columns = np.mgrid[window] + 0.5
        x, y = np.unstack(self.frame.to_map(np.stack([columns, rows], axis=-1)), axis=-1)
        inside = (left <= x) & (x <= right) & (bottom <= y) & (y <= top)
        if not inside.any():
            raise QventureError(f"worth: the rectangle {corners} holds no tile's centre.")
        return window, inside

    def _rules_in_tiles(self) -> Records:
        scenario, size, tool = self.scenario, self.tile_size, self.plan.tool_width
        settings = scenario.model_dump()
        defaults = {name: swaths * tool for name, swaths in _DEFAULT_LENGTHS.items()}
        defaults |= {name: swaths * max(tool, 1) for name, swaths in _DEFAULT_RANGES.items()}
        for name, default in (defaults | {"battery": 0}).items():
            settings[name] = (default if settings[name] is None else settings[name]) / size
        for name in _DEFAULT_LENGTHS:
            _check_length(name, settings[name] * size, tool)
        settings |= {
            "width": self.width,
            "height": self.height,
            "energy_penalty": scenario.energy_penalty * size,
            "swath": tool / size,
            "sight": _SIGHT,
            "on_map": bool(scenario.map),
            "hidden": not scenario.terrain_known,
            "seeing_covers": scenario.targets == "frontiers",
        }
        if scenario.map:
            settings |= {"cover_radius": tool / size / 2, "relief": self.layout["z"].max()}
        rules = np.zeros(1, RULES)
        for name in set(RULES.names or ()) & set(settings):
            rules[name] = settings[name]
        return rules


def _check_length(name: str, length: float, swath: float) -> None:
    least, most = _SHORTEST * swath, swath if name == "stride" else np.inf
    if not least * (1 - 1e-9) <= length <= most * (1 + 1e-9):
        allowed = f"from {least:g} " + (f"to {most:g}" if most < np.inf else "up")
        raise QventureError(f"{name} cannot be {length:g}. It should be {allowed}.")
