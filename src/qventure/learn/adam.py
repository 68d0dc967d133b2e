"""Adam, without the overheads of `torch.optim`."""

from collections.abc import Iterable

import torch
from torch import Tensor

Scalar = float | Tensor


class Adam:
    """Calls the fused kernel behind `torch.optim.Adam(fused=True)` directly.

    That class imports the compiler stack, which takes seconds, and for a small network its
    bookkeeping takes as long as the step.
    """

    def __init__(self, weights: Iterable[Tensor], beta2: float, weight_decay: float) -> None:
        self._beta2, self._weight_decay = beta2, weight_decay
        self._weights = [weight.detach() for weight in weights]
        self._matrices = [weight for weight in self._weights if weight.dim() > 1]
        self._means = [torch.zeros_like(weight) for weight in self._weights]
        self._squares = [torch.zeros_like(weight) for weight in self._weights]
        self._steps = torch.zeros((), device=self._weights[0].device)

    def step(self, gradients: Iterable[Tensor], learning_rate: Scalar) -> None:
        self._steps += 1
        torch._fused_adam_(
            self._weights,
            # The kernel walks memory in order, so a gradient must be laid out like its weight.
            [gradient.contiguous() for gradient in gradients],
            self._means,
            self._squares,
            [],
            [self._steps] * len(self._weights),
            lr=learning_rate,
            beta1=0.9,
            beta2=self._beta2,
            weight_decay=0.0,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
        if self._weight_decay:
            torch._foreach_mul_(self._matrices, 1 - self._weight_decay * learning_rate)

    def named_tensors(self) -> dict[str, Tensor]:
        means = {f"adam.mean.{index}": mean for index, mean in enumerate(self._means)}
        squares = {f"adam.square.{index}": square for index, square in enumerate(self._squares)}
        return {"adam.steps": self._steps, **means, **squares}
