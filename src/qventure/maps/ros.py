"""ROS and Nav2 maps: a YAML file that names an image."""

import math
import shutil
from collections import Counter
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal

import numpy as np
import yaml
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from qventure.errors import QventureError
from qventure.maps.grid import Coordinate, Frame, Header, Mask, Scale, Size
from qventure.maps.images import image_size, read_pixels
from qventure.settings import Fraction, Settings

_MOST_BYTES = 100_000
_UNKNOWN_GREY = 205 / 255  # what map savers write, whatever thresholds they put beside it

# Some savers write a yaw of nan for a map that is not turned.
_Yaw = Annotated[
    float,
    Field(allow_inf_nan=True),
    BeforeValidator(lambda text: "nan" if str(text).lower() == ".nan" else text),
    AfterValidator(lambda yaw: 0.0 if math.isnan(yaw) else math.fmod(yaw, math.tau)),
]
_Lower = BeforeValidator(lambda word: str(word).lower())


class _Description(Settings):
    model_config = ConfigDict(extra="ignore")

    image: str = Field(min_length=1)
    resolution: Size
    origin: tuple[Coordinate, Coordinate, _Yaw]
    negate: bool
    free_thresh: Fraction
    occupied_thresh: Fraction
    mode: Annotated[Literal["trinary", "scale", "raw"], _Lower] = "trinary"


def open_ros(path: Path, scale: Scale) -> Header:
    described = _read_description(path)
    image = _image_of(path, described)
    if not image.is_file():
        beside = path.with_name(PureWindowsPath(described.image).name or "map.pgm")
        hint = f" For the one beside it, write image: {beside.name}" if beside.is_file() else ""
        raise QventureError(f"{path} names the image {image}, which does not exist.{hint}")

    def load() -> tuple[Mask, None]:
        colours, opacity, white = read_pixels(image)
        most = white * colours.shape[2]
        is_free = _free_greys(np.arange(most + 1) / most, described)
        sums = colours.sum(2, dtype=np.int32) if colours.shape[2] > 1 else colours[..., 0]
        return is_free[sums] & np.equal(opacity, white), None

    x, y, yaw = described.origin
    cell = (described.resolution,) * 2
    return Header(path, "ROS map", *image_size(image), cell, Frame((x, y), cell, yaw), load)


def copy_ros(path: Path, folder: Path) -> None:
    described = _read_description(path)
    image = _image_of(path, described)
    shutil.copyfile(image, folder / image.name)
    fields = described.model_dump(mode="json") | {"image": image.name}
    (folder / path.name).write_text(yaml.safe_dump(fields), "utf-8")


def _image_of(path: Path, described: _Description) -> Path:
    return path.parent / Path(described.image).expanduser()


def _free_greys(greys: Any, described: _Description) -> Mask:
    """For levels from 0 to 1."""
    if described.mode == "raw":
        occupancy, unknown = greys * 255 / 100, False
    else:
        lightness = 1 - greys if described.negate else greys
        occupancy, unknown = 1 - lightness, abs(lightness - _UNKNOWN_GREY) < 0.75 / 255
    free: Mask = (occupancy < described.free_thresh) & (occupancy <= described.occupied_thresh)
    return np.where(unknown, False, free)


def _read_description(path: Path) -> _Description:
    if path.stat().st_size > _MOST_BYTES:
        raise QventureError(
            f"{path} is too long for a ROS map's YAML, at over {_MOST_BYTES:,} bytes."
        )
    try:
        # Every value stays text, since YAML's own types would misread 5e-2 and an image named 01.
        text = path.read_bytes()
        tree, fields = yaml.compose(text, yaml.BaseLoader), yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise QventureError(f"Cannot read {path} as YAML: {' '.join(str(error).split())}") from None
    if not (tree and isinstance(fields, dict)):
        raise QventureError(f"{path} is not a ROS map. It should have a line like image: map.pgm")
    for name, count in Counter(key.value for key, _ in tree.value).items():
        if count > 1:
            raise QventureError(f"{path} sets {name} twice.")
    return _Description.of_file(path, fields)
