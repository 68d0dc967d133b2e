"""One learner for every variant: it turns a batch of transitions into a gradient step."""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from qventure.envs.spaces import Observations, Spaces
from qventure.errors import QventureError
from qventure.learn import gpu, losses, targets
from qventure.learn.adam import Adam, Scalar
from qventure.learn.config import Config
from qventure.learn.exploration import Values
from qventure.learn.hardware import has_bfloat16
from qventure.learn.histogram import Histogram
from qventure.learn.networks import AGAINST_DIVERGENCE, QNetwork, new_network
from qventure.learn.replay import Batch
from qventure.risk import parse
from qventure.runs.checkpoint import State

# Makes the gradients for the spread about as large as those for the mean.
_SPREAD_WEIGHT = 0.1


class Figures(NamedTuple):
    updates: int
    loss: float | None
    mean_q: float | None
    """The mean value of the actions in the last batch."""


class Learner:
    """Adam steps `network`. `target` lags behind it, and `policy`, its average, acts."""

    def __init__(self, config: Config, spaces: Spaces) -> None:
        self._config = config
        self._device = torch.device(config.device)
        self.network = new_network(config, spaces).to(self._device)
        self.network.attitude = parse(config.risk) if config.risk else None
        if config.mixed_precision and config.device == "cpu" and has_bfloat16():
            self.network.mix_precision()
        self.target = copy.deepcopy(self.network) if config.target_network else self.network
        self.policy = copy.deepcopy(self.network) if config.average_over > 1 else self.network
        self._weights = list(self.network.parameters())
        self._averages = [weight.detach() for weight in self.policy.parameters()]
        self._histogram, self._trained = None, self._weights
        if config.histogram_weight and config.head == "scalar":
            self._histogram = Histogram(config, spaces.actions).to(self._device)
            self._trained = [*self._weights, *self._histogram.parameters()]
        self._adam = Adam(self._trained, config.adam_beta2, config.weight_decay)
        self.updates = 0
        self._loss = self._last_predicted = torch.empty(0)
        self._graph = gpu.capture(self._descend, config)
        self._acting_graph = gpu.capture(self._judge, config)

    @property
    def loss(self) -> float:
        """That of the last batch. Reading it waits for the device."""
        return _finite(self._loss)

    def figures(self) -> Figures:
        if not self._loss.numel():
            return Figures(self.updates, None, None)
        values = self.network.values(self._last_predicted, torch.tensor(True, device=self._device))
        return Figures(self.updates, self.loss, (values.mean() * self.network.value_unit).item())

    def values_of(self, observations: Observations) -> Values:
        """The policy's, for one observation from each environment."""
        if self._acting_graph:
            return self._acting_graph(*observations.parts, observations.masks)[0].cpu().numpy()
        return self.policy.q_values(observations).cpu().numpy()

    def standardise(self, observations: Observations) -> None:
        self.network.standardise(observations)
        self._copy_into(self.target, self.policy)

    @torch.no_grad()
    def rescale(self, batch: Batch) -> None:
        """Make the size of these transitions' targets the unit that the networks count in."""
        returns, discounts = self._tensors(batch.returns, batch.discounts)
        next_values = self.target.q_values(batch.successors).amax(1) if self.updates else 0
        unit = (returns + discounts * next_values).square().mean().sqrt()
        if self.updates:
            # Adam's memory of past gradients is in the old unit, so it changes by degrees.
            unit = unit.clamp(self.network.value_unit * 0.9, self.network.value_unit * 2)
        if unit > 0:
            for network in {self.network, self.target, self.policy}:
                if self.updates:
                    network.change_unit(unit)
                else:
                    network.value_unit.copy_(unit)

    @property
    def settled_updates(self) -> int:
        """How many of the next updates have targets that none of them changes."""
        config = self._config
        if config.double != "off" or not config.target_network or config.rescale_values:
            return 1
        return config.target_every - self.updates % config.target_every

    def bootstrap_together(self, batches: Sequence[Batch]) -> Sequence[Tensor]:
        """On a CPU one large pass is quicker than several, as more of its windows repeat."""
        arrays = zip(
            *((*batch.successors.parts, batch.successors.masks) for batch in batches), strict=True
        )
        *parts, masks = self._tensors(*map(np.concatenate, arrays))
        return self._bootstrap(parts, masks).chunk(len(batches))

    def update(
        self,
        batch: Batch,
        learning_rate: float,
        optimism: float = 0.0,
        next_atoms: Tensor | None = None,
    ) -> Tensor:
        """Take one step, and return each transition's error. Nothing waits for the device."""
        before, after = batch.observations, batch.successors
        outcome = batch.actions, batch.returns, batch.discounts, batch.weights
        arrays = *outcome, *before.parts, before.masks, *after.parts, after.masks
        self._loss, self._last_predicted, errors = (
            self._graph(learning_rate, optimism, *arrays)
            if self._graph
            else self._descend(
                learning_rate, optimism, *self._tensors(*arrays), next_atoms=next_atoms
            )
        )
        self._count_update()
        return errors.clone() if self._graph else errors

    def state(self) -> State:
        arrays = {name: tensor.cpu().numpy() for name, tensor in self._named_tensors().items()}
        return {"updates": self.updates, **arrays}

    def restore(self, state: State) -> None:
        self.updates = state["updates"]
        for name, tensor in self._named_tensors().items():
            tensor.copy_(torch.from_numpy(state[name]))

    def _named_tensors(self) -> dict[str, Tensor]:
        tensors = self._adam.named_tensors()
        for role in ("network", "target", "policy"):
            tensors |= getattr(self, role).state_dict(prefix=f"{role}.")
        if self._histogram:
            tensors |= self._histogram.state_dict(prefix="histogram.")
        return tensors

    def _tensors(self, *arrays: object) -> list[Tensor]:
        return [gpu.send(array, self._device) for array in arrays]

    @torch.no_grad()
    def _judge(self, *seen: Tensor) -> tuple[Tensor]:
        return (self.policy.returns(seen[:-1], seen[-1]),)

    def _descend(
        self,
        learning_rate: Scalar,
        optimism: Scalar,
        *batch: Tensor,
        next_atoms: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The loss, the predictions and the errors from before the step."""
        actions, returns, discounts, weights, *seen = batch
        *parts, masks = seen[: len(seen) // 2]
        *next_parts, next_masks = seen[len(seen) // 2 :]
        returns = returns / self.network.value_unit
        if next_atoms is None:
            next_atoms = self._bootstrap(next_parts, next_masks)
        hidden = self.network.read(parts)
        outputs = self.network.predict(hidden, parts)
        if share := self._config.advantage_learning:
            values = self.network.worth(outputs.detach(), parts, masks)
            returns = targets.widen_gaps(returns, values, actions, share)
        predicted = targets.take_actions(outputs, actions)
        row_losses, errors = self._compare(predicted, returns, discounts, next_atoms, optimism)
        if self._histogram:
            target = targets.bellman_target(returns, discounts, next_atoms)
            row_losses = row_losses + self._histogram(hidden, actions, target)
        loss = row_losses @ weights / len(weights)
        if loss.is_cpu:
            _finite(loss)
        self._adam.step(torch.autograd.grad(loss, self._trained), learning_rate)
        return loss.detach(), predicted.detach(), errors

    @torch.no_grad()
    def _bootstrap(self, parts: Sequence[Tensor], masks: Tensor) -> Tensor:
        chooser = evaluator = self.target(parts)
        if self._config.double == "on":
            chooser = self.network(parts)
        elif self._config.double == "reversed":
            evaluator = self.network(parts)
        return targets.bootstrap_atoms(self.network.worth(chooser, parts, masks), evaluator)

    def _compare(
        self,
        predicted: Tensor,
        returns: Tensor,
        discounts: Tensor,
        next_atoms: Tensor,
        optimism: Scalar,
    ) -> tuple[Tensor, Tensor]:
        """Each transition's loss and error."""
        if self._config.head == "categorical":
            support = self.network.support
            target = targets.categorical_target(returns, discounts, next_atoms.softmax(1), support)
            row_losses = losses.categorical_loss(predicted, target)
            return row_losses, row_losses.detach().abs()
        target = targets.bellman_target(returns, discounts, next_atoms)
        loss = losses.huber_loss if self._config.loss == "huber" else losses.squared_loss
        if self._config.head == "scalar":
            row_losses = loss(predicted, target)
            if self._config.first_optimism or self._config.last_optimism:
                row_losses = row_losses * losses.leaning(predicted, target, optimism)
        elif self._config.separate_mean:
            row_losses = loss(predicted.mean(1, keepdim=True), target.mean(1, keepdim=True))
            row_losses = row_losses + _SPREAD_WEIGHT * losses.spread_loss(predicted, target)
        else:
            row_losses = losses.quantile_loss(predicted, target)
        return row_losses, (target - predicted.detach()).mean(1).abs()

    def _count_update(self) -> None:
        self.updates += 1
        if self.policy is not self.network:
            with torch.no_grad():
                share = 1 / min(self._config.average_over, self.updates)
                torch._foreach_lerp_(self._averages, list[Tensor](self._weights), share)
        if self.updates % self._config.target_every == 0:
            self._copy_into(self.target)

    def _copy_into(self, *networks: QNetwork) -> None:
        for network in networks:
            if network is not self.network:
                network.load_state_dict(self.network.state_dict())


def _finite(loss: Tensor) -> float:
    if not math.isfinite(value := loss.item()):
        raise QventureError(f"The loss became {value}. {AGAINST_DIVERGENCE}")
    return value
