import numpy as np
import torch

from qventure.envs.spaces import Part, Spaces
from qventure.learn.config import Config
from qventure.learn.networks import Architecture, QNetwork
from toys import vectors


def make_network(spaces, **options):
    torch.manual_seed(0)
    return QNetwork(Architecture.of(Config(**options), spaces))


def test_the_plain_network_has_the_published_size():
    sizes = [weight.numel() for weight in make_network(Spaces.of_frames(4, 84, 6)).parameters()]
    assert sum(sizes) == 8_224 + 32_832 + 36_928 + 1_606_144 + 3_078


def test_dueling_adds_centred_advantages_to_the_value():
    spaces = vectors(2, actions=3)
    network = make_network(spaces, dueling=True)
    with torch.no_grad():
        network.output.weight.zero_()
        network.output.bias.copy_(torch.tensor([10.0, 1.0, 2.0, 6.0]))
    assert network.q_values(spaces.unmasked(np.zeros((1, 2), np.float32))).tolist() == [[8, 9, 13]]


def test_standardising_vectors_leaves_a_constant_feature_finite():
    spaces = vectors(2, actions=3)
    network = make_network(spaces)
    network.standardise(spaces.unmasked(np.array([[1, 0.1], [9, 0.1]] * 3, np.float32)))
    (reader,) = network.readers
    assert (reader.centre[0], reader.scale.tolist()) == (5, [0.25, 1])


def test_categories_are_read_as_one_hot_vectors():
    part = Part("categories", (2,), "int64", ranges=((-1, 1), (7, 8)))
    (reader,) = make_network(Spaces((part,), actions=2)).readers
    one_hot = torch.tensor([[1.0, 0, 0, 0, 1], [0, 0, 1, 1, 0]])
    torch.testing.assert_close(reader([torch.tensor([[-1, 8], [1, 7]])]), one_hot @ reader.weight)


def test_either_channel_order_gives_the_same_values():
    images = np.random.default_rng(0).integers(256, size=(4, 20, 24, 3), dtype=np.uint8)
    values = []
    for axis, batch in enumerate([images, np.moveaxis(images, 3, 1).copy()]):
        spaces = Spaces((Part("image", batch.shape[1:], "uint8", height_axis=axis),), actions=2)
        network = make_network(spaces)
        network.standardise(spaces.unmasked(batch))
        values.append(network.q_values(spaces.unmasked(batch)))
    assert torch.equal(*values)
