import json
import math
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from plans import OFFICE, free_cells, greys, write_movingai, write_ros
from qventure import QventureError, read_map
from qventure.cli.main import main

GREY = greys(OFFICE)
UNKNOWN_IS_CLEAR = np.dstack([np.where(GREY == 205, 255, GREY), (GREY != 205) * 255]).astype("u1")


@pytest.mark.parametrize(
    ("picture", "changes"),
    [
        (GREY, {}),
        (GREY, {"free_thresh": 0.25, "mode": "Trinary"}),
        (255 - GREY, {"negate": "true", "free_thresh": 0.25}),
        (GREY.astype(np.uint16) * 257, {"free_thresh": 0.25}),
        (GREY.astype(np.uint16) * 257, {"suffix": ".png"}),
        (GREY == 254, {"suffix": ".png"}),
        (np.dstack([GREY] * 3), {"suffix": ".bmp", "free_thresh": 0.25}),
        (Image.fromarray(GREY).quantize(3), {"suffix": ".png"}),
        (UNKNOWN_IS_CLEAR, {"suffix": ".png", "mode": "scale"}),
        (np.select([GREY == 0, GREY == 205], [100, 255]).astype("u1"), {"mode": "raw"}),
        (GREY, {"resolution": "5e-1", "origin": "[0, 0, -nan]", "robot": "ignored"}),
    ],
)
def test_a_ros_map_reads_the_same_however_it_was_saved(picture, changes):
    found = read_map(write_ros(picture, **changes))
    np.testing.assert_array_equal(found.free, free_cells(OFFICE))
    assert found.header.frame.to_map((1.5, 4.5)).tolist() == [0.75, 2.25]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_text_is_read_and_the_image_is_beside_the_yaml(encoding):
    Path("maps").mkdir()
    text = Path(write_ros(GREY)).read_text()
    Path("plan.pgm").rename("maps/plan.pgm")
    Path("maps/plan.YML").write_text(text, encoding, newline="\r\n")
    assert read_map("maps/plan.YML").free.sum() == 33


def test_the_origin_shifts_and_turns_the_map():
    frame = read_map(write_ros(GREY, origin=[-1, 2, math.pi / 2])).header.frame
    assert frame.to_map((1.5, 6.5)) == pytest.approx([-4.25, 2.75])
    assert frame.from_map((-4.25, 2.75)).tolist() == [1.5, 6.5]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"image": "gone.pgm"}, r"gone\.pgm, which does not exist"),
        ({"image": "/elsewhere/plan.pgm"}, r"write image: plan\.pgm"),
        ({"image": "plan.yaml"}, "Cannot read the image"),
        ({"resolution": "0,05"}, "resolution cannot be '0,05'"),
        ({"resolution": 0}, "resolution cannot be"),
        ({"origin": "[-1,5, 2,0, 0,0]"}, "origin cannot be"),
        ({"origin": "[0, 0"}, "as YAML"),
        ({"negate": None}, "negate is missing"),
        ({"negate": "0\nnegate: 1"}, "sets negate twice"),
        ({"free_thresh": 19.6}, "free_thresh cannot be"),
    ],
)
def test_a_faulty_ros_map_is_explained(changes, message):
    with pytest.raises(QventureError, match=message):
        read_map(write_ros(GREY, **changes))


def test_a_ros_maps_image_is_not_taken_for_a_heightmap():
    write_ros(GREY, suffix=".png")
    with pytest.raises(QventureError, match=r"Give plan\.yaml"):
        read_map("plan.png")


def test_a_movingai_map_begins_at_its_top_left():
    found = read_map(write_movingai(".GS# OTW."))
    assert found.free.tolist() == [[True, True, True, False], [False, False, False, True]]
    assert found.as_dict()["cell_size"] is None


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("..\n", "Rows are missing"),
        ("..\n..\n..", "more rows"),
        ("..\n.", "Row 2 .* has 1 cells"),
        ("..\n.x", "Row 2 .* holds 'x'"),
    ],
)
def test_a_faulty_movingai_map_is_explained(rows, message):
    Path("plan.map").write_text(f"type octile\nheight 2\nwidth 2\nmap\n{rows}")
    with pytest.raises(QventureError, match=message):
        read_map("plan.map")


def test_a_huge_image_is_refused_from_its_header():
    write_ros(GREY)
    Path("plan.pgm").write_bytes(b"P5\n30000 30000\n255\n")
    with pytest.raises(QventureError, match="shrink it 4 times, to a tile size of 2 m"):
        read_map("plan.yaml")


def test_the_command_reports_and_draws_a_map_and_overwrites_nothing(capsys):
    main(["map", write_ros(GREY, origin=[1, 2, 0.3]), "--json", "--out", "seen.png"])
    assert json.loads(capsys.readouterr().out) == {
        "kind": "ROS map",
        "width": 12,
        "height": 6,
        "cell_size": 0.5,
        "free_cells": 33,
        "height_range": None,
        "origin": [1, 2, 0.3],
    }
    with Image.open("seen.png") as picture:
        assert picture.width > 1000
    with pytest.raises(QventureError, match="already exists"):
        read_map("plan.yaml", out="seen.png")
    with pytest.raises(QventureError, match="cell_size does not apply"):
        read_map("plan.yaml", cell_size=1)
