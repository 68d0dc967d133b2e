"""Reads the grey levels of a ROS map's image or of a heightmap."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from qventure.errors import QventureError
from qventure.maps.grid import Frame, Header, Heights, Mask, Scale

_FORMATS = ("PNG", "PPM", "BMP", "JPEG", "TIFF", "GIF")
_FAINT_TINT = 0.03  # such as painting programs leave in grey
# Pillow keeps only the upper byte of these.
_DEEP_CHANNELS = {"LA;16B": 2, "RGB;16B": 3, "RGBA;16B": 4}


class Pixels(NamedTuple):
    """The bottom row comes first."""

    colours: NDArray[Any]
    """Shaped (height, width, 1 or 3)."""
    opacity: NDArray[Any] | int
    white: int
    """The level of white, and of full opacity."""


def image_size(path: Path) -> tuple[int, int]:
    with _opened(path) as image:
        return image.width, image.height


def read_pixels(path: Path) -> Pixels:
    with _opened(path) as image:
        clear = image.info.get("transparency")
        if channels := _DEEP_CHANNELS.get(str(image.tile[0].args)):
            levels, white = _deep_levels(path, channels), 65535
        elif image.mode.startswith("I"):
            levels, white = np.asarray(image)[..., None], 65535
        else:
            mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
            plain = image.convert(mode + "A" * image.has_transparency_data)
            levels, white, clear = np.atleast_3d(np.asarray(plain)), 255, None
    levels = levels[::-1]
    if levels.shape[2] in (2, 4):
        return Pixels(levels[..., :-1], levels[..., -1], white)
    return Pixels(levels, white if clear is None else (levels != clear).any(2) * white, white)


def open_heightmap(path: Path, scale: Scale) -> Header:
    def load() -> tuple[Mask, Heights]:
        colours, opacity, white = read_pixels(path)
        free = np.broadcast_to(np.greater(opacity, 0), colours.shape[:2])
        if (np.ptp(colours, axis=2)[free] > _FAINT_TINT * white).any():
            raise QventureError(
                f"{path} is in colour. A heightmap is grey, from low black to high."
            )
        lowest, highest = scale.height_range or (0, white)
        heights = colours.mean(2, dtype=np.float32) * ((highest - lowest) / white) + lowest
        return free, heights.astype(np.float32, copy=False)

    cell = (scale.cell_size,) * 2 if scale.cell_size else None
    notes = () if scale.height_range else ("Heights are grey levels, until height_range is set.",)
    frame = Frame(step=cell or (1.0, 1.0))
    return Header(path, "PNG heightmap", *image_size(path), cell, frame, load, notes)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    # Pillow's own limit would hide the size, which the header's check needs for its advice.
    limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        with Image.open(path, formats=_FORMATS) as image:
            yield image
    except (OSError, ValueError, SyntaxError) as error:
        raise QventureError(f"Cannot read the image {path}: {error}") from None
    finally:
        Image.MAX_IMAGE_PIXELS = limit


def _deep_levels(path: Path, channels: int) -> NDArray[Any]:
    import av  # slow to import, and seldom needed

    with path.open("rb") as file, av.open(file, "r", format="png_pipe") as container:
        frame = next(container.decode(video=0))
    rows = np.frombuffer(memoryview(frame.planes[0]), ">u2").reshape(frame.height, -1)
    channels = max(channels, len(frame.format.components))  # a clear colour becomes a channel
    return rows[:, : frame.width * channels].reshape(frame.height, frame.width, channels)
