"""Moves a map's cells to another grid. What is blocked in one stays blocked in the other."""

import math
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from qventure.errors import QventureError
from qventure.maps.grid import Header, Heights, Mask
from qventure.maps.reading import Map

_ROUNDING = 1e-7


def count_tiles(cells: int, cells_a_tile: float) -> int:
    """Those that fit whole."""
    return math.floor(cells / cells_a_tile + _ROUNDING)


def wholly_free(free: Mask, cells_a_tile: tuple[float, float]) -> Mask:
    """The tiles that overlap nothing but free cells."""
    for axis, size in zip((1, 0), cells_a_tile, strict=True):
        edges = np.arange(count_tiles(free.shape[axis], size) + 1) * size
        first = np.floor(edges[:-1] + _ROUNDING).astype(np.intp)
        last = np.ceil(edges[1:] - _ROUNDING).astype(np.intp).clip(max=free.shape[axis]) - 1
        overlapped = (
            free.take(np.minimum(first + n, last), axis) for n in range(math.ceil(size) + 1)
        )
        free = reduce(np.logical_and, overlapped)
    return free


def heights_at(heights: Heights, free: Mask, places: NDArray[Any]) -> Heights:
    """Bilinear among the free cells, at (column, row) in the last axis, where a cell is free."""
    indices = np.moveaxis(places[..., ::-1], -1, 0) - 0.5
    weighted, weights = (
        ndimage.map_coordinates(values, indices, np.float32, order=1, mode="nearest")
        for values in (np.where(free, heights, 0), free.view(np.uint8))
    )
    return np.asarray(weighted / weights)


def gentle(elevation: Map, steepest: float | None) -> Mask:
    """The free cells from which the ground nowhere rises or falls by more degrees than this."""
    free, heights, cell = elevation.free, elevation.heights, elevation.header.cell
    if steepest is None or heights is None or cell is None:
        return free
    squares = np.zeros_like(heights)
    for axis, size in zip((1, 0), cell, strict=True):
        # Each side counts alone, since a difference across the cell would halve a step.
        known = np.where(free, heights, np.nan)
        slopes = abs(np.diff(known, axis=axis, prepend=np.nan, append=np.nan)) / size
        sides = np.delete(slopes, 0, axis), np.delete(slopes, -1, axis)
        squares += np.nan_to_num(np.fmax(*sides)) ** 2
    return free & (squares <= math.tan(math.radians(steepest)) ** 2 * (1 + 1e-4))


def lay_over(plan: Map, elevation: Map, origin: tuple[float, float] | None) -> Map:
    """The floor plan with heights, and free only where the elevation model is free too."""
    assert elevation.heights is not None
    rows, columns = plan.free.nonzero()
    centres = np.c_[columns, rows] + 0.5
    places, *beside = (
        _in_cells_of(elevation.header, plan.header, at, origin)
        for at in (centres, centres[:1] + np.array([1, 0]), centres[:1] + np.array([0, 1]))
    )
    reach = abs(np.subtract(beside, places[:1])).sum(0).max() / 2 * (1 - _ROUNDING)
    # Every cell of the elevation model that lies under a cell of the plan must be free.
    padded = np.pad(elevation.free, 1)
    if reach > 0.5:
        padded, reach = ndimage.minimum_filter(padded, 2 * math.ceil(reach) + 1, mode="nearest"), 0
    usable = np.ones(len(places), np.bool_)
    for corner in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
        cells = np.floor(places + np.multiply(corner, reach) + 1).clip(0, np.flip(padded.shape) - 1)
        usable &= padded[cells[:, 1].astype(np.intp), cells[:, 0].astype(np.intp)]
    if not usable.any():
        raise QventureError(
            f"{elevation.header.path} has no usable ground under {plan.header.path}. If their "
            "frames differ, set elevation_origin to where the plan's (0, 0) lies in the elevation."
        )
    free, heights = np.zeros_like(plan.free), np.zeros(plan.free.shape, np.float32)
    free[rows, columns] = usable
    heights[free] = heights_at(elevation.heights, elevation.free, places[usable])
    return Map(plan.header, free, heights)


def _in_cells_of(
    elevation: Header, plan: Header, places: NDArray[Any], origin: tuple[float, float] | None
) -> NDArray[np.float64]:
    """A file with no place of its own is stretched over the other."""
    if plan.kind == "MovingAI map" or (elevation.kind == "PNG heightmap" and origin is None):
        shares = places / (plan.width, plan.height)
        if plan.kind == "MovingAI map":
            shares[:, 1] = 1 - shares[:, 1]
        return np.asarray(shares * (elevation.width, elevation.height))
    assert elevation.cell is not None
    units_a_metre = np.divide(elevation.frame.step, elevation.cell)
    return elevation.frame.from_map(plan.frame.to_map(places) * units_a_metre + (origin or (0, 0)))
