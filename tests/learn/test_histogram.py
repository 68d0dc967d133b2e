import numpy as np
import pytest
import torch
from scipy.stats import entropy, norm

from qventure.learn.config import Config
from qventure.learn.histogram import BINS, Histogram


def test_the_loss_is_the_divergence_from_a_blurred_target_for_the_action_taken():
    histogram = Histogram(Config(histogram_weight=0.5, hidden_units=1), actions=2)
    logits = np.random.default_rng(0).normal(size=(3, BINS))  # shared, then each action's
    histogram.bias.data = torch.tensor(logits).flatten().float()
    found = histogram(torch.ones(2, 1), torch.tensor([1, 0]), torch.tensor([[0.3], [70.0]]))
    centres = np.arange(-2, 4.1, 0.25)
    expected = [
        entropy(norm.pdf(centres, target, 0.1875), np.exp(logits[0] + logits[row]))
        for target, row in ((0.3, 2), (4, 1))
    ]
    assert found.tolist() == pytest.approx(0.5 * np.array(expected), rel=1e-4)
