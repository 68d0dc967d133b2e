import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.lib.stride_tricks import sliding_window_view

from qventure.learn.windows import Windows, distinct_windows, interleave

# Few values, so that windows repeat. Those that differ only in high bits are a hash's worst case.
LABELS = st.sampled_from([0, 1, 2**24, 2**31, 2**32 - 1])
GRIDS = arrays(
    np.uint32, array_shapes(min_dims=3, max_dims=3, min_side=4, max_side=9), elements=LABELS
)


def test_only_the_windows_over_a_change_are_new():
    grid = np.zeros((3, 3, 5), np.uint32)
    grid[1:, 0, 2] = 7
    windows = distinct_windows(grid, kernel=3, stride=2)
    assert windows.labels.tolist() == [[[0, 2]], [[1, 3]], [[1, 3]]]
    assert windows.places.tolist() == [0, 0, 1, 1]
    assert windows.contents[:, :3].tolist() == [[0, 0, 0], [0, 0, 7], [0, 0, 0], [7, 0, 0]]


@given(GRIDS, st.sampled_from([3, 4]), st.integers(1, 3))
def test_each_window_is_kept_exactly_once_for_its_place(grid, kernel, stride):
    windows = distinct_windows(grid, kernel, stride)
    plain = sliding_window_view(grid, (kernel, kernel), axis=(1, 2))[:, ::stride, ::stride]
    assert np.array_equal(windows.contents[windows.labels].reshape(plain.shape), plain)
    places = windows.places[windows.labels].reshape(len(grid), -1)
    assert (places == np.arange(places.shape[1])).all()
    kept = np.column_stack([windows.places, windows.contents])
    assert len(np.unique(kept, axis=0)) == len(kept)


@pytest.mark.parametrize(
    ("count", "padded"), [(1, 1), (15, 15), (17, 18), (1025, 1152), (2048, 2048)]
)
def test_padding_rounds_the_count_up_to_an_eighth_of_its_power_of_two(count, padded):
    places = np.arange(count)
    windows = Windows(places[:, None], places, labels=None).padded()
    assert len(windows.contents) == len(windows.places) == padded
    assert np.array_equal(windows.places[:count], places)


@given(arrays(np.uint8, st.tuples(st.integers(1, 3), st.just(4), *[st.integers(1, 9)] * 2)))
def test_interleaving_moves_the_frames_last(stacks):
    assert np.array_equal(interleave(stacks), stacks.transpose(0, 2, 3, 1))
