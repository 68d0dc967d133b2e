"""Scorers value each action from its own row of numbers, with weights that the actions share.

They give what an action adds to the state's value, shaped (batch, actions, atoms).
"""

import math

from torch import Tensor, nn
from torch.nn import functional

from qventure.envs.spaces import Part


class Scorer(nn.Module):
    output: nn.Linear
    """The result is proportional to this layer's weights."""


class OptionScorer(Scorer):
    """For actions whose worth depends on the whole state."""

    _UNITS, _SCALE = 64, 0.3

    def __init__(self, part: Part, hidden_units: int, atoms: int) -> None:
        super().__init__()
        self.row = nn.Linear(part.shape[1], self._UNITS)
        self.context = nn.Linear(hidden_units, self._UNITS)
        self.output = nn.Linear(self._UNITS, atoms)
        self.output.weight.detach().mul_(0.1)

    def forward(self, rows: Tensor, hidden: Tensor) -> Tensor:
        mixed = self.row(rows) + self.context(hidden)[:, None]
        added: Tensor = self.output(mixed.relu_()) * self._SCALE
        return added


class CandidateScorer(Scorer):
    """For actions so alike that their gaps would drown in the noise of the state's value.

    Their own numbers rank them, and the state says only how much a gap matters. The best adds
    nothing, so the ranking is learned from random actions alone. Otherwise it would learn which
    rows go with good states, and not which are good choices. A row of zeros is no candidate.
    """

    _UNITS, _SCALE = (64, 32), 0.1

    def __init__(self, part: Part, hidden_units: int, atoms: int, logits: bool) -> None:
        super().__init__()
        self._logits = logits
        first, second = self._UNITS
        self.row = nn.Sequential(
            nn.Linear(part.shape[1], first), nn.ReLU(inplace=True), nn.Linear(first, second)
        )
        self.output = nn.Linear(second, 1, bias=False)
        self.stakes = nn.Linear(hidden_units, atoms)
        self.stakes.weight.detach().mul_(0.1)

    def forward(self, rows: Tensor, hidden: Tensor) -> Tensor:
        scores = self.output(self.row(rows).relu_())
        absent = rows.abs().sum(2, keepdim=True) == 0
        best = scores.masked_fill(absent, -math.inf).amax(1, keepdim=True)
        gaps = (scores - best).masked_fill(absent, 0)
        stakes = self.stakes(hidden)[:, None]
        added: Tensor = gaps * (
            stakes if self._logits else functional.softplus(stakes) * self._SCALE
        )
        return added
