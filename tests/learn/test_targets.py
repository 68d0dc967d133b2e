import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import tensor
from torch.testing import assert_close

from qventure.learn.targets import bellman_target, bootstrap_atoms, categorical_target, widen_gaps

SUPPORT = tensor([-1.0, 0.0, 1.0, 2.0])


def test_the_chooser_picks_and_the_evaluator_values():
    chooser = tensor([[1.0, 9.0, 2.0], [5.0, 0.0, 4.0]])
    evaluator = tensor([[[70.0], [3.0], [80.0]], [[-4.0], [60.0], [50.0]]])
    assert_close(bootstrap_atoms(chooser, evaluator), tensor([[3.0], [-4.0]]))


def test_scalar_target():
    target = bellman_target(tensor([1.0, -2.0]), tensor([0.5, 0.0]), tensor([[6.0], [99.0]]))
    assert_close(target, tensor([[4.0], [-2.0]]))


def test_advantage_learning_lowers_all_but_the_best_action():
    values = tensor([[1.0, 9.0, 5.0], [7.0, -3.0, 2.0]])
    assert_close(widen_gaps(tensor([3.0, 3.0]), values, tensor([2, 0]), 0.25), tensor([2.0, 3.0]))


def test_quantile_target_moves_every_quantile():
    quantiles = tensor([[-2.0, 0.0, 8.0], [7.0, 8.0, 9.0]])
    target = bellman_target(tensor([1.0, 3.0]), tensor([0.25, 0.0]), quantiles)
    assert_close(target, tensor([[0.5, 1.0, 3.0], [3.0, 3.0, 3.0]]))


@pytest.mark.parametrize(
    ("reward", "discount", "expected"),
    [
        (0.0, 1.0, [0.1, 0.2, 0.3, 0.4]),  # every atom lands on itself
        (0.25, 0.5, [0.025, 0.3, 0.575, 0.1]),  # they land on -0.25, 0.25, 0.75 and 1.25
        (1.0, 1.0, [0.0, 0.1, 0.2, 0.7]),  # the top atom overshoots
        (-5.0, 1.0, [1.0, 0.0, 0.0, 0.0]),
        (0.75, 0.0, [0.0, 0.25, 0.75, 0.0]),  # an episode's end
    ],
)
def test_categorical_target(reward, discount, expected):
    probabilities = tensor([[0.1, 0.2, 0.3, 0.4]])
    target = categorical_target(tensor([reward]), tensor([discount]), probabilities, SUPPORT)
    assert_close(target, tensor([expected]))


@given(
    logits=st.lists(st.floats(-4, 4), min_size=4, max_size=4),
    reward=st.floats(-0.5, 1),
    discount=st.floats(0, 0.5),
)
def test_projection_keeps_mass_and_mean_inside_the_support(logits, reward, discount):
    probabilities = tensor([logits]).softmax(1)
    target = categorical_target(tensor([reward]), tensor([discount]), probabilities, SUPPORT)
    assert target.min() >= 0
    assert_close(target.sum(1), torch.ones(1))
    assert_close(target @ SUPPORT, reward + discount * probabilities @ SUPPORT)
