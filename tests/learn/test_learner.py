import math
from contextlib import closing

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from qventure import QventureError
from qventure.envs.atari import AtariTask
from qventure.envs.spaces import Observations, Spaces
from qventure.learn import loop
from qventure.learn.config import Config
from qventure.learn.learner import Learner
from qventure.learn.replay import Batch
from toys import vectors

SPACES = vectors(1, actions=3)


def make_learner(**options):
    defaults = {"device": "cpu", "hidden_units": 4}
    return Learner(Config(**defaults | options), SPACES)


def fix_outputs(network, outputs):
    with torch.no_grad():
        network.output.weight.zero_()
        network.output.bias.copy_(torch.tensor(outputs).flatten())


def batch_of(returns, weights=(1.0,), allowed=(True, True, True)):
    """Transitions that took action 0, with a discount of a half."""
    returns, weights = np.array(returns, np.float32), np.array(weights, np.float32)
    observations, zeros = np.ones((len(returns), 1), np.float32), np.zeros(len(returns), np.int64)
    observations = Observations((observations,), np.tile(allowed, (len(returns), 1)))
    return Batch(observations, zeros, returns, returns * 0 + 0.5, observations, weights, zeros)


@pytest.mark.parametrize(
    ("options", "next_value"),
    [
        ({}, 40),  # the target network's best
        ({"double": "on"}, 20),  # its value of the online network's choice
        ({"double": "reversed"}, 4),  # the online network's value of the target's choice
        ({"target_network": False}, 8),
        ({"advantage_learning": 0.5}, 34),  # half of the gap from 2 to 8, undoing the discount
    ],
)
def test_which_network_chooses_and_which_values(options, next_value):
    learner = make_learner(**options)
    fix_outputs(learner.target, [10.0, 20.0, 40.0])
    fix_outputs(learner.network, [2.0, 8.0, 4.0])
    (error,) = learner.update(batch_of([1.0]), 1e-3)
    assert error == 1 + 0.5 * next_value - 2
    assert learner.loss == error**2


@pytest.mark.parametrize(
    ("options", "next_value"),
    [({}, 20), ({"double": "on"}, 10), ({"advantage_learning": 0.5}, 20)],
)
def test_a_masked_action_is_left_out_of_every_maximum(options, next_value):
    learner = make_learner(**options)
    fix_outputs(learner.target, [10.0, 20.0, 40.0])
    fix_outputs(learner.network, [2.0, 1.0, 4.0])
    (error,) = learner.update(batch_of([1.0], allowed=(True, True, False)), 1e-3)
    assert error == 1 + 0.5 * next_value - 2


def test_the_policy_is_a_running_average_of_the_weights():
    learner, biases = make_learner(average_over=2), []
    for _ in range(3):
        learner.update(batch_of([5.0]), 0.1)
        biases.append(learner.network.output.bias[0].item())
    expected = biases[0] / 4 + biases[1] / 4 + biases[2] / 2
    assert learner.policy.output.bias[0].item() == pytest.approx(expected)


def test_a_new_unit_of_value_changes_no_prediction():
    learner, batch = make_learner(average_over=2), batch_of([3.0, -3.0], weights=(1, 1))
    learner.rescale(batch)
    assert learner.policy.value_unit == 3
    learner.update(batch, 0.1)
    networks = (learner.network, learner.target, learner.policy)
    before = [network.q_values(batch.observations) for network in networks]
    learner.rescale(batch_of([100.0]))
    assert learner.policy.value_unit == 6
    assert_close([network.q_values(batch.observations) for network in networks], before)


def test_a_quantile_head_bootstraps_from_the_best_mean():
    learner = make_learner(head="quantile", atoms=2)
    fix_outputs(learner.target, [[-20.0, 9.0], [-1.0, 6.0], [2.0, 2.0]])
    fix_outputs(learner.network, [[0.0, 2.0], [7.0, 7.0], [9.0, 9.0]])
    learner.update(batch_of([1.0]), 1e-3)
    assert learner.loss == pytest.approx(1.140625)  # quantiles 0 and 2 against 0.5 and 4


