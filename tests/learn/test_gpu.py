"""These need no GPU. PyTorch's meta device holds no values, so any wait for one would fail."""

from contextlib import closing, nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from qventure.envs.atari import AtariTask
from qventure.learn import gpu, loop
from qventure.learn.learner import Learner
from qventure.learn.presets import build_config

SHORT = {"steps": 96, "warmup_steps": 48, "envs": 4, "update_every": 4, "batch_size": 8}
SHORT |= {"replay_size": 64, "device": "cpu", "target_every": 5, "mixed_precision": False}


def trained(**options):
    config = build_config("pong", "atari", SHORT | options)
    envs = AtariTask("pong").open(np.arange(4), frame_size=config.frame_size, threads=1)
    with closing(envs):
        training = loop.Training(config, envs.spaces)
        assert len(list(training.play(envs))) == 24
    return training


@pytest.fixture
def mock_cuda(monkeypatch):
    """A graph that does nothing at its capture, and reads only the held inputs when replayed."""
    make, replays = gpu.Captured.__init__, {}

    def make_with_graph(self, function, device):
        def unless_capturing(*inputs):
            return [torch.empty(0) for _ in range(3)] if self._inputs else function(*inputs)

        def replay():
            replays.setdefault(function.__name__, []).append(self._calls)
            for held, found in zip(self._outputs, function(*self._inputs), strict=False):
                held.resize_(found.shape).copy_(found)

        make(self, unless_capturing, device)
        self._graph = SimpleNamespace(replay=replay)

    def install():
        for name in ("Stream", "CUDAGraph", "device", "stream", "graph", "synchronize"):
            monkeypatch.setattr(torch.cuda, name, lambda *args, **options: nullcontext())
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (10**9, 10**9))
        monkeypatch.setattr(gpu, "on_cuda", lambda config: True)
        monkeypatch.setattr(gpu.Captured, "__init__", make_with_graph)
        return replays

    return install


def test_the_captured_step_and_the_device_replay_learn_what_the_plain_ones_do(mock_cuda):
    plain = trained(prioritized=True)
    replays = mock_cuda()
    captured = trained(prioritized=True)
    assert isinstance(captured.replay, gpu.DeviceReplay)
    assert replays["_descend"] == list(range(4, 13))
    assert replays["_judge"][0] == 4
    assert_close(captured.policy.state_dict(), plain.policy.state_dict(), atol=1e-4, rtol=0)

    restored = loop.Training(captured.config, captured.policy.architecture.spaces)
    states = restored.states()
    for name, value in captured.replay.state().items():
        if isinstance(value, np.ndarray):
            states["replay"][name][:] = value
    restored.restore(states)
    assert_close(*(each.replay.everything().observations for each in (restored, captured)))


@pytest.mark.parametrize(
    "options", [{}, {"preset": "ddqn"}, {"head": "quantile"}, {"head": "categorical"}]
)
def test_an_update_never_reads_the_device(options):
    training = trained(**options, warmup_steps=96)
    config = training.config.model_copy(update={"device": "meta"})
    learner = Learner(config, training.policy.architecture.spaces)
    errors = learner.update(training.replay.sample(8), 1e-3)
    assert (errors.device.type, errors.shape) == ("meta", (8,))
