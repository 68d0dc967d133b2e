"""The Q-network, built from a description that is stored beside its weights."""

from itertools import pairwise
from typing import Self

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn

from qventure.envs.interface import Actions, Observations, Spaces
from qventure.learn.config import Config, HeadName
from qventure.learn.encoder import ENCODERS, Convolution, Encoder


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

        self.encoder = Encoder(spaces.shape, architecture.convolutions) if spaces.pixels else None
        features = self.encoder.features if self.encoder else spaces.shape[0]
        self.hidden = nn.Sequential()
        for inputs, units in pairwise((features, *architecture.hidden)):
            self.hidden.append(nn.Linear(inputs, units))
            if architecture.layer_norm:
                self.hidden.append(nn.LayerNorm(units))
            self.hidden.append(nn.ReLU(inplace=True))
        rows = spaces.actions + architecture.dueling
        self.output = nn.Linear(architecture.hidden[-1], rows * architecture.atoms)

    def forward(self, observations: Tensor) -> Tensor:
        if self.encoder:
            x = self.encoder(observations, self.centre, self.scale)
        else:
            x = (observations - self.centre) * self.scale
        outputs: Tensor = self.output(self.hidden(x))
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
            centre = frames.mean(0)
            # One scale for all pixels, since most of them never change.
            spread = np.array(4 * max((frames - centre).std(), 1.0))
        else:
            centre, spread = observations.mean(0, np.float64), observations.std(0, np.float64)
            spread[spread < 1e-6] = 1
        self.centre.copy_(torch.as_tensor(centre))
        self.scale.copy_(torch.as_tensor(1 / spread))
