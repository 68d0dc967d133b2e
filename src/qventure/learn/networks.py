"""The Q-network, built from a description that is stored beside its weights."""

import copy
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn
from torch.nn import functional

from qventure.envs.interface import Actions, Observations, Spaces
from qventure.learn.config import Config, HeadName


class Convolution(NamedTuple):
    channels: int
    kernel: int
    stride: int


ENCODERS = {
    "nature": (Convolution(32, 8, 4), Convolution(64, 4, 2), Convolution(64, 3, 1)),
    "small": (Convolution(16, 4, 2), Convolution(32, 4, 2), Convolution(32, 3, 1)),
}


class Architecture(BaseModel):
    """All that is needed to rebuild a network, whatever later presets and encoders hold."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    spaces: Spaces
    convolutions: tuple[Convolution, ...]
    hidden: tuple[int, ...]
    layer_norm: bool
    dueling: bool
    head: HeadName
    atoms: int
    value_range: tuple[float, float]

    @classmethod
    def of(cls, config: Config, spaces: Spaces) -> Self:
        return cls(
            spaces=spaces,
            convolutions=ENCODERS[config.encoder] if spaces.pixels else (),
            hidden=(config.hidden_units,) * config.hidden_layers,
            layer_norm=config.layer_norm,
            dueling=config.dueling,
            head=config.head,
            atoms=1 if config.head == "scalar" else config.atoms,
            value_range=(config.value_min, config.value_max),
        )


class FoldedConvolution(nn.Module):
    """A convolution and ReLU over (batch, height, width, channels).

    CPU kernels are slow with strides and few channels. So each `stride` neighbouring columns are
    viewed as one column with that many times the channels, which copies nothing.
    """

    def __init__(self, input_channels: int, shape: Convolution) -> None:
        super().__init__()
        plain = nn.Conv2d(input_channels, *shape)
        self.weight = nn.Parameter(plain.weight.detach().permute(0, 2, 3, 1).contiguous())
        self.bias = plain.bias
        self.stride = shape.stride

    def forward(self, x: Tensor, scale: Tensor | None) -> Tensor:
        weight = self.weight if scale is None else self.weight * scale
        y = functional.conv2d(self._fold(x), self._fold(weight), self.bias, (self.stride, 1))
        return y.relu_().permute(0, 2, 3, 1)

    def _fold(self, x: Tensor) -> Tensor:
        _, height, width, channels = x.shape
        if spare := width % self.stride:
            x = x[:, :, :-spare]  # no window reaches these, as kernels are whole strides wide
        return x.reshape(-1, height, width // self.stride, channels * self.stride).permute(
            0, 3, 1, 2
        )


class QNetwork(nn.Module):
    """Maps raw observations to outputs shaped (batch, actions, atoms)."""

    centre: Tensor
    scale: Tensor
    support: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        spaces = architecture.spaces
        channels_last = (*spaces.shape[1:], spaces.shape[0])
        self.register_buffer("centre", torch.zeros(channels_last))
        scale = torch.tensor(1 / 255) if spaces.pixels else torch.ones(spaces.shape)
        self.register_buffer("scale", scale)
        support = torch.linspace(*architecture.value_range, architecture.atoms)
        self.register_buffer("support", support, persistent=False)

        self.convolutions = nn.ModuleList()
        channels, side = spaces.shape[0], spaces.frame_size
        for layer in architecture.convolutions:
            self.convolutions.append(FoldedConvolution(channels, layer))
            channels, side = layer.channels, (side - layer.kernel) // layer.stride + 1

        self.hidden = nn.Sequential()
        for inputs, units in pairwise((channels * side * side, *architecture.hidden)):
            self.hidden.append(nn.Linear(inputs, units))
            if architecture.layer_norm:
                self.hidden.append(nn.LayerNorm(units))
            self.hidden.append(nn.ReLU(inplace=True))
        rows = spaces.actions + architecture.dueling
        self.output = nn.Linear(architecture.hidden[-1], rows * architecture.atoms)

    def forward(self, observations: Tensor) -> Tensor:
        if self.convolutions:
            x = torch.stack(observations.unbind(1), dim=-1).to(self.centre.dtype).sub_(self.centre)
            for index, layer in enumerate(self.convolutions):
                # Scaling the first layer's weights is less work than scaling its input.
                x = layer(x, None if index else self.scale)
            x = x.flatten(1)
        else:
            x = ((observations - self.centre) * self.scale).to(self.centre.dtype)
        outputs: Tensor = self.output(self.hidden(x).float())
        outputs = outputs.unflatten(1, (-1, self.architecture.atoms))
        if self.architecture.dueling:
            value, advantages = outputs.split([1, self.architecture.spaces.actions], dim=1)
            outputs = advantages + (value - advantages.mean(1, keepdim=True))
        return outputs

    def values(self, outputs: Tensor) -> Tensor:
        """The mean return that the atoms on the last axis stand for."""
        if self.architecture.head == "categorical":
            return outputs.softmax(-1) @ self.support
        return outputs.mean(-1)

    @torch.inference_mode()
    def q_values(self, observations: Observations) -> Tensor:
        return self.values(self(torch.as_tensor(observations, device=self.centre.device)))

    def greedy_actions(self, observations: Observations) -> Actions:
        return self.q_values(observations).argmax(1).cpu().numpy()

    def standardise(self, observations: Observations) -> None:
        """Centre and scale inputs like these."""
        if self.architecture.spaces.pixels:
            frames = observations[:, -1, :, :, None].astype(np.float32)
            # Whole grey levels subtract exactly in bfloat16, so still background becomes 0.
            centre = frames.mean(0).round()
            # One scale for all pixels, since most of them never change.
            spread = np.array(4 * max((frames - centre).std(), 1.0))
        else:
            centre, spread = observations.mean(0, np.float64), observations.std(0, np.float64)
            spread[spread < 1e-6] = 1
        self.centre.copy_(torch.as_tensor(centre))
        self.scale.copy_(torch.as_tensor(1 / spread))

    def working_copy(self, dtype: torch.dtype) -> "QNetwork":
        """A copy that computes in `dtype`, but for the output: action gaps need float32."""
        network = copy.deepcopy(self)
        network.convolutions.to(dtype)
        network.hidden.to(dtype)
        network.centre, network.scale = network.centre.to(dtype), network.scale.to(dtype)
        return network
