"""The convolutions that read pixels, all laid out (batch, height, width, channels)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from qventure.learn.windows import Labels, Windows, distinct_windows

Bits = NDArray[np.unsignedinteger[Any]]

# With more of a layer's windows distinct than this, the plain convolution is faster.
MOST_DISTINCT = 0.75


class Convolution(NamedTuple):
    channels: int
    kernel: int
    stride: int

    def output_side(self, side: int) -> int:
        return (side - self.kernel) // self.stride + 1


class Cells(NamedTuple):
    """A layer's output, with a row of channels for each distinct cell."""

    rows: Tensor
    labels: Labels | None
    """The row of each cell. Without them, the rows are all cells in order."""
    places: int

    def spread(self) -> Tensor:
        """Shaped (batch, places, channels)."""
        rows = self.rows if self.labels is None else _take_rows(self.rows, self.labels)
        return rows.reshape(-1, self.places, self.rows.shape[1])


def is_plain_bytes(pixels: Tensor) -> bool:
    """Whether compiled loops can read them."""
    return pixels.is_cpu and pixels.dtype == torch.uint8 and not torch.compiler.is_exporting()


def choose_convolutions(encoder: str, height: int, width: int) -> tuple[Convolution, ...]:
    """The encoder's layers for an image of this size."""
    layers: list[Convolution] = []

    def add(*shape: int) -> None:
        nonlocal height, width
        layers.append(Convolution(*shape))
        height, width = layers[-1].output_side(height), layers[-1].output_side(width)

    if encoder == "nature" and min(height, width) >= 36:
        for shape in ((32, 8, 4), (64, 4, 2), (64, 3, 1)):
            add(*shape)
        return tuple(layers)
    while max(height, width) > 14 and min(height, width) >= 8:
        add(32 if layers else 16, 4, 2)
    add(32 if layers else 16, 3, 1)
    return tuple(layers)


