import numpy as np
import torch

from qventure.envs.interface import Spaces
from qventure.learn.config import Config
from qventure.learn.networks import Architecture, QNetwork


def make_network(shape, actions=6, **options):
    torch.manual_seed(0)
    return QNetwork(Architecture.of(Config(**options), Spaces(shape, actions)))


def test_the_plain_network_has_the_published_size():
    sizes = [weight.numel() for weight in make_network((4, 84, 84)).parameters()]
    assert sum(sizes) == 8_224 + 32_832 + 36_928 + 1_606_144 + 3_078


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
