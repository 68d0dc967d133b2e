"""Losses, as pure functions from (batch, atoms) predictions and targets to one loss a row."""

import torch
from torch import Tensor
from torch.nn import functional


def squared_loss(predicted: Tensor, target: Tensor) -> Tensor:
    return functional.mse_loss(predicted, target, reduction="none").squeeze(1)


def huber_loss(predicted: Tensor, target: Tensor) -> Tensor:
    return functional.huber_loss(predicted, target, reduction="none").squeeze(1)


def categorical_loss(logits: Tensor, target: Tensor) -> Tensor:
    """The KL divergence, which unlike cross-entropy is 0 for a perfect prediction."""
    return functional.kl_div(logits.log_softmax(1), target, reduction="none").sum(1)


def quantile_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """The quantile Huber loss: summed over the quantiles, averaged over the target's samples."""
    count = predicted.shape[1]
    levels = (torch.arange(count, device=predicted.device)[:, None] + 0.5) / count
    quantiles, samples = torch.broadcast_tensors(predicted[:, :, None], target[:, None, :])
    tilts = torch.where(samples < quantiles, 1 - levels, levels)
    return (tilts * functional.huber_loss(quantiles, samples, reduction="none")).mean(2).sum(1)
