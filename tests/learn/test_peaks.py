import numpy as np
import pytest
import torch
from torch.testing import assert_close

from qventure.learn.encoder import Cells
from qventure.learn.peaks import Peaks


def test_each_feature_is_read_where_it_is_strongest():
    peaks = Peaks(height=1, width=3, channels=2, features=2)
    peaks.weight.data = torch.tensor([[1.0, 0], [1, -1]])
    peaks.bias.data = torch.tensor([[0.0, 0], [0, 0], [-9, 5]])
    cells = Cells(torch.tensor([[1.0, 0], [4, 2], [7, 9]]), None, places=3)
    assert peaks(cells).tolist() == [[4, 3, -6, -4.5, 0, 4.5]]


@pytest.mark.parametrize("shared", [False, True])
def test_outputs_and_gradients_are_those_of_a_plain_maximum(shared):
    torch.manual_seed(0)
    peaks, rows = Peaks(2, 3, 3, 20), torch.randn(24, 3, requires_grad=True)
    peaks.bias.data.normal_()
    labels = np.random.default_rng(0).integers(24, size=(7, 6), dtype=np.uint32) if shared else None
    cells = Cells(rows, labels, places=6)
    both = peaks(cells), peaks.plainly(cells.spread())
    assert_close(*both)
    slopes, inputs = torch.randn_like(both[0]), [rows, *peaks.parameters()]
    assert_close(*(torch.autograd.grad(found, inputs, slopes) for found in both))
