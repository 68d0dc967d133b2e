"""Losses, as pure functions from (batch, atoms) predictions and targets to one loss a row."""

import torch
from torch import Tensor
from torch.nn import functional


def squared_loss(predicted: Tensor, target: Tensor) -> Tensor:
    return functional.mse_loss(predicted, target, reduction="none").squeeze(1)


def huber_loss(predicted: Tensor, target: Tensor) -> Tensor:
    return functional.huber_loss(predicted, target, reduction="none").squeeze(1)


def leaning(predicted: Tensor, target: Tensor, optimism: float | Tensor) -> Tensor:
    """Weights that make a loss find an expectile of the targets, above their mean if optimistic."""
    return 1 + optimism * (target - predicted).detach().sign().squeeze(1)


def categorical_loss(logits: Tensor, target: Tensor) -> Tensor:
    """The KL divergence, which unlike cross-entropy is 0 for a perfect prediction."""
    return functional.kl_div(logits.log_softmax(1), target, reduction="none").sum(1)


def quantile_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """The quantile Huber loss: summed over the quantiles, averaged over the target's samples."""
    quantiles, samples, tilts = _pairs(predicted, target)
    return (tilts * functional.huber_loss(quantiles, samples, reduction="none")).mean(2).sum(1)


def spread_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """The plain quantile loss, averaged over the quantiles, with no gradient for their mean."""
    mean = predicted.mean(1, keepdim=True)
    quantiles, samples, tilts = _pairs(predicted - (mean - mean.detach()), target)
    return (tilts * (quantiles - samples).abs()).mean((1, 2))


def _pairs(predicted: Tensor, target: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each quantile with each sample, and the weight of their distance."""
    count = predicted.shape[1]
    levels = (torch.arange(count, device=predicted.device)[:, None] + 0.5) / count
    quantiles, samples = torch.broadcast_tensors(predicted[:, :, None], target[:, None, :])
    return quantiles, samples, torch.where(samples < quantiles, 1 - levels, levels)
