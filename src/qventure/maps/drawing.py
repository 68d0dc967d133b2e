"""Draws a grid where it lies in its map's frame."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LightSource, LinearSegmentedColormap, Normalize, to_rgba
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D
from numpy.typing import NDArray
from scipy.ndimage import zoom

from qventure.maps.grid import Frame, Header
from qventure.maps.reading import Map

WALL, INK = "#33363b", "#111111"
_GROUND = LinearSegmentedColormap.from_list("ground", ["#a3b5ab", "#d9d9c4", "#fdfaf0"])
_LEAST_PIXELS, _MOST_PIXELS = 400, 1500  # a side


class Backdrop:
    def __init__(
        self, axes: Axes, frame: Frame, shape: tuple[int, ...], source: Header | None
    ) -> None:
        self._axes, self._frame, self._source = axes, frame, source
        self._extent = (0, shape[1], 0, shape[0])
        self._every = max(shape) // _MOST_PIXELS + 1
        placing = Affine2D().scale(*frame.step).rotate(frame.yaw).translate(*frame.origin)
        self._placing: dict[str, Any] = {
            "extent": self._extent,
            "origin": "lower",
            "transform": placing + axes.transData,
        }

    def thinned(self, grid: NDArray[Any]) -> NDArray[Any]:
        """No more cells than a picture can show."""
        return grid[:: self._every, :: self._every]

    def layer(self, picture: NDArray[Any], zorder: float = 2) -> AxesImage:
        return self._axes.imshow(picture, interpolation="nearest", zorder=zorder, **self._placing)

    def shade(self, heights: NDArray[Any], cell: tuple[float, float]) -> ScalarMappable | None:
        """Draw the ground, and give its colours if it is not level."""
        lowest, highest, heights = heights.min(), heights.max(), self.thinned(heights)
        if lowest == highest or min(heights.shape) < 2:
            self.layer(np.full((1, 1, 4), _GROUND(0.8)), zorder=0)
            return None
        factor = max(1, _LEAST_PIXELS // max(heights.shape))
        heights = zoom(heights, factor, order=3, mode="nearest", grid_mode=True)
        dx, dy = (side * self._every / factor for side in cell)
        # Rows run upwards here, so this light comes from the top left.
        light = LightSource(225, 50)
        ground = light.shade(
            heights, _GROUND, blend_mode="soft", vmin=lowest, vmax=highest, dx=dx, dy=dy
        )
        self.layer(ground, zorder=0)
        self._axes.contour(
            heights, 7, colors=INK, linewidths=0.4, alpha=0.3, zorder=1, **self._placing
        )
        return ScalarMappable(Normalize(lowest, highest), _GROUND)

    def frame_view(self) -> None:
        """Fit the axes to the grid, with a metre as long one way as the other."""
        axes, source, (_, width, _, height) = self._axes, self._source, self._extent
        x, y = self._frame.to_map([(0, 0), (width, 0), (0, height), (width, height)]).T
        axes.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
        if source and source.cell:
            east, north = np.divide(source.cell, source.frame.step)
            axes.set_aspect(north / east)
        if source and source.kind == "MovingAI map":
            axes.invert_yaxis()
        axes.ticklabel_format(useOffset=False, style="plain")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=3))
        if max(abs(y)) >= 1e4 or np.ptp(y) < 1:
            axes.tick_params(labelsize=8)
            axes.tick_params("y", labelrotation=90)


def tinted(colour: str, opacity: NDArray[Any]) -> NDArray[np.float64]:
    picture = np.full((*opacity.shape, 4), to_rgba(colour))
    picture[..., 3] = opacity
    return picture


def draw_map(found: Map, path: Path) -> None:
    header, figure = found.header, Figure(figsize=(7.2, 6.4), layout="compressed")
    axes = figure.add_subplot()
    backdrop = Backdrop(axes, header.frame, found.free.shape, header)
    heights = np.zeros((1, 1))
    if found.heights is not None and found.free.any():
        heights = np.where(found.free, found.heights, found.heights[found.free].min())
    if colours := backdrop.shade(heights, header.cell or (1, 1)):
        figure.colorbar(colours, ax=axes, label="Height")
    backdrop.layer(tinted(WALL, ~backdrop.thinned(found.free)))
    backdrop.frame_view()
    axes.set_title(f"{header.path.name}: dark cells are not free", parse_math=False)
    figure.savefig(path, dpi=200)
