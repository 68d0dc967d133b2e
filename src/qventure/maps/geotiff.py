"""GeoTIFF elevation models, through rasterio."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from qventure.errors import QventureError
from qventure.maps.grid import (
    LARGEST,
    METRES_IN_A_FOOT,
    Frame,
    Header,
    Heights,
    Mask,
    Scale,
    metres_in_a_degree,
    metres_in_a_height_unit,
)

# A projection such as UTM is true to its units within this share. Web Mercator is far from it.
_TRUE_TO_SCALE = 0.01


def open_geotiff(path: Path, scale: Scale) -> Header:
    with _opened(path) as raster:
        bands = [kind.name for kind in raster.colorinterp if kind.name != "alpha"]
        if len(bands) != 1 or bands == ["palette"]:
            raise QventureError(f"{path} is a picture. An elevation model has one band of heights.")
        width, height, placing = raster.width, raster.height, raster.transform
        rows = -1 if placing.determinant < 0 else 1
        frame = _frame_of(path, placing, height, rows)
        units, cell = _ground_cell(path, raster.crs, frame, (width / 2, height / 2), scale)
        declared = str(raster.units[0] or "").lower()
        if declared and not scale.height_units:
            in_feet = any(word in declared for word in ("ft", "foot", "feet"))
            scale = scale.model_copy(update={"height_units": "feet" if in_feet else "metres"})
    height_unit = metres_in_a_height_unit(path, scale, units == "feet")

    def load() -> tuple[Mask, Heights]:
        with _opened(path) as raster:
            values, gain, offset = raster.read(1), raster.scales[0], raster.offsets[0]
            free = (raster.read_masks(1) > 0) & (abs(values.astype(np.float32)) <= LARGEST)
        heights = (np.where(free, values, 0).astype(np.float32) * gain + offset) * height_unit
        return free[::rows], heights[::rows]

    return Header(
        path, "GeoTIFF", width, height, cell, frame, load, (f"Coordinates are in {units}.",)
    )


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        import rasterio
    except ImportError:
        raise QventureError("GeoTIFF needs rasterio: pip install 'qventure[geo]'") from None
    try:
        # Other drivers would follow a file's links to further files and hosts.
        with (
            warnings.catch_warnings(action="ignore"),
            rasterio.open(path.absolute(), driver="GTiff") as raster,
        ):
            yield raster
    except rasterio.errors.RasterioError as error:
        raise QventureError(
            f"Cannot read {path} as a GeoTIFF: {error.__cause__ or error}"
        ) from None


def _frame_of(path: Path, placing: Any, height: int, rows: int) -> Frame:
    """`rows` is -1 if the file begins with the far row, as most do."""
    step = math.hypot(placing.a, placing.d), math.hypot(placing.b, placing.e)
    if placing.is_identity:
        raise QventureError(f"{path} is a plain TIFF, with no scale. Save it as a 16-bit PNG.")
    if abs(placing.determinant) <= 0.999 * step[0] * step[1]:
        raise QventureError(f"{path} has sheared cells. Warp it to square ones, as gdalwarp does.")
    row = height if rows < 0 else 0
    origin = placing.c + placing.b * row, placing.f + placing.e * row
    return Frame(origin, step, math.atan2(placing.d, placing.a))


def _ground_cell(
    path: Path, crs: Any, frame: Frame, middle: tuple[float, float], scale: Scale
) -> tuple[str, tuple[float, float]]:
    """The coordinates' units, and the size in metres of the cell in the middle."""
    from rasterio.warp import transform

    if crs and crs.is_projected:
        metres = crs.linear_units_factor[1]
        units = "feet" if math.isclose(metres, METRES_IN_A_FOOT, rel_tol=1e-4) else "metres"
    else:
        units = "degrees" if crs and crs.is_geographic else scale.units or ""
        metres = METRES_IN_A_FOOT if units == "feet" else 1.0
    if not units:
        raise QventureError(f"{path} does not declare its units. Set units to metres or degrees.")
    nominal = frame.step[0] * metres, frame.step[1] * metres
    corners = frame.to_map(np.add(middle, [(0, 0), (1, 0), (0, 1)]))
    if crs and crs.is_projected and crs.to_dict().get("proj") != "utm":
        corners = np.transpose(transform(crs, "EPSG:4326", *corners.T))
    elif units != "degrees":
        return units, nominal
    across, along = np.hypot(*((corners[1:] - corners[0]) * metres_in_a_degree(corners[0, 1])).T)
    true_to_scale = units != "degrees" and np.allclose((across, along), nominal, _TRUE_TO_SCALE, 0)
    return units, nominal if true_to_scale else (float(across), float(along))
