"""Keeps a GPU busy: frames stay on it, and acting and updating are each one CUDA graph."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from qventure.envs.spaces import Spaces
from qventure.learn.config import Config
from qventure.learn.replay import Replay, Slots, bytes_per_transition
from qventure.runs.checkpoint import State

Step = Callable[..., Sequence[Tensor]]

# The rest is for the networks and their batches.
_REPLAY_SHARE_OF_FREE_MEMORY = 0.6
# Libraries choose their kernels and make their workspaces in the first calls.
_CALLS_BEFORE_CAPTURE = 3


def send(values: object, device: torch.device) -> Tensor:
    """CUDA stages a copy of host memory before it returns, so the host need not wait for it."""
    return torch.as_tensor(values).to(device, non_blocking=device.type == "cuda")


def on_cuda(config: Config) -> bool:
    return config.device.startswith("cuda")


def capture(function: Step, config: Config) -> Captured | None:
    """An attitude's code may stop to read a tensor, which a graph cannot do."""
    suits = on_cuda(config) and not config.risk
    return Captured(function, torch.device(config.device)) if suits else None


def make_replay(spaces: Spaces, config: Config, rng: np.random.Generator) -> Replay:
    if on_cuda(config) and spaces.stack > 1:
        room = torch.cuda.mem_get_info(config.device)[0] * _REPLAY_SHARE_OF_FREE_MEMORY
        if config.replay_size * bytes_per_transition(spaces) < room:
            return DeviceReplay(spaces, config, rng)
    return Replay(spaces, config, rng)


class DeviceReplay(Replay):
    """Samples from a copy of the frames on the device. Those on the host serve checkpoints."""

    def __init__(self, spaces: Spaces, config: Config, rng: np.random.Generator) -> None:
        super().__init__(spaces, config, rng)
        self._device = torch.device(config.device)
        self._copies = [torch.tensor(frames, device=self._device) for frames in self._frames]

    def restore(self, state: State) -> None:
        super().restore(state)
        for copy, frames in zip(self._copies, self._frames, strict=True):
            copy.copy_(torch.from_numpy(frames))

    def _put(self, part: int, slots: Slots, frames: NDArray[Any]) -> None:
        super()._put(part, slots, frames)
        self._copies[part][send(slots, self._device)] = send(frames.copy(), self._device)

    def _take(self, part: int, slots: Slots) -> Any:
        return self._copies[part][send(slots.copy(), self._device)]


class Captured:
    """Calls a function of tensors by replaying its kernels, which saves launching each one.

    Inputs may be on the host. Their shapes must never change, and each call overwrites the last
    one's results.
    """

    def __init__(self, function: Step, device: torch.device) -> None:
        self._function, self._device = function, device
        self._stream, self._graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()
        self._calls = 0
        self._inputs: Sequence[Tensor] = ()
        self._outputs: Sequence[Tensor] = ()

    def __call__(self, *inputs: object) -> Sequence[Tensor]:
        self._calls += 1
        with torch.cuda.device(self._device):
            if self._calls <= _CALLS_BEFORE_CAPTURE:
                tensors = [send(each, self._device) for each in inputs]
                torch.cuda.synchronize()
                with torch.cuda.stream(self._stream):
                    outputs = self._function(*tensors)
                torch.cuda.synchronize()
                return outputs
            if not self._inputs:
                self._inputs = [send(each, self._device).clone() for each in inputs]
                with torch.cuda.graph(self._graph, stream=self._stream):
                    self._outputs = self._function(*self._inputs)
            for held, each in zip(self._inputs, inputs, strict=True):
                held.copy_(torch.as_tensor(each), non_blocking=True)
            self._graph.replay()
        return self._outputs
