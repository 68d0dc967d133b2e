"""One learner for every variant: it turns a batch of transitions into a gradient step."""

import copy
import math

import torch
from torch import Tensor

from qventure.envs.interface import Observations, Spaces
from qventure.errors import QventureError
from qventure.learn import losses, targets
from qventure.learn.adam import Adam
from qventure.learn.config import Config
from qventure.learn.networks import Architecture, QNetwork
from qventure.learn.replay import Batch, Floats
from qventure.seeding import Stream, draw_seeds


class Learner:
    def __init__(self, config: Config, spaces: Spaces) -> None:
        self._config = config
        self._device = torch.device(config.device)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(draw_seeds(config.seed, Stream.NETWORK, 1)[0]))
            self.network = QNetwork(Architecture.of(config, spaces)).to(self._device)
        self._weights = list(self.network.parameters())
        self._adam = Adam(self._weights, config.adam_beta2)
        self.target = copy.deepcopy(self.network) if config.target_network else self.network
        self.updates = 0
        self.loss = math.nan
        self._last_predicted = torch.empty(0)

    @property
    def mean_q(self) -> float:
        """The mean value of the actions in the last batch."""
        return self.network.values(self._last_predicted).mean().item()

    def standardise(self, observations: Observations) -> None:
        self.network.standardise(observations)
        self._refresh_target()

    def update(self, batch: Batch, learning_rate: float) -> Floats:
        """Take one step, and return each transition's error for its priority."""
        observations, actions, returns, discounts, successors, weights = (
            torch.as_tensor(array, device=self._device) for array in batch[:-1]
        )
        with torch.no_grad():
            next_atoms = self._bootstrap(successors)
        outputs = self.network(observations)
        if share := self._config.advantage_learning:
            values = self.network.values(outputs.detach())
            returns = targets.widen_gaps(returns, values, actions, share)
        predicted = targets.take_actions(outputs, actions)
        row_losses, errors = self._compare(predicted, returns, discounts, next_atoms)
        loss = row_losses @ weights / len(weights)
        self.loss = loss.item()
        if not math.isfinite(self.loss):
            raise QventureError(
                f"The loss became {self.loss} at update {self.updates + 1}. Check that the "
                "observations and rewards are finite, or lower learning_rate."
            )
        self._last_predicted = predicted.detach()
        self._step(loss, learning_rate)
        return errors.cpu().numpy()

    def _bootstrap(self, successors: Tensor) -> Tensor:
        chooser = evaluator = self.target(successors)
        if self._config.double == "on":
            chooser = self.network(successors)
        elif self._config.double == "reversed":
            evaluator = self.network(successors)
        return targets.bootstrap_atoms(self.network.values(chooser), evaluator)

    def _compare(
        self, predicted: Tensor, returns: Tensor, discounts: Tensor, next_atoms: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each transition's loss and error."""
        if self._config.head == "categorical":
            support = self.network.support
            target = targets.categorical_target(returns, discounts, next_atoms.softmax(1), support)
            row_losses = losses.categorical_loss(predicted, target)
            return row_losses, row_losses.detach().abs()
        target = targets.bellman_target(returns, discounts, next_atoms)
        if self._config.head == "quantile":
            loss = losses.quantile_loss
        else:
            loss = losses.huber_loss if self._config.loss == "huber" else losses.squared_loss
        return loss(predicted, target), (target - predicted.detach()).mean(1).abs()

    def _step(self, loss: Tensor, learning_rate: float) -> None:
        self._adam.step(torch.autograd.grad(loss, self._weights), learning_rate)
        self.updates += 1
        if self.updates % self._config.target_every == 0:
            self._refresh_target()

    def _refresh_target(self) -> None:
        if self.target is not self.network:
            self.target.load_state_dict(self.network.state_dict())