class Layer(nn.Module):
    """A convolution and ReLU."""

    def __init__(self, input_channels: int, shape: Convolution) -> None:
        super().__init__()
        plain = nn.Conv2d(input_channels, *shape)
        self.weight = nn.Parameter(plain.weight.detach().permute(0, 2, 3, 1).contiguous())
        self.bias = plain.bias
        self.kernel, self.stride = shape.kernel, shape.stride

    def forward(self, x: Tensor) -> Tensor:
        y = functional.conv2d(self._fold(x), self._fold(self.weight), self.bias, (self.stride, 1))
        return y.relu_().permute(0, 2, 3, 1)

    def on_windows(self, windows: Tensor) -> Tensor:
        """One row of outputs for each row of (kernel * kernel * channels) inputs."""
        return functional.linear(windows, self.weight.flatten(1), self.bias).relu_()

    def centred_windows(self, windows: Windows, centre: Tensor, scale: Tensor) -> Tensor:
        """The inputs of a first layer, whose labels are the pixels themselves."""
        views = centre.unfold(0, self.kernel, self.stride).unfold(1, self.kernel, self.stride)
        centres = views.movedim(2, -1).flatten(2).flatten(0, 1).numpy()
        pixels = windows.contents.view(np.uint8)
        if (channels := centre.shape[2]) < 4:
            pixels = pixels.reshape(-1, 4)[:, :channels].reshape(len(pixels), -1).copy()
        return torch.from_numpy(_centre_rows(pixels, windows.places, centres, np.float32(scale)))

    def _fold(self, x: Tensor) -> Tensor:
        """CPU kernels are slow with strides and few channels, so view columns as channels."""
        _, height, width, channels = x.shape
        if spare := width % self.stride:
            x = x[:, :, :-spare]  # no window reaches these, as kernels are whole strides wide
        x = x.reshape(-1, height, width // self.stride, channels * self.stride)
        return x.permute(0, 3, 1, 2)


class Encoder(nn.Module):
    """Maps raw images to the cells of its last layer."""

    def __init__(self, shape: tuple[int, ...], convolutions: Sequence[Convolution]) -> None:
        super().__init__()
        height, width, channels = shape
        self.layers: list[Layer] = []
        for index, convolution in enumerate(convolutions):
            self.layers.append(Layer(channels, convolution))
            self.add_module(str(index), self.layers[-1])
            channels = convolution.channels
            height, width = convolution.output_side(height), convolution.output_side(width)
        self.shape, self.places = (height, width, channels), height * width

    def forward(self, pixels: Tensor, centre: Tensor, scale: Tensor) -> Cells:
        if plan := self._plan(pixels):
            first = self.layers[0]
            rows = first.on_windows(first.centred_windows(plan[0], centre, scale))
            for layer, windows in zip(self.layers[1:], plan[1:], strict=False):
                rows = layer.on_windows(_take_rows(rows, windows.contents).flatten(1))
            if len(plan) == len(self.layers):
                return Cells(rows, plan[-1].labels, self.places)
            x = _take_rows(rows, plan[-1].labels)
        else:
            x = (pixels.float() - centre).mul_(scale)
        for layer in self.layers[len(plan) :]:
            x = layer(x)
        return Cells(x.flatten(0, 2), None, self.places)

    def _plan(self, pixels: Tensor) -> list[Windows]:
        """The distinct windows of the first layers, for as long as few are distinct."""
        plan: list[Windows] = []
        spare_bytes = 4 - pixels.shape[-1]
        if not is_plain_bytes(pixels) or len(pixels) == 1 or spare_bytes < 0:
            return plan
        # A pixel's four bytes are its label.
        padded = functional.pad(pixels, (0, spare_bytes)) if spare_bytes else pixels
        labels = padded.numpy().view(np.uint32)[..., 0]
        for layer in self.layers:
            windows = distinct_windows(labels, layer.kernel, layer.stride)
            if len(windows.places) > MOST_DISTINCT * windows.labels.size:
                break
            # The bfloat16 kernels are compiled anew for each shape.
            plan.append(windows.padded() if torch.is_autocast_enabled("cpu") else windows)
            labels = windows.labels
        return plan


def _take_rows(table: Tensor, labels: Labels) -> Tensor:
    rows: Tensor = _TakeRows.apply(table, labels.ravel())
    return rows.view(*labels.shape, -1)


class _TakeRows(torch.autograd.Function):
    """`table[labels]`. PyTorch takes several times as long over it, and over its gradient."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, labels: Labels) -> Tensor:
        ctx.labels, ctx.shape = labels, table.shape
        return torch.from_numpy(_copy_rows(_bits(table), labels)).view(table.dtype)

    @staticmethod
    def backward(ctx: Any, gradients: Tensor) -> tuple[Tensor, None]:
        sums = torch.zeros(ctx.shape)
        _add_rows(sums.numpy(), ctx.labels, _bits(gradients))
        return sums, None


def _bits(floats: Tensor) -> Bits:
    """NumPy has no bfloat16, which is the upper half of a float32."""
    kind = torch.uint16 if floats.itemsize == 2 else torch.uint32
    return floats.detach().contiguous().view(kind).numpy()


@njit(cache=True, nogil=True)
def _centre_rows(
    pixels: NDArray[np.uint8],
    places: NDArray[np.int64],
    centres: NDArray[np.float32],
    scale: np.float32,
) -> NDArray[np.float32]:
    rows = np.empty(pixels.shape, np.float32)
    for index, place in enumerate(places):
        for column in range(pixels.shape[1]):
            rows[index, column] = (pixels[index, column] - centres[place, column]) * scale
    return rows


@njit(cache=True, nogil=True)
def _copy_rows(table: Bits, labels: Labels) -> Bits:
    rows = np.empty((len(labels), table.shape[1]), table.dtype)
    for index, label in enumerate(labels):
        for column in range(table.shape[1]):
            rows[index, column] = table[label, column]
    return rows


@njit(cache=True, nogil=True)
def _add_rows(sums: NDArray[np.float32], labels: Labels, rows: Bits) -> None:
    shift = 32 - 8 * rows.itemsize
    for index, label in enumerate(labels):
        for column in range(rows.shape[1]):
            sums[label, column] += np.uint32(rows[index, column] << shift).view(np.float32)
