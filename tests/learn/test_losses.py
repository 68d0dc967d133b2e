import math

from torch import tensor
from torch.testing import assert_close

from qventure.learn.losses import (
    categorical_loss,
    huber_loss,
    quantile_loss,
    spread_loss,
    squared_loss,
)


def test_squared_and_huber():
    predicted, target = tensor([[1.0], [1.0]]), tensor([[1.5], [-2.0]])
    assert_close(squared_loss(predicted, target), tensor([0.25, 9.0]))
    assert_close(huber_loss(predicted, target), tensor([0.125, 2.5]))


def test_categorical_loss_is_the_divergence_from_the_target():
    logits = tensor([[1.0, 1.0, 2.0]] * 2).log()
    targets = tensor([[0.5, 0.5, 0.0], [0.25, 0.25, 0.5]])
    assert_close(categorical_loss(logits, targets), tensor([math.log(2), 0.0]))


def test_quantile_loss():
    # Level 1/4 at 0 is short by 0.5 and 4: (0.25 * 0.125 + 0.25 * 3.5) / 2.
    # Level 3/4 at 2 is over by 1.5 and short by 2: (0.25 * 1 + 0.75 * 1.5) / 2.
    loss = quantile_loss(tensor([[0.0, 2.0]]), tensor([[0.5, 4.0]]))
    assert_close(loss, tensor([0.453125 + 0.6875]))


def test_spread_loss_moves_quantiles_apart_and_never_their_mean():
    # Level 1/4 at 0 is short by 0.5 and 4. Level 3/4 at 2 is over by 1.5 and short by 2.
    predicted = tensor([[0.0, 2.0]], requires_grad=True)
    loss = spread_loss(predicted, tensor([[0.5, 4.0]]))
    assert_close(loss, tensor([(0.25 * 4.5 + 0.25 * 1.5 + 0.75 * 2) / 4]))
    spread_loss(predicted, tensor([[-9.0, 9.0]])).backward()
    assert_close(predicted.grad, tensor([[0.125, -0.125]]))
    predicted.grad = None
    spread_loss(predicted, tensor([[9.0, 9.0]])).backward()
    assert predicted.grad.sum() == 0
