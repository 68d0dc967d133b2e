"""Neural fitted Q-iteration (Riedmiller, 2005).

Each iteration computes targets for all transitions, and fits the network to them with Rprop.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from qventure.envs.spaces import Spaces
from qventure.learn import losses, targets
from qventure.learn.config import Config
from qventure.learn.learner import Learner
from qventure.learn.loop import Tick, Training
from qventure.learn.replay import Batch
from qventure.runs.checkpoint import State

_GROWTH, _SHRINKAGE, _SMALLEST_STEP, _LARGEST_STEP = 1.2, 0.5, 1e-6, 1.0


class Rprop:
    """Each weight has a step size, which grows for as long as its gradient keeps its sign.

    As `torch.optim.Rprop`, which takes longer than a small network's gradients do.
    """

    def __init__(self, weights: Sequence[Tensor], first_step: float) -> None:
        self._weights = parameters_to_vector(weights).detach()
        vector_to_parameters(self._weights, weights)  # each is now a view of the vector
        self._steps = torch.full_like(self._weights, first_step)
        self._signs = torch.zeros_like(self._weights)
        self._factors = self._weights.new_tensor([1, _GROWTH, _SHRINKAGE])

    def step(self, gradients: Sequence[Tensor]) -> None:
        signs = torch.cat([gradient.flatten() for gradient in gradients]).sign_()
        agreement = (signs * self._signs).long()
        self._steps.mul_(self._factors[agreement]).clamp_(_SMALLEST_STEP, _LARGEST_STEP)
        self._signs = signs.mul_(agreement >= 0)
        self._weights.addcmul_(self._signs, self._steps, value=-1)


def return_bounds(batch: Batch) -> tuple[float, float]:
    """No return can lie outside those of one reward for ever and of a last reward."""
    returns = batch.returns / np.maximum(1 - batch.discounts, 1e-6)
    return float(returns.min()), float(returns.max())


class FittedLearner(Learner):
    def iterate(self, batch: Batch) -> None:
        config, network = self._config, self.network
        if config.standardise and not self.updates:
            self.standardise(batch.observations)
        if config.rescale_values:
            self.rescale(batch)
        actions, returns, discounts = self._tensors(batch.actions, batch.returns, batch.discounts)
        next_values = self._bootstrap(*network.tensors(batch.successors)) * network.value_unit
        target = targets.bellman_target(returns, discounts, next_values)
        # The paper bounds its values too, by a sigmoid output. Unbounded, they can run away.
        target = target.clamp(*return_bounds(batch)) / network.value_unit
        parts, _ = network.tensors(batch.observations)
        rprop = Rprop(self._weights, config.learning_rate)
        for _ in range(config.epochs):
            predicted = targets.take_actions(network(parts), actions)
            loss = losses.squared_loss(predicted, target).mean()
            rprop.step(torch.autograd.grad(loss, self._weights))
        self._loss, self._last_predicted = loss.detach(), predicted.detach()
        self._count_update()


class GrowingBatch(Training):
    """Collects its own transitions, and makes an iteration in place of each update."""

    learner: FittedLearner
    learner_type = FittedLearner

    def _update(self, learning_rate: float, due: int) -> None:
        self.learner.iterate(self.replay.everything())


class LoggedBatch:
    """Learns from given transitions alone. A step is an iteration."""

    def __init__(self, config: Config, spaces: Spaces, batch: Batch) -> None:
        self.config, self._batch = config, batch
        self._learner = FittedLearner(config, spaces)
        self.policy, self.figures = self._learner.policy, self._learner.figures

    @property
    def steps(self) -> int:
        return self._learner.updates

    def play(self) -> Iterator[Tick]:
        while self.steps < self.config.steps:
            self._learner.iterate(self._batch)
            yield Tick(self.steps, [], 0.0, self.config.learning_rate)

    def states(self) -> dict[str, State]:
        return {"learner": self._learner.state()}

    def restore(self, states: Mapping[str, State]) -> None:
        self._learner.restore(states["learner"])
