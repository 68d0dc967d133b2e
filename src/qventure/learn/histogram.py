"""A second loss for a scalar head, which only training uses.

Sorting targets into bins gives the hidden layers a far richer signal than one error does
(Farebrother et al., "Stop regressing"). Values still come from the scalar head, which follows
small differences sooner.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from qventure.learn.config import Config
from qventure.learn.losses import categorical_loss
from qventure.learn.targets import take_actions

# These suit clipped rewards and rescaled values. Targets beyond them count as the outermost.
LOWEST, HIGHEST, BINS = -2.0, 4.0, 25
_BLUR = 0.75 * (HIGHEST - LOWEST) / (BINS - 1)


class Histogram(nn.Module):
    centres: Tensor

    def __init__(self, config: Config, actions: int) -> None:
        super().__init__()
        self._share, rows = config.histogram_weight, (1 + actions) * BINS
        self.weight = nn.Parameter(torch.zeros(rows, config.hidden_units))
        self.bias = nn.Parameter(torch.zeros(rows))
        self.register_buffer("centres", torch.linspace(LOWEST, HIGHEST, BINS), persistent=False)

    def forward(self, hidden: Tensor, actions: Tensor, target: Tensor) -> Tensor:
        """The weighted loss of each row."""
        outputs = functional.linear(hidden, self.weight, self.bias).unflatten(1, (-1, BINS))
        logits = outputs[:, 0] + take_actions(outputs, actions + 1)
        distances = (self.centres - target.clamp(LOWEST, HIGHEST)) / _BLUR
        return self._share * categorical_loss(logits, (-0.5 * distances.square()).softmax(1))
