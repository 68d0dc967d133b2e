"""One learner for every variant: it turns a batch of transitions into a gradient step."""

import copy
import math
from typing import NamedTuple

import torch
from torch import Tensor

from qventure.envs.spaces import Observations, Spaces
from qventure.errors import QventureError
from qventure.learn import losses, targets
from qventure.learn.adam import Adam
from qventure.learn.config import Config
from qventure.learn.networks import AGAINST_DIVERGENCE, QNetwork, new_network
from qventure.learn.replay import Batch, Floats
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
        self.target = copy.deepcopy(self.network) if config.target_network else self.network
        self.policy = copy.deepcopy(self.network) if config.average_over > 1 else self.network
        self._weights = list(self.network.parameters())
        self._averages = [weight.detach() for weight in self.policy.parameters()]
        self._adam = Adam(self._weights, config.adam_beta2, config.weight_decay)
        self.updates = 0
        self.loss = math.nan
        self._last_predicted = torch.empty(0)

    def figures(self) -> Figures:
        if math.isnan(self.loss):
            return Figures(self.updates, None, None)
        values = self.network.values(self._last_predicted, torch.tensor(True, device=self._device))
        return Figures(self.updates, self.loss, (values.mean() * self.network.value_unit).item())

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

    def update(self, batch: Batch, learning_rate: float, optimism: float = 0.0) -> Floats:
        """Take one step, and return each transition's error for its priority."""
        actions, returns, discounts, weights = self._tensors(
            batch.actions, batch.returns, batch.discounts, batch.weights
        )
        returns = returns / self.network.value_unit
        with torch.no_grad():
            next_atoms = self._bootstrap(batch.successors)
        parts, masks = self.network.tensors(batch.observations)
        outputs = self.network(parts)
        if share := self._config.advantage_learning:
            values = self.network.worth(outputs.detach(), parts, masks)
            returns = targets.widen_gaps(returns, values, actions, share)
        predicted = targets.take_actions(outputs, actions)
        row_losses, errors = self._compare(predicted, returns, discounts, next_atoms, optimism)
        loss = row_losses @ weights / len(weights)
        self._note(loss, predicted)
        self._adam.step(torch.autograd.grad(loss, self._weights), learning_rate)
        self._count_update()
        return errors.cpu().numpy()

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
        return tensors

    def _tensors(self, *arrays: object) -> list[Tensor]:
        return [torch.as_tensor(array, device=self._device) for array in arrays]

    def _bootstrap(self, successors: Observations) -> Tensor:
        parts, masks = self.network.tensors(successors)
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
        optimism: float,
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
            if optimism:
                row_losses = row_losses * losses.leaning(predicted, target, optimism)
        elif self._config.separate_mean:
            row_losses = loss(predicted.mean(1, keepdim=True), target.mean(1, keepdim=True))
            row_losses = row_losses + _SPREAD_WEIGHT * losses.spread_loss(predicted, target)
        else:
            row_losses = losses.quantile_loss(predicted, target)
        return row_losses, (target - predicted.detach()).mean(1).abs()

    def _note(self, loss: Tensor, predicted: Tensor) -> None:
        self.loss, self._last_predicted = loss.item(), predicted.detach()
        if not math.isfinite(self.loss):
            raise QventureError(
                f"The loss became {self.loss} at update {self.updates + 1}. {AGAINST_DIVERGENCE}"
            )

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
