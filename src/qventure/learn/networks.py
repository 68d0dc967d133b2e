"""The Q-network, built from a description that is stored beside its weights."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Self

import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn

from qventure.envs.interface import Actions
from qventure.envs.spaces import Observations, Spaces
from qventure.errors import QventureError
from qventure.learn.config import Activation, Config, HeadName
from qventure.learn.encoder import Convolution, choose_convolutions
from qventure.learn.readers import (
    CandidatesReader,
    CategoriesReader,
    ImageReader,
    NumbersReader,
    Reader,
)
from qventure.learn.scorers import CandidateScorer, OptionScorer, Scorer
from qventure.risk import Attitude
from qventure.seeding import Stream, draw_seeds

AGAINST_DIVERGENCE = "Lower learning_rate, or scale down huge observations and rewards."

_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": partial(nn.ReLU, inplace=True),
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
}


class Architecture(BaseModel):
    """All that is needed to rebuild a network, whatever later presets and encoders hold."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    spaces: Spaces
    convolutions: tuple[tuple[Convolution, ...], ...]
    """Those of each image."""
    hidden: tuple[int, ...]
    layer_norm: bool
    dueling: bool
    head: HeadName
    atoms: int
    value_range: tuple[float, float]
    activation: Activation = "relu"
    peaks: int = 0

    @classmethod
    def of(cls, config: Config, spaces: Spaces) -> Self:
        images = (part for part in spaces.parts if part.kind == "image")
        return cls(
            spaces=spaces,
            convolutions=tuple(choose_convolutions(config.encoder, *part.sides) for part in images),
            hidden=(config.hidden_units,) * config.hidden_layers,
            layer_norm=config.layer_norm,
            dueling=config.dueling,
            head=config.head,
            atoms=1 if config.head == "scalar" else config.atoms,
            value_range=(config.value_min, config.value_max),
            activation=config.activation,
            peaks=config.peaks,
        )


