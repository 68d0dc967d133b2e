"""Readers turn parts of an observation into the first hidden layer's inputs, which are summed."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn import functional

from qventure.envs.spaces import Part
from qventure.learn.encoder import Convolution, Encoder, is_plain_bytes
from qventure.learn.peaks import Peaks
from qventure.learn.windows import interleave


class Reader(nn.Module):
    def standardise(self, parts: Sequence[Tensor]) -> None:
        """Centre and scale inputs like these."""


class NumbersReader(Reader):
    centre: Tensor
    scale: Tensor

    def __init__(self, parts: Sequence[Part], units: int) -> None:
        super().__init__()
        count = sum(math.prod(part.shape) for part in parts)
        self.register_buffer("centre", torch.zeros(count))
        self.register_buffer("scale", torch.ones(count))
        self.weight, self.bias = nn.Linear(count, units).parameters()

    def forward(self, parts: Sequence[Tensor]) -> Tensor:
        x = (_side_by_side(parts) - self.centre).mul_(self.scale)
        return functional.linear(x, self.weight, self.bias)

    def standardise(self, parts: Sequence[Tensor]) -> None:
        spread, centre = torch.std_mean(_side_by_side(parts).cpu().double(), 0, correction=0)
        self.centre.copy_(centre)
        self.scale.copy_(1 / torch.where(spread > 0, spread, 1))


class CandidatesReader(Reader):
    """Reads the first candidate and the mean of all."""

    def __init__(self, part: Part, units: int) -> None:
        super().__init__()
        self.linear = nn.Linear(2 * part.shape[1], units, bias=False)

    def forward(self, parts: Sequence[Tensor]) -> Tensor:
        read: Tensor = self.linear(torch.cat([parts[0][:, 0], parts[0].mean(1)], dim=1))
        return read


class CategoriesReader(Reader):
    """A linear layer over one-hot vectors, which are never built."""

    offsets: Tensor

    def __init__(self, parts: Sequence[Part], units: int) -> None:
        super().__init__()
        ranges = [entry for part in parts for entry in part.ranges]
        *firsts, total = accumulate((high - low + 1 for low, high in ranges), initial=0)
        offsets = [first - low for first, (low, _) in zip(firsts, ranges, strict=True)]
        self.register_buffer("offsets", torch.tensor(offsets), persistent=False)
        self.weight = nn.Parameter(torch.randn(total, units) * 0.1 / math.sqrt(len(ranges)))

    def forward(self, parts: Sequence[Tensor]) -> Tensor:
        return functional.embedding(_side_by_side(parts) + self.offsets, self.weight).sum(1)


class ImageReader(Reader):
    centre: Tensor
    scale: Tensor
    mixed_precision = False

    def __init__(
        self, part: Part, convolutions: Sequence[Convolution], peaks: int, units: int
    ) -> None:
        super().__init__()
        self._height_axis = part.height_axis + 1  # after the batch
        height, width = part.sides
        self._shape = (height, width, math.prod(part.shape) // (height * width))
        self.register_buffer("centre", torch.zeros(self._shape))
        self.register_buffer("scale", torch.tensor(1 / 255 if part.dtype == "uint8" else 1.0))
        self.encoder = Encoder(self._shape, convolutions)
        height, width, channels = self.encoder.shape
        self.peaks = Peaks(height, width, channels, peaks) if peaks else None
        features = 3 * peaks or height * width * channels
        self.weight, self.bias = nn.Linear(features, units).parameters()

    def forward(self, parts: Sequence[Tensor]) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16) if self.mixed_precision else nullcontext():
            cells = self.encoder(self._channels_last(parts[0]), self.centre, self.scale)
            features = self.peaks(cells) if self.peaks else cells.spread().flatten(1)
            return functional.linear(features, self.weight, self.bias).float()

    def standardise(self, parts: Sequence[Tensor]) -> None:
        pixels = self._channels_last(parts[0])
        # A few at a time, since a float copy of large images would dwarf the replay.
        sums = [some.float().sum(0) for some in pixels.split(32)]
        self.centre.copy_(torch.stack(sums).sum(0) / len(pixels))
        squares = sum((some - self.centre).square().sum().item() for some in pixels.split(32))
        # One scale for all pixels, since most of them never change.
        if spread := math.sqrt(squares / pixels.numel()):
            self.scale.fill_(1 / (4 * spread))

    def _channels_last(self, images: Tensor) -> Tensor:
        axis = self._height_axis
        pixels = images.movedim((axis, axis + 1), (1, 2)).reshape(-1, *self._shape)
        if pixels.is_contiguous():
            return pixels
        if is_plain_bytes(pixels) and pixels.shape[3] == 4:
            return torch.from_numpy(interleave(pixels.movedim(3, 1).contiguous().numpy()))
        # For bytes, this is several times faster than `contiguous`.
        return torch.stack(pixels.unbind(-1), dim=-1)


def _side_by_side(parts: Sequence[Tensor]) -> Tensor:
    rows = [part.flatten(1) if part.dim() > 1 else part[:, None] for part in parts]
    return torch.cat(rows, dim=1) if len(rows) > 1 else rows[0]
