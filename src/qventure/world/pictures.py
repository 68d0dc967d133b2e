"""Draws a mission: the terrain with the route on it, and the battery over time."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LightSource, LinearSegmentedColormap, Normalize, to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from scipy.ndimage import zoom

from qventure.world.routes import Route
from qventure.world.state import Ending

_GROUND = LinearSegmentedColormap.from_list("ground", ["#a3b5ab", "#d9d9c4", "#fdfaf0"])
_BATTERY = LinearSegmentedColormap.from_list(
    "battery", ["#d7191c", "#f08c1a", "#2a9d8f", "#1b3a8a"]
)
_WALL, _MISSED, _CHARGER, _INK = "#33363b", "#e0218a", "#ffd21f", "#111111"
_SHADED_PIXELS = 400
_MARKS: dict[str, dict[str, Any]] = {
    "Start": {"marker": "o", "markerfacecolor": "white", "markersize": 7},
    "Robot": {"marker": "o", "markerfacecolor": _INK, "markersize": 7},
    "Charger, used": {"marker": "s", "markerfacecolor": _CHARGER, "markersize": 8},
    "Charger, unused": {"marker": "s", "markerfacecolor": "white", "markersize": 8},
    "First reading": {"marker": "x", "markersize": 6},
    "Believed place": {"marker": "+", "markersize": 11},
}


class Painter:
    """Sets a figure up for a mission, then shows any moment of it."""

    def __init__(self, route: Route, title: str = "", dpi: int = 100) -> None:
        scenario = route.scenario
        self._title, self._tiles = title, route.tiles
        self._figure = Figure(figsize=(7.2, 7.4), dpi=dpi)
        self._canvas = FigureCanvasAgg(self._figure)
        self._map = self._figure.add_axes((0.09, 0.27, 0.68, 0.66))
        self._chart = self._figure.add_axes((0.09, 0.07, 0.68, 0.13))
        self._heading = self._figure.text(0.09, 0.955, "", fontsize=11, parse_math=False)
        self._extent = (0, scenario.width, 0, scenario.height)
        self._draw_terrain(route)

        self._missed = self._map.imshow(np.zeros((1, 1, 4)), extent=self._extent, origin="lower")
        thickness = min(1.5, 30 / max(scenario.width, scenario.height))
        self._line = LineCollection([], cmap=_BATTERY, linewidths=thickness, capstyle="round")
        self._line.set_clim(0, 100)
        self._line.set_zorder(3)
        self._map.add_collection(self._line)
        self._bar(self._line, 0.27, "Battery (%)")
        (self._errors,) = self._map.plot([], [], ":", color=_INK, linewidth=0.8, zorder=4)
        self._marks = {
            label: self._map.plot([], [], color=_INK, linestyle="", label=label, zorder=5, **style)[
                0
            ]
            for label, style in _MARKS.items()
        }
        self._map.set(xlim=self._extent[:2], ylim=self._extent[2:])
        self._draw_legend(route)

        (self._curve,) = self._chart.plot([], [], color=_INK, linewidth=1.1)
        self._chart.set(xlabel="Time (s)", ylabel="Battery (%)", ylim=(0, 105), yticks=[0, 50, 100])
        self._chart.spines[["top", "right"]].set_visible(False)
        self._chart.grid(axis="y", alpha=0.3)
        self._duration = max(route.strides[-1, 2], route.robot["uncovered"], 1) / scenario.speed

    def save(self, route: Route, path: Path) -> None:
        self._show(route)
        self._figure.savefig(path, dpi=220)

    def picture(self, route: Route) -> NDArray[np.uint8]:
        self._show(route)
        self._canvas.draw()
        return np.array(self._canvas.buffer_rgba())[..., :3]

    def _draw_terrain(self, route: Route) -> None:
        tiles, relief = route.tiles, route.scenario.relief
        factor = max(1, _SHADED_PIXELS // max(tiles.shape))
        heights = zoom(tiles["z"], factor, order=3, mode="nearest", grid_mode=True)
        ground = np.full((1, 1, 4), _GROUND(0.8))
        if relief:
            # Rows run upwards here, so this light comes from the top left.
            ground = LightSource(225, 50).shade(
                heights,
                _GROUND,
                blend_mode="soft",
                vmin=0,
                vmax=relief,
                dx=1 / factor,
                dy=1 / factor,
            )
            self._bar(ScalarMappable(Normalize(0, relief), _GROUND), 0.47, "Height")
        self._map.imshow(ground, extent=self._extent, origin="lower")
        if relief and min(heights.shape) > 1:
            self._map.contour(
                heights,
                7,
                colors=_INK,
                linewidths=0.4,
                alpha=0.3,
                extent=self._extent,
                origin="lower",
            )
        blocked = np.where(tiles["wall"], 1, 0.4 * ~tiles["reachable"])
        self._map.imshow(
            _tinted(_WALL, blocked),
            extent=self._extent,
            origin="lower",
            interpolation="none",
            zorder=2,
        )
        for axis in (self._map.xaxis, self._map.yaxis):
            axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))

    def _bar(self, colours: ScalarMappable, bottom: float, label: str) -> None:
        place: Axes = self._figure.add_axes((0.8, bottom, 0.02, 0.16))
        self._figure.colorbar(colours, place, label=label)

    def _draw_legend(self, route: Route) -> None:
        entries: list[Line2D | Patch] = list(self._marks.values())
        entries.append(Patch(color=_MISSED, alpha=0.3, linewidth=0, label="Not covered"))
        if route.robot["has_walls"]:
            entries.append(Patch(color=_WALL, label="Wall"))
        self._figure.legend(
            handles=entries,
            loc="upper left",
            bbox_to_anchor=(0.775, 0.94),
            frameon=False,
            fontsize=9,
        )

    def _show(self, route: Route) -> None:
        scenario, robot, strides = route.scenario, route.robot, route.strides
        unlimited = math.isinf(scenario.battery)
        charge = np.full(len(strides), 100) if unlimited else 100 * strides[:, 3] / scenario.battery
        self._line.set_segments(list(np.stack([strides[:-1, :2], strides[1:, :2]], axis=1)))
        self._line.set_array(charge[1:])
        self._missed.set_data(_tinted(_MISSED, 0.3 * route.tiles["uncovered"]))
        self._missed.set_interpolation("none")

        used, seen = route.beliefs["used"], route.beliefs["readings"] > 0
        beliefs, chargers = route.beliefs[seen], route.chargers
        self._marks["Start"].set_data(*strides[:1, :2].T)
        self._marks["Robot"].set_data(*strides[-1:, :2].T)
        self._marks["Charger, used"].set_data(chargers["x"][used], chargers["y"][used])
        self._marks["Charger, unused"].set_data(chargers["x"][~used], chargers["y"][~used])
        self._marks["First reading"].set_data(beliefs["first_x"], beliefs["first_y"])
        self._marks["Believed place"].set_data(beliefs["x"], beliefs["y"])
        gaps = np.full(len(beliefs), np.nan)
        self._errors.set_data(
            *(np.c_[beliefs[f"first_{axis}"], chargers[axis][seen], gaps].ravel() for axis in "xy")
        )

        times = strides[:, 2] / scenario.speed
        self._curve.set_data(times, charge)
        self._chart.set_xlim(0, max(self._duration, times[-1]))
        share = math.floor(1000 * (1 - robot["uncovered"] / robot["reachable"]) + 1e-9) / 10
        status = f"{share:g}% covered in {times[-1]:.1f} s"
        if robot["ending"] != Ending.RUNNING:
            status = f"{Ending(robot['ending']).name.lower()}, {status}"
        self._heading.set_text(f"{self._title or scenario.terrain}: {status}")


def _tinted(colour: str, opacity: NDArray[np.float64]) -> NDArray[np.float64]:
    picture = np.full((*opacity.shape, 4), to_rgba(colour))
    picture[..., 3] = opacity
    return picture