class QNetwork(nn.Module):
    """Maps the raw parts of observations to outputs shaped (batch, actions, atoms)."""

    support: Tensor
    value_unit: Tensor
    """The return that an output of 1 stands for."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.attitude: Attitude | None = None
        support = torch.linspace(*architecture.value_range, architecture.atoms)
        self.register_buffer("support", support, persistent=False)
        self.register_buffer("value_unit", torch.ones(()))

        self._readers = _make_readers(architecture)
        self.readers = nn.ModuleList(reader for reader, _ in self._readers)
        self.hidden = nn.Sequential()
        for index, units in enumerate(architecture.hidden):
            if index:
                self.hidden.append(nn.Linear(architecture.hidden[index - 1], units))
            if architecture.layer_norm:
                self.hidden.append(nn.LayerNorm(units))
            self.hidden.append(_ACTIVATIONS[architecture.activation]())
        self._scorers = _make_scorers(architecture)
        self.scorers = nn.ModuleList(scorer for scorer, _ in self._scorers)
        rows = 1 if self._scorers else architecture.spaces.actions + architecture.dueling
        self.output = nn.Linear(architecture.hidden[-1], rows * architecture.atoms)
        # Small first outputs keep their noise out of the first targets.
        self.output.weight.detach().mul_(0.1)

    def forward(self, parts: Sequence[Tensor]) -> Tensor:
        return self.predict(self.read(parts), parts)

    def read(self, parts: Sequence[Tensor]) -> Tensor:
        """The last hidden layer."""
        read = (reader([parts[index] for index in indices]) for reader, indices in self._readers)
        hidden: Tensor = self.hidden(reduce(torch.add, read))
        return hidden

    def predict(self, hidden: Tensor, parts: Sequence[Tensor]) -> Tensor:
        outputs: Tensor = self.output(hidden).unflatten(1, (-1, self.architecture.atoms))
        if self._scorers:
            added = [scorer(parts[index], hidden) for scorer, index in self._scorers]
            return outputs + torch.cat(added, dim=1)
        if self.architecture.dueling:
            value, advantages = outputs.split([1, self.architecture.spaces.actions], dim=1)
            outputs = advantages + (value - advantages.mean(1, keepdim=True))
        return outputs

    def values(self, outputs: Tensor, masks: Tensor) -> Tensor:
        """Each action's mean return in `value_unit`s, or minus infinity if it is not allowed."""
        if self.architecture.head == "categorical":
            means = outputs.softmax(-1) @ self.support
        else:
            means = outputs.mean(-1) if self.architecture.atoms > 1 else outputs.squeeze(-1)
        return means.where(masks, -math.inf)

    def worth(
        self, outputs: Tensor, parts: Sequence[Tensor], masks: Tensor, so_far: Tensor | None = None
    ) -> Tensor:
        """Like `values`, but the sure return to come that the attitude finds as good."""
        if self.attitude is None or self.attitude.neutral:
            return self.values(outputs, masks)
        if self.architecture.head == "categorical":
            returns, chances = self.support, outputs.softmax(-1)
        else:
            returns = outputs.sort(-1).values * self.value_unit
            chances = torch.full_like(self.support, 1 / len(self.support))
        earned = reference = torch.zeros_like(outputs[:, :1, 0])
        for part, standing in zip(self.architecture.spaces.parts, parts, strict=True):
            if part.kind == "standing":
                earned, reference = standing.split(1, dim=1)
        earned = earned if so_far is None else so_far
        sure: Tensor = self.attitude.judge(returns + earned[..., None], chances, reference, torch)
        return ((sure - earned) / self.value_unit).where(masks, -math.inf)

    def tensors(self, observations: Observations) -> tuple[list[Tensor], Tensor]:
        device = self.support.device
        parts = [torch.as_tensor(part, device=device) for part in observations.parts]
        return parts, torch.as_tensor(observations.masks, device=device)

    def returns(
        self, parts: Sequence[Tensor], masks: Tensor, so_far: Tensor | None = None
    ) -> Tensor:
        return self.worth(self(parts), parts, masks, so_far) * self.value_unit

    @torch.inference_mode()
    def q_values(self, observations: Observations, so_far: Tensor | None = None) -> Tensor:
        return self.returns(*self.tensors(observations), so_far)

    def greedy_actions(self, observations: Observations) -> Actions:
        return self.q_values(observations).argmax(1).cpu().numpy()

    def standardise(self, observations: Observations) -> None:
        """Centre and scale inputs like these."""
        parts, _ = self.tensors(observations)
        for reader, indices in self._readers:
            reader.standardise([parts[index] for index in indices])

    def mix_precision(self) -> None:
        """Read images in bfloat16. The weights, and the layers that give values, stay float32."""
        for reader in self.readers:
            if isinstance(reader, ImageReader):
                reader.mixed_precision = True

    @torch.no_grad()
    def change_unit(self, unit: Tensor) -> None:
        """Count in another unit, and still predict the same returns."""
        for layer in (self.output, *(scorer.output for scorer, _ in self._scorers)):
            for weight in layer.parameters():
                weight.mul_(self.value_unit / unit)
        self.value_unit.copy_(unit)

    def require_finite(self) -> None:
        """A gradient can overflow where its loss did not, and such weights must not be saved."""
        if not all(weight.isfinite().all() for weight in self.parameters()):
            raise QventureError(f"The weights became NaN. {AGAINST_DIVERGENCE}")


def new_network(config: Config, spaces: Spaces) -> QNetwork:
    """With the first weights that the config's seed gives."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(draw_seeds(config.seed, Stream.NETWORK, 1)[0]))
        return QNetwork(Architecture.of(config, spaces))


def _make_readers(architecture: Architecture) -> list[tuple[Reader, list[int]]]:
    """Each reader, with the indices of the parts that it reads."""
    parts, units = architecture.spaces.parts, architecture.hidden[0]

    def indices(kind: str) -> list[int]:
        return [index for index, part in enumerate(parts) if part.kind == kind]

    readers: list[tuple[Reader, list[int]]] = [
        (ImageReader(parts[index], convolutions, architecture.peaks, units), [index])
        for index, convolutions in zip(indices("image"), architecture.convolutions, strict=True)
    ]
    for kind, reader in (("numbers", NumbersReader), ("categories", CategoriesReader)):
        if found := indices(kind):
            readers.append((reader([parts[index] for index in found], units), found))
    return readers + [(CandidatesReader(parts[i], units), [i]) for i in indices("candidates")]


def _make_scorers(architecture: Architecture) -> list[tuple[Scorer, int]]:
    """Each scorer, with the index of its part."""
    sizes = architecture.hidden[-1], architecture.atoms
    scorers: list[tuple[Scorer, int]] = []
    for index, part in enumerate(architecture.spaces.parts):
        if part.kind == "candidates":
            scorers.append(
                (CandidateScorer(part, *sizes, architecture.head == "categorical"), index)
            )
        elif part.kind == "options":
            scorers.append((OptionScorer(part, *sizes), index))
    return scorers
