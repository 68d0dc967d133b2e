import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plans import write_esri, write_movingai, write_ros
from qventure import QventureError, read_map
from qventure.maps.resampling import gentle, lay_over, wholly_free

sizes = st.sampled_from([0.25, 0.4, 1, 1.5, 2, 3.7])


@given(st.integers(0, 1000), sizes, sizes)
def test_a_tile_is_free_exactly_when_every_cell_under_it_is(seed, across, along):
    free = np.random.default_rng(seed).random((9, 11)) < 0.85
    tiles = wholly_free(free, (across, along))
    assert tiles.shape == (int(9 / along), int(11 / across))
    for (row, column), is_free in np.ndenumerate(tiles):
        rows, columns = (
            slice(int(index * size + 1e-9), math.ceil((index + 1) * size - 1e-9))
            for index, size in ((row, along), (column, across))
        )
        assert is_free == free[rows, columns].all()


def test_a_step_is_too_steep_on_both_its_sides():
    ground = read_map(write_esri([[0, 0, 0, 1, 1, 1]] * 2))
    assert gentle(ground, 44)[0].tolist() == [True, True, False, False, True, True]
    assert gentle(ground, 45).all()


def test_a_slope_is_measured_down_its_steepest_line():
    ground = read_map(write_esri(np.add.outer([0, 3, 6], [0, 4, 8]), cellsize=5))
    assert (gentle(ground, 45).all(), gentle(ground, 44).any()) == (True, False)


def test_heights_are_laid_under_a_floor_plan_where_its_frame_says():
    plan = read_map(write_ros(np.full((2, 4), 254, np.uint8), resolution=1, origin=[1, 0, 0]))
    ground = read_map(write_esri([[0, 4, 8, -9999]] * 2, xllcorner=700, cellsize=2))
    with pytest.raises(QventureError, match="set elevation_origin"):
        lay_over(plan, ground, None)
    assert lay_over(plan, ground, (700, 0)).heights[0].tolist() == [1, 3, 5, 7]
    assert lay_over(plan, ground, (701.5, 0)).free[0].tolist() == [True, True, True, False]


def test_a_plan_with_no_frame_has_its_top_row_at_the_far_side():
    plan = read_map(write_movingai(". ."), cell_size=1)
    assert lay_over(plan, read_map(write_esri([[5], [9]])), None).heights.tolist() == [[5], [9]]
