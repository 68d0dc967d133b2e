"""Writes small map files for tests."""

from pathlib import Path

import numpy as np
from PIL import Image

GREYS = {".": 254, "#": 0, "?": 205}
OFFICE = """
    ############
    #....#..???#
    #....#.....#
    #..........#
    #....#..#..#
    ############
"""


def cells(drawing, zoom=1):
    """The first line of a drawing is the far side."""
    return np.array([list(line) for line in drawing.split()]).repeat(zoom, 0).repeat(zoom, 1)


def free_cells(drawing, zoom=1):
    return cells(drawing, zoom)[::-1] == "."


def greys(drawing, zoom=1):
    return np.vectorize(GREYS.get)(cells(drawing, zoom)).astype(np.uint8)


def write_ros(picture, name="plan", suffix=".pgm", **changes):
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(name + suffix)
    fields = {"image": name + suffix, "resolution": 0.5, "origin": [0, 0, 0], "negate": 0}
    fields |= {"occupied_thresh": 0.65, "free_thresh": 0.196} | changes
    lines = (f"{key}: {value}\n" for key, value in fields.items() if value is not None)
    Path(f"{name}.yaml").write_text("".join(lines))
    return f"{name}.yaml"


def write_movingai(drawing, name="plan.map"):
    rows = drawing.replace("#", "@").split()
    heading = ["type octile", f"height {len(rows)}", f"width {len(rows[0])}", "map"]
    Path(name).write_text("\n".join(heading + rows) + "\n")
    return name


def write_esri(heights, name="ground.asc", **changes):
    """The first row is the far side."""
    nrows, ncols = np.shape(heights)
    fields = {"ncols": ncols, "nrows": nrows, "xllcorner": 0, "yllcorner": 0, "cellsize": 1}
    lines = [f"{key} {value}" for key, value in (fields | changes).items() if value is not None]
    Path(name).write_text("\n".join(lines + [" ".join(map(str, row)) for row in heights]) + "\n")
    return name
