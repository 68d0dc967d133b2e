import torch
from torch.testing import assert_close

from qventure.learn.adam import Adam


def test_steps_equal_pytorchs_whatever_the_gradients_layout():
    torch.manual_seed(0)
    ours = [torch.randn(3, 5), torch.randn(4)]
    theirs = [weight.clone() for weight in ours]
    adam, reference = Adam(ours, 0.9, 0), torch.optim.Adam(theirs, lr=0.1, betas=(0.9, 0.9))
    for _ in range(5):
        gradients = [torch.randn(5, 3).T, torch.randn(4)]
        adam.step(gradients, 0.1)
        for weight, gradient in zip(theirs, gradients, strict=True):
            weight.grad = gradient
        reference.step()
    assert_close(ours, theirs)


def test_weight_decay_shrinks_matrices_and_leaves_biases():
    weights = [torch.ones(1, 1), torch.ones(1)]
    Adam(weights, 0.9, weight_decay=2).step([torch.zeros(1, 1), torch.zeros(1)], 0.125)
    assert [weight.item() for weight in weights] == [0.75, 1]
