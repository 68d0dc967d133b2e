import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from torch.testing import assert_close

from qventure.learn import encoder
from qventure.learn.encoder import Encoder, choose_convolutions


def screens(size, changes, channels=4):
    """One background, with some pixels changed in each stack."""
    rng = np.random.default_rng(0)
    frames = np.tile(rng.integers(256, size=(size, size, channels), dtype=np.uint8), (12, 1, 1, 1))
    frames.flat[rng.integers(frames.size, size=changes)] = 255
    return torch.tensor(frames)


def assert_computes_ordinary_convolutions(name, frames):
    torch.manual_seed(0)
    shape = frames.shape[1:]
    tuned, centre = Encoder(shape, choose_convolutions(name, *shape[:2])), torch.rand(shape) * 255
    x = (frames - centre).permute(0, 3, 1, 2) / 100
    for layer in tuned.layers:
        x = functional.conv2d(x, layer.weight.permute(0, 3, 1, 2), layer.bias, layer.stride).relu()
    both = (
        tuned(frames, centre, torch.tensor(0.01)).spread().flatten(1),
        x.permute(0, 2, 3, 1).flatten(1),
    )
    assert_close(*both)
    assert both[0].shape[1] == np.prod(tuned.shape)
    slopes, weights = torch.randn_like(both[0]) / 100, list(tuned.parameters())
    assert_close(*(torch.autograd.grad(features, weights, slopes) for features in both))


@pytest.mark.parametrize("changes", [0, 100, 100_000])
@pytest.mark.parametrize(
    ("name", "size"), [("nature", 84), ("nature", 45), ("small", 42), ("small", 37)]
)
def test_outputs_and_gradients_are_those_of_ordinary_convolutions(name, size, changes):
    assert_computes_ordinary_convolutions(name, screens(size, changes))


@pytest.mark.parametrize("most_distinct", [0, 0.15, 0.3, 1])
def test_any_layer_can_be_the_first_plain_one(monkeypatch, most_distinct):
    monkeypatch.setattr(encoder, "MOST_DISTINCT", most_distinct)
    assert_computes_ordinary_convolutions("small", screens(42, changes=30))


@pytest.mark.parametrize("channels", [1, 3, 12])
def test_any_number_of_channels(channels):
    assert_computes_ordinary_convolutions("small", screens(21, 10, channels))


@given(st.sampled_from(["small", "nature"]), st.integers(5, 700), st.integers(5, 700))
def test_every_image_size_gets_convolutions_that_fit(name, height, width):
    for convolution in choose_convolutions(name, height, width):
        height, width = convolution.output_side(height), convolution.output_side(width)
        assert min(height, width) >= 1


def test_float_frames_are_read_like_bytes_and_left_alone():
    frames = screens(42, changes=30).float()
    assert_computes_ordinary_convolutions("small", frames)
    assert torch.equal(frames, screens(42, changes=30).float())
