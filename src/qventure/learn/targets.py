"""What each head learns towards, as pure functions of tensors.

The first axis is the batch. A network's outputs are (batch, actions, atoms), where a scalar head
has one atom. `returns` and `discounts` are those of an n-step transition.
"""

import torch
from torch import Tensor


def take_actions(outputs: Tensor, actions: Tensor) -> Tensor:
    """The atoms of one action in each row."""
    index = actions[:, None, None].expand(-1, 1, outputs.shape[2])
    return outputs.gather(1, index).squeeze(1)


def bootstrap_atoms(chooser_values: Tensor, evaluator_outputs: Tensor) -> Tensor:
    """The evaluator's atoms for the chooser's best action. In Double DQN the two differ."""
    return take_actions(evaluator_outputs, chooser_values.argmax(1))


def widen_gaps(returns: Tensor, values: Tensor, actions: Tensor, share: float) -> Tensor:
    """Advantage learning: take from each return a share of its action's gap to the best one."""
    gaps = values.amax(1) - values.gather(1, actions[:, None]).squeeze(1)
    return returns.sub(gaps, alpha=share)


def bellman_target(returns: Tensor, discounts: Tensor, next_atoms: Tensor) -> Tensor:
    """The target of a scalar or quantile head."""
    return torch.addcmul(returns[:, None], discounts[:, None], next_atoms)


def categorical_target(
    returns: Tensor, discounts: Tensor, next_probabilities: Tensor, support: Tensor
) -> Tensor:
    """Move each atom by the Bellman update, and share its mass between its two neighbours."""
    top = len(support) - 1
    moved = bellman_target(returns, discounts, support)
    positions = ((moved - support[0]) * (top / (support[-1] - support[0]))).clamp(0, top)
    below = positions.long().clamp(0, top - 1)
    mass_above = next_probabilities * (positions - below)
    target = torch.zeros_like(next_probabilities)
    target.scatter_add_(1, below, next_probabilities - mass_above)
    return target.scatter_add_(1, below + 1, mass_above)