def test_a_categorical_head_bootstraps_from_the_best_mean():
    learner = make_learner(head="categorical", atoms=3, value_min=0, value_max=4)
    fix_outputs(learner.target, np.log([[0.6, 0.1, 0.3], [0.2, 0.6, 0.2], [0.1, 0.8, 0.05]]))
    fix_outputs(learner.network, np.log([[0.25, 0.25, 0.5]] * 3))
    learner.update(batch_of([1.0]), 1e-3)
    # Action 1's atoms land on 1, 2 and 3, which gives 0.1, 0.8 and 0.1.
    expected = 0.1 * math.log(0.4) + 0.8 * math.log(3.2) + 0.1 * math.log(0.2)
    assert learner.loss == pytest.approx(expected, rel=1e-5)


def test_importance_weights_scale_each_loss():
    learner = make_learner(target_network=False)
    fix_outputs(learner.network, [0.0, 0.0, 0.0])
    errors = learner.update(batch_of([2.0, -4.0], weights=[1.5, 0.5]), 1e-3)
    assert errors.tolist() == [2, 4]
    assert learner.loss == (1.5 * 4 + 0.5 * 16) / 2


def test_the_target_network_is_copied_on_time():
    learner = make_learner(target_every=3)
    in_step = []
    for _ in range(7):
        learner.update(batch_of([5.0]), 0.1)
        pairs = zip(learner.target.parameters(), learner.network.parameters(), strict=True)
        in_step.append(all(torch.equal(copy, weight) for copy, weight in pairs))
    assert in_step == [False, False, True, False, False, True, False]


def test_a_loss_that_is_not_finite_stops_before_it_spoils_the_weights():
    learner = make_learner()
    with pytest.raises(QventureError, match="loss became nan"):
        learner.update(batch_of([math.nan]), 1e-3)
    assert all(weight.isfinite().all() for weight in learner.network.parameters())


@pytest.mark.parametrize("options", [{}, {"double": "on"}, {"target_network": False}])
def test_bootstrapping_several_batches_at_once_changes_nothing(options, monkeypatch):
    settings = {"steps": 64, "warmup_steps": 48, "envs": 8, "update_every": 2, "batch_size": 4}
    settings |= {"encoder": "small", "frame_size": 42, "hidden_units": 8, "target_every": 3}
    config, weights = Config(device="cpu", replay_size=80, **settings | options), []
    for largest in (1, 128):
        monkeypatch.setattr(loop, "LARGEST_JOINT_BATCH", largest)
        with closing(AtariTask("pong").open(np.arange(8), frame_size=42, threads=1)) as envs:
            training = loop.Training(config, envs.spaces)
            list(training.play(envs))
        assert training.learner.updates == 8
        weights.append(training.policy.state_dict())
    assert_close(*weights, atol=1e-6, rtol=0)


@pytest.mark.parametrize("peaks", [0, 24])
@pytest.mark.parametrize("changes", [30, 100_000])
def test_mixed_precision_stays_close_to_float32(monkeypatch, peaks, changes):
    monkeypatch.setattr("qventure.learn.learner.has_bfloat16", lambda: True)
    rng = np.random.default_rng(0)
    frames = np.zeros((12, 4, 42, 42), np.uint8)
    frames.flat[rng.integers(frames.size, size=changes)] = 255
    found = []
    for mixed in (False, True):
        config = Config(device="cpu", encoder="small", peaks=peaks, mixed_precision=mixed)
        network = Learner(config, Spaces.of_frames(4, 42, actions=3)).network
        outputs = network([torch.tensor(frames)])
        gradients = torch.autograd.grad(outputs.sum(), list(network.parameters()))
        assert outputs.dtype == torch.float32
        found.append([outputs, *gradients])
    assert not torch.equal(found[0][0], found[1][0])
    errors = [(exact - mixed).norm() / exact.norm() for exact, mixed in zip(*found, strict=True)]
    assert errors[0] < 0.03
    assert max(errors) < 0.3  # rounding moves a nearly tied peak, and its gradient with it


def test_a_cpu_without_bfloat16_keeps_to_float32(monkeypatch):
    monkeypatch.setattr("qventure.learn.learner.has_bfloat16", lambda: False)
    learner = Learner(Config(device="cpu"), Spaces.of_frames(4, 42, actions=3))
    assert not learner.network.readers[0].mixed_precision
