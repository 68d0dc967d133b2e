import math
import zlib
from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.transform import Affine

from plans import write_esri
from qventure import QventureError, read_map
from qventure.cli.main import main
from qventure.maps import esri

HEIGHTS = [[10.1, 11, 12], [13, 14, 15.5]]
UTM = {"xllcorner": 500_000, "yllcorner": 4_000_000, "cellsize": 2}
COLORADO = {"xllcorner": -105, "yllcorner": 39.999, "cellsize": 0.001}


def write_geotiff(crs, placing, heights=HEIGHTS, **tags):
    bands = np.array(heights, np.float32).reshape(-1, 2, 3)
    with rasterio.open(
        "ground.tif", "w", "GTiff", 3, 2, len(bands), crs, placing, "float32"
    ) as file:
        file.write(bands)
        for name, value in tags.items():
            setattr(file, name, value)
    return "ground.tif"


def test_a_grid_lies_in_the_same_place_by_its_corner_or_its_centre():
    by_centre = {"xllcorner": None, "yllcorner": None, "XLLCENTER": 500_001, "YLLCENTER": 4_000_001}
    for heading in (UTM, UTM | by_centre):
        found = read_map(write_esri(HEIGHTS, **heading))
        assert found.header.frame.to_map((0.5, 0.5)).tolist() == [500_001, 4_000_001]
        assert found.heights[0].tolist() == [13, 14, 15.5]
        assert found.as_dict()["height_range"] == [10.1, 15.5]


@pytest.mark.parametrize(
    ("value", "declared"),
    [("nan", "nan"), (0, 0), (-9999, None), ("-3.4028235e+38", "-3.40282346639e+38")],
)
def test_no_data_is_not_free(value, declared):
    found = read_map(write_esri([[value, 1], [2, 3]], NODATA_value=declared))
    assert found.free.tolist() == [[True, True], [False, True]]
    assert found.as_dict()["height_range"] == [1, 3]


def test_cells_may_be_oblong_and_rows_may_wrap(monkeypatch):
    monkeypatch.setattr(esri, "_CHUNK", 3)
    file = Path(write_esri(HEIGHTS, cellsize=None, dx=2, dy=3))
    file.write_text(file.read_text().replace("11 ", "11\n"), "utf-8-sig", newline="\r\n")
    found = read_map(file)
    assert found.as_dict()["cell_size"] == [2, 3]
    np.testing.assert_allclose(found.heights[::-1], HEIGHTS)


def test_degrees_are_never_taken_for_metres():
    file = write_esri(HEIGHTS, **COLORADO)
    with pytest.raises(QventureError, match="Set units to degrees or metres"):
        read_map(file)
    # At 40 degrees north, a degree is 85,394 m eastwards and 111,035 m northwards.
    assert read_map(file, units="degrees").header.cell == pytest.approx(
        (85.394, 111.035), abs=0.001
    )
    assert read_map(file, units="Meters").header.cell == (0.001, 0.001)
    Path("ground.prj").write_text('GEOGCS["GCS_WGS_1984",UNIT["Degree",0.0174532925199433]]')
    assert read_map(file).header.cell[0] == pytest.approx(85.394, abs=0.001)


def test_a_grid_in_feet_asks_what_its_heights_are_in():
    file = write_esri(HEIGHTS, **UTM)
    Path("ground.prj").write_text('PROJCS["x",GEOGCS["y",UNIT["Degree",1]],UNIT["Foot_US",0.3048]]')
    with pytest.raises(QventureError, match="Set height_units"):
        read_map(file)
    found = read_map(file, height_units="feet")
    assert (found.header.cell[0], found.heights[0, 0]) == pytest.approx((0.6096, 3.9624))


@pytest.mark.parametrize(
    ("heights", "changes", "message"),
    [
        (HEIGHTS, {"nrows": 4}, "Rows are missing"),
        (HEIGHTS, {"nrows": 1}, "more values"),
        ([["1,5", 2]], {}, "no number.*1,5"),
        (HEIGHTS, {"cellsize": None}, "needs a line with cellsize"),
        (HEIGHTS, {"xllcenter": 1}, "one line with xllcorner"),
        (HEIGHTS, {"ncols": 10**6, "nrows": 10**6}, "the limit is"),
    ],
)
def test_a_faulty_grid_is_explained(heights, changes, message):
    with pytest.raises(QventureError, match=message):
        read_map(write_esri(heights, **changes))


