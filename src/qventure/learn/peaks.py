"""Reads how strong each feature is at its peak in an image, and where that is.

What matters in a picture is often how things lie to each other, wherever they are. A fully
connected layer must learn that again for each place, and a peak learns it once.
"""

from typing import Any

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from qventure.learn.encoder import Cells
from qventure.learn.windows import Labels

Floats = NDArray[np.float32]

_REACH = 1.5  # of the coordinates, which then vary about as much as 1 does


class Peaks(nn.Module):
    """Gives three numbers a feature: its strength, and that times the peak's row and column."""

    factors: Tensor

    def __init__(self, height: int, width: int, channels: int, features: int) -> None:
        super().__init__()
        self.weight, bias = nn.Linear(channels, features).parameters()
        # A bias for each place lets a feature attend to one part of the image.
        self.bias = nn.Parameter(bias.detach().repeat(height * width, 1))
        axes = (torch.linspace(-_REACH, _REACH, side) for side in (height, width))
        self.register_buffer("factors", torch.cartesian_prod(torch.ones(1), *axes))

    def forward(self, cells: Cells) -> Tensor:
        if not cells.rows.is_cpu or torch.compiler.is_exporting():
            return self.plainly(cells.spread())
        count, labels = len(cells.rows), cells.labels
        labels = np.arange(count, dtype=np.uint32) if labels is None else labels
        arguments = cells.rows, self.weight, self.bias, labels.reshape(-1, cells.places)
        return self._describe(*_Peaks.apply(*arguments))

    def plainly(self, cells: Tensor) -> Tensor:
        """The same in plain PyTorch, from cells shaped (batch, places, channels)."""
        return self._describe(*(functional.linear(cells, self.weight) + self.bias).max(1))

    def _describe(self, peaks: Tensor, places: Tensor) -> Tensor:
        factors = functional.embedding(places, self.factors).transpose(1, 2)
        return (peaks.relu()[:, None] * factors).flatten(1)


class _Peaks(torch.autograd.Function):
    """Only a peak's own cell has a gradient, so the backward pass needs no matrix product."""

    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor, labels: Labels
    ) -> tuple[Tensor, Tensor]:
        ctx.rows, ctx.weight = rows, weight
        responses = functional.linear(rows, weight).float().numpy()
        peaks, ctx.places = _find_peaks(responses, bias.detach().numpy(), labels)
        ctx.labels = labels
        return torch.from_numpy(peaks), torch.from_numpy(ctx.places.view(np.int32))

    @staticmethod
    def backward(ctx: Any, gradients: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        tensors = gradients, ctx.rows, ctx.weight
        slopes, rows, weight = (each.detach().float().contiguous().numpy() for each in tensors)
        found = _trace_back(slopes, ctx.places, ctx.labels, rows, weight)
        return *map(torch.from_numpy, found), None


@njit(cache=True, nogil=True)
def _find_peaks(
    responses: Floats, bias: Floats, labels: Labels
) -> tuple[Floats, NDArray[np.uint32]]:
    shape = len(labels), bias.shape[1]
    peaks, places = np.full(shape, -np.inf, np.float32), np.zeros(shape, np.uint32)
    for sample in range(len(labels)):
        best, where = peaks[sample], places[sample]
        for place in range(len(bias)):
            response, offset = responses[labels[sample, place]], bias[place]
            for feature in range(len(best)):
                value = response[feature] + offset[feature]
                higher = value > best[feature]
                where[feature] = np.uint32(place) if higher else where[feature]
                best[feature] = value if higher else best[feature]
    return peaks, places


@njit(cache=True, nogil=True, fastmath=True)
def _trace_back(
    slopes: Floats, places: NDArray[np.uint32], labels: Labels, rows: Floats, weight: Floats
) -> tuple[Floats, Floats, Floats]:
    """The gradients of the rows, the weight and the bias."""
    of_rows, of_weight = np.zeros_like(rows), np.zeros_like(weight)
    of_bias = np.zeros((labels.shape[1], len(weight)), np.float32)
    for sample in range(len(labels)):
        for feature in range(len(weight)):
            slope, place = slopes[sample, feature], places[sample, feature]
            if not slope:
                continue
            row = labels[sample, place]
            of_bias[place, feature] += slope
            for channel in range(weight.shape[1]):
                of_rows[row, channel] += slope * weight[feature, channel]
            for channel in range(weight.shape[1]):
                of_weight[feature, channel] += slope * rows[row, channel]
    return of_rows, of_weight, of_bias
