"""Draws a mission: the terrain with the route on it, and the battery over time."""

import math
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import NDArray

from qventure.maps.drawing import INK, WALL, Backdrop, tinted
from qventure.world.coverage import POINTS
from qventure.world.missions import coverages
from qventure.world.routes import Route
from qventure.world.state import Ending

_BATTERY = LinearSegmentedColormap.from_list(
    "battery", ["#d7191c", "#f08c1a", "#2a9d8f", "#1b3a8a"]
)
_MISSED, _CHARGER, _UNSEEN = "#e0218a", "#ffd21f", "#c9ced6"
_MOST_LINES, _MOST_VECTOR_LINES = 100_000, 10_000
_MARKS: dict[str, dict[str, Any]] = {
    "Start": {"marker": "o", "markerfacecolor": "white", "markersize": 7},
    "Robot": {"marker": "o", "markerfacecolor": INK, "markersize": 7},
    "Charger, used": {"marker": "s", "markerfacecolor": _CHARGER, "markersize": 8},
    "Charger, unused": {"marker": "s", "markerfacecolor": "white", "markersize": 8},
    "First reading": {"marker": "x", "markersize": 6},
    "Believed place": {"marker": "+", "markersize": 11},
}


class Painter:
    """Sets a figure up for a mission, then shows any moment of it."""

    def __init__(self, route: Route, title: str = "", dpi: int = 100) -> None:
        site, self._title = route.site, title
        self._figure = Figure(figsize=(7.2, 7.4), dpi=dpi)
        self._canvas = FigureCanvasAgg(self._figure)
        self._map = self._figure.add_axes((0.09, 0.27, 0.68, 0.66))
        self._chart = self._figure.add_axes((0.09, 0.07, 0.68, 0.13))
        self._heading = self._figure.text(0.09, 0.955, "", fontsize=11, parse_math=False)
        self._backdrop = self._draw_terrain(route)

        self._missed = self._backdrop.layer(np.zeros((1, 1, 4)), zorder=2.5)
        swaths = max(site.width, site.height) / site.rules[0]["swath"]
        thickness = min(1.5, (60 if site.scenario.map else 30) / swaths)
        self._line = LineCollection([], cmap=_BATTERY, linewidths=thickness, capstyle="round")
        self._line.set_clim(0, 100)
        self._line.set_zorder(3)
        self._map.add_collection(self._line)
        self._bar(self._line, 0.27, "Battery (%)")
        (self._errors,) = self._map.plot([], [], ":", color=INK, linewidth=0.8, zorder=4)
        mark = partial(self._map.plot, [], [], color=INK, linestyle="", zorder=5)
        self._marks = {label: mark(label=label, **style)[0] for label, style in _MARKS.items()}
        self._backdrop.frame_view()
        self._draw_legend(route)

        (self._curve,) = self._chart.plot([], [], color=INK, linewidth=1.1)
        self._chart.set(xlabel="Time (s)", ylabel="Battery (%)", ylim=(0, 105), yticks=[0, 50, 100])
        self._chart.spines[["top", "right"]].set_visible(False)
        self._chart.grid(axis="y", alpha=0.3)
        self._duration = max(
            route.strides[-1, 2], route.robot["uncovered"] / site.rules[0]["swath"], 1
        )

    def save(self, route: Route, path: Path) -> None:
        self._show(route)
        self._figure.savefig(path, dpi=220)

    def picture(self, route: Route) -> NDArray[np.uint8]:
        self._show(route)
        self._canvas.draw()
        return np.array(self._canvas.buffer_rgba())[..., :3]

    def _draw_terrain(self, route: Route) -> Backdrop:
        site, tiles = route.site, route.terrain
        backdrop = Backdrop(self._map, site.frame, tiles.shape, site.plan.source)
        heights = tiles["z"] * site.tile_size + site.plan.lowest
        if colours := backdrop.shade(heights, (site.tile_size,) * 2):
            self._bar(colours, 0.47, "Height (m)" if site.scenario.map else "Height")
        in_reach = site.layout["unswept"] > 0 if site.scenario.map else tiles["reachable"]
        blocked = np.where(tiles["solid"], 1, 0.4 * ~in_reach)
        backdrop.layer(tinted(WALL, backdrop.thinned(blocked)))
        return backdrop

    def _bar(self, colours: ScalarMappable, bottom: float, label: str) -> None:
        place: Axes = self._figure.add_axes((0.8, bottom, 0.02, 0.16))
        self._figure.colorbar(colours, place, label=label)

    def _draw_legend(self, route: Route) -> None:
        site = route.site
        # The marks come in pairs: of the robot, of chargers, and of guesses at them.
        shown = 2 if not site.chargers else 4 if site.scenario.chargers_known else 6
        entries: list[Line2D | Patch] = [*islice(self._marks.values(), shown)]
        entries.append(Patch(color=_MISSED, alpha=0.3, linewidth=0, label="Not covered"))
        if route.terrain["solid"].any():
            entries.append(Patch(color=WALL, label="Wall"))
        if not route.site.scenario.terrain_known:
            entries.append(Patch(color=_UNSEEN, label="Not seen"))
        self._figure.legend(
            handles=entries,
            loc="upper left",
            bbox_to_anchor=(0.775, 0.94),
            frameon=False,
            fontsize=9,
        )

    def _show(self, route: Route) -> None:
        site, robot, every = route.site, route.robot, len(route.strides) // _MOST_LINES + 1
        strides = np.vstack([route.strides[:-1:every], route.strides[-1:]])
        scenario, capacity = site.scenario, site.rules[0]["battery"]
        charge = 100 * (np.ones(len(strides)) if math.isinf(capacity) else strides[:, 3] / capacity)
        places = site.frame.to_map(strides[:, :2])
        self._line.set_segments(list(np.stack([places[:-1], places[1:]], axis=1)))
        self._line.set_array(charge[1:])
        self._line.set_rasterized(len(strides) > _MOST_VECTOR_LINES)
        tiles = self._backdrop.thinned(route.tiles)
        unswept = np.bitwise_count(tiles["unswept"]) / (POINTS if scenario.map else 1)
        missed = tinted(_MISSED, 0.3 * unswept)
        self._missed.set_data(np.where(tiles["seen"][..., None], missed, to_rgba(_UNSEEN, 0.85)))
        self._show_marks(route, places)

        seconds_a_tile = site.tile_size / scenario.speed
        times = strides[:, 2] * seconds_a_tile
        self._curve.set_data(times, charge)
        self._chart.set_xlim(0, max(self._duration * seconds_a_tile, times[-1]))
        share = math.floor(1000 * coverages(robot) + 1e-9) / 10
        status = f"{share:g}% covered in {times[-1]:,.1f} s"
        if robot["ending"] != Ending.RUNNING:
            status = f"{Ending(robot['ending']).name.lower()}, {status}"
        self._heading.set_text(f"{self._title or scenario.name}: {status}")

    def _show_marks(self, route: Route, places: NDArray[np.float64]) -> None:
        beliefs, to_map = route.beliefs, route.site.frame.to_map
        used = beliefs["visits"] > 0
        guessed = (beliefs["readings"] > 0) & (not route.site.scenario.chargers_known)
        chargers = to_map(np.c_[route.chargers["x"], route.chargers["y"]])
        first = to_map(np.c_[beliefs["first_x"], beliefs["first_y"]])[guessed]
        believed = to_map(np.c_[beliefs["x"], beliefs["y"]])[guessed]
        marked = places[:1], places[-1:], chargers[used], chargers[~used], first, believed
        for mark, points in zip(self._marks.values(), marked, strict=True):
            mark.set_data(*points.T)
        errors = np.stack([first, chargers[guessed], np.full_like(first, np.nan)], axis=1)
        self._errors.set_data(*errors.reshape(-1, 2).T)