@pytest.mark.parametrize(
    ("crs", "placing", "cell"),
    [
        ("EPSG:32613", Affine(2, 0, 500_000, 0, -2, 4_000_004), (2, 2)),
        ("EPSG:27700", Affine(2, 0, 400_000, 0, -2, 300_000), (2, 2)),
        ("EPSG:4326", Affine(0.001, 0, -105, 0, -0.001, 40.001), (85.394, 111.035)),
        # Web Mercator doubles lengths at 60 degrees north.
        ("EPSG:3857", Affine(10, 0, 0, 0, -10, 8_399_738), (5.01, 5.0)),
    ],
)
def test_a_geotiffs_cells_are_measured_on_the_ground(crs, placing, cell):
    found = read_map(write_geotiff(crs, placing, nodata=11))
    assert found.header.cell == pytest.approx(cell, abs=0.01)
    assert found.free.tolist() == [[True] * 3, [True, False, True]]
    assert found.header.frame.to_map((0, 2)) == pytest.approx([placing.c, placing.f])


def test_a_geotiff_may_be_turned_upside_down_or_scaled():
    placing = Affine.translation(500_000, 4_000_000) @ Affine.rotation(30) @ Affine.scale(2)
    found = read_map(write_geotiff("EPSG:32613", placing, scales=[2], offsets=[1], units=["ft"]))
    assert found.header.frame.yaw == pytest.approx(math.radians(30))
    assert found.heights[0, 1] == pytest.approx(23 * 0.3048)


def test_a_tiff_that_is_no_elevation_model_is_explained():
    placing = Affine(2, 0, 0, 0, -2, 4)
    with pytest.raises(QventureError, match="one band"):
        read_map(write_geotiff("EPSG:32613", placing, [HEIGHTS] * 3))
    with pytest.raises(QventureError, match="Set units"):
        read_map(write_geotiff(None, placing))
    Path("ground.tif").write_text("<VRTDataset/>")
    with pytest.raises(QventureError, match="as a GeoTIFF"):
        read_map("ground.tif")


def write_deep_png(levels, colour_type):
    def chunk(data):
        return (len(data) - 4).to_bytes(4) + data + zlib.crc32(data).to_bytes(4)

    size = levels.shape[1].to_bytes(4) + levels.shape[0].to_bytes(4)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in levels)
    chunks = (
        b"IHDR" + size + bytes([16, colour_type, 0, 0, 0]),
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    )
    Path("ground.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))


@pytest.mark.parametrize(
    ("colours", "alpha", "colour_type"), [(1, 0, 0), (1, 1, 4), (3, 0, 2), (3, 1, 6)]
)
def test_sixteen_bits_of_height_are_kept(colours, alpha, colour_type):
    levels = np.array([[300, 301, 302], [65535, 0, 40_000]])
    write_deep_png(np.dstack([levels] * colours + [levels != 302] * alpha), colour_type)
    found = read_map("ground.png", cell_size=2, height_range=(-1, 65534))
    assert found.heights.tolist() == (levels[::-1] - 1).tolist()
    assert found.free.sum() == 6 - alpha


def test_a_heightmap_takes_its_scale_from_the_user_and_must_be_grey(capsys):
    Image.fromarray(np.array([[0, 51], [255, 0]], np.uint8)).save("ground.png")
    main(
        [
            "map",
            "ground.png",
            "--cell-size",
            "0.02",
            "--height-range",
            "-0.5",
            "1",
            "--out",
            "a.svg",
        ]
    )
    assert "Heights: -0.5 to 1" in capsys.readouterr().out
    Image.new("RGB", (2, 2), "green").save("ground.png")
    with pytest.raises(QventureError, match="in colour"):
        read_map("ground.png")
