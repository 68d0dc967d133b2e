"""These need a real GPU, and check it against the CPU."""

from contextlib import closing

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import qventure
from qventure.envs.names import find_task
from qventure.learn.learner import Learner
from qventure.learn.loop import Training
from qventure.learn.presets import build_config

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")

WARM_UP = {"steps": 800, "warmup_steps": 800, "envs": 4, "replay_size": 1000, "batch_size": 16}


def warmed_up(env, options):
    task = find_task(env, {})
    config = build_config(task.name, task.kind, WARM_UP | options)
    with closing(task.open(np.arange(4), frame_size=config.frame_size, threads=1)) as envs:
        training = Training(config, envs.spaces)
        list(training.play(envs))
    return training


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("pong", {"histogram_weight": 0.3}),
        ("pong", {"preset": "ddqn"}),
        ("pong", {"head": "categorical"}),
        ("CartPole-v1", {}),
        ("hills", {}),
    ],
)
def test_graphs_compute_what_the_cpu_does(env, options, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    options |= {"mixed_precision": False, "target_every": 3}
    cpu, cuda = (warmed_up(env, options | {"device": device}) for device in ("cpu", "cuda"))
    for update in range(10):
        batches = [each.replay.sample(16) for each in (cpu, cuda)]
        errors = [
            each.learner.update(batch, 2e-5 * update, 0.05 * update).cpu()
            for each, batch in zip((cpu, cuda), batches, strict=True)
        ]
        assert_close(*errors, atol=2e-3, rtol=1e-2)
        seen = batches[0].observations
        assert_close(*(each.learner.values_of(seen) for each in (cpu, cuda)), atol=2e-3, rtol=1e-2)


def test_sampling_and_updating_never_wait_for_the_device():
    training = warmed_up("pong", {"device": "cuda"})
    learner = Learner(training.config, training.policy.architecture.spaces)
    try:
        for update in range(60):
            torch.cuda.set_sync_debug_mode("error" if update > 3 else "default")
            learner.update(training.replay.sample(16), 1e-3)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert learner.loss > 0


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("pong", {}),
        ("CartPole-v1", {"head": "quantile", "risk": "prospect"}),
        ("CartPole-v1", {"preset": "nfq"}),
    ],
)
def test_a_run_goes_from_the_gpu_to_the_cpu_and_back(env, options):
    agent = qventure.train(env, steps=1600, eval_episodes=0, device="cuda", **options)
    for steps, device in ((1920, "cpu"), (3200, "cuda")):
        before, agent = agent, qventure.resume(agent.run, steps=steps, device=device)
        assert (agent.steps, agent.config["device"]) == (steps, device)
        assert not agent.network.output.weight.equal(before.network.output.weight)
