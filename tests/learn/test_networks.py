import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from qventure.envs.interface import Spaces
from qventure.learn.config import Config
from qventure.learn.networks import Architecture, QNetwork


def make_network(shape, actions=6, **options):
    torch.manual_seed(0)
    return QNetwork(Architecture.of(Config(**options), Spaces(shape, actions)))


def random_frames(size):
    return np.random.default_rng(0).integers(256, size=(5, 4, size, size), dtype=np.uint8)


def test_the_plain_network_has_the_published_size():
    sizes = [weight.numel() for weight in make_network((4, 84, 84)).parameters()]
    assert sum(sizes) == 8_224 + 32_832 + 36_928 + 1_606_144 + 3_078


@pytest.mark.parametrize(
    ("encoder", "size"), [("nature", 84), ("nature", 45), ("small", 42), ("small", 37)]
)
def test_the_tuned_layers_compute_ordinary_convolutions(encoder, size):
    network, frames = make_network((4, size, size), encoder=encoder), random_frames(size)
    network.standardise(frames)
    x = (torch.tensor(frames) - network.centre.permute(2, 0, 1)) * network.scale
    for layer in network.convolutions:
        x = functional.conv2d(x, layer.weight.permute(0, 3, 1, 2), layer.bias, layer.stride).relu()
    plain = network.output(network.hidden(x.permute(0, 2, 3, 1).flatten(1)))
    tuned = network(torch.tensor(frames))[..., 0]
    assert_close(tuned, plain)
    weights = list(network.parameters())
    assert_close(*(torch.autograd.grad(outputs.sum(), weights) for outputs in (tuned, plain)))
    narrow = network.working_copy(torch.bfloat16)(torch.tensor(frames))[..., 0]
    assert_close(narrow, plain, atol=2e-3, rtol=0)


def test_dueling_adds_centred_advantages_to_the_value():
    network = make_network((2,), actions=3, dueling=True)
    with torch.no_grad():
        network.output.weight.zero_()
        network.output.bias.copy_(torch.tensor([10.0, 1.0, 2.0, 6.0]))
    assert network.q_values(np.zeros((1, 2), np.float32)).tolist() == [[8, 9, 13]]


def test_standardising_vectors_leaves_a_constant_feature_finite():
    network = make_network((2,))
    network.standardise(np.array([[1, 5], [9, 5]], np.float32))
    assert (network.centre.tolist(), network.scale.tolist()) == ([5, 5], [0.25, 1])
