"""Fits a run to the machine: device, threads and memory."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil
import torch

from qventure.cores import usable_cores
from qventure.envs.interface import Kind
from qventure.envs.spaces import Spaces
from qventure.errors import QventureError
from qventure.learn.config import Config
from qventure.learn.replay import bytes_per_transition

# The rest is for the networks, the emulator and whatever else the user is running.
REPLAY_SHARE_OF_MEMORY = 0.85
LARGEST_DEFAULT_REPLAY_BYTES = 4 * 10**9
_CONTAINER_MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")


class ThreadPlan(NamedTuple):
    learner: int
    emulator: int


def fit_to_machine(config: Config) -> Config:
    """Replace each automatic choice by what it means here, so that the run records it."""
    threads = config.threads or usable_cores()
    return config.model_copy(update={"device": find_device(config.device), "threads": threads})


def plan_threads(config: Config, kind: Kind) -> ThreadPlan:
    """Share the cores by the config alone: a measured split would make runs unrepeatable."""
    threads = config.threads or usable_cores()
    if config.data:
        return ThreadPlan(learner=threads, emulator=threads)
    if kind in ("vectors", "world") or config.device != "cpu":
        return ThreadPlan(learner=1, emulator=threads)
    if kind == "images":
        return ThreadPlan(learner=max(1, threads - config.workers), emulator=threads)
    if config.encoder == "nature":
        # Updates outweigh the emulator many times, so they get every core.
        return ThreadPlan(learner=threads, emulator=threads)
    learner = max(1, threads // 2)
    return ThreadPlan(learner, emulator=max(1, threads - learner))


def limit_default_replay(config: Config, spaces: Spaces) -> Config:
    """Large observations get a shorter replay, the same on every machine."""
    most = LARGEST_DEFAULT_REPLAY_BYTES // bytes_per_transition(spaces)
    return config.model_copy(update={"replay_size": min(config.replay_size, most)})


def check_replay_fits(config: Config, spaces: Spaces) -> None:
    each = bytes_per_transition(spaces)
    room = available_memory() * REPLAY_SHARE_OF_MEMORY
    if config.replay_size * each > room:
        # Less than the most, so that it still fits when free memory has moved a little.
        fitting = int(float(f"{0.9 * room / each:.2g}"))
        raise QventureError(
            f"A replay of {config.replay_size:,} transitions needs "
            f"{config.replay_size * each / 1e9:,.1f} GB, and this machine can spare "
            f"{room / 1e9:.1f} GB. Use --replay-size {fitting} or less."
        )


def available_memory() -> int:
    available: int = psutil.virtual_memory().available
    if _CONTAINER_MEMORY_LIMIT.exists():
        limit = _CONTAINER_MEMORY_LIMIT.read_text().strip()
        if limit.isdigit():
            return min(available, int(limit) - int(psutil.Process().memory_info().rss))
    return available


@contextmanager
def tuned_torch(threads: int) -> Iterator[None]:
    """Set PyTorch up for many small steps, and give the caller's settings back afterwards."""
    _keep_freed_memory()
    threads_before = torch.get_num_threads()
    flushed_before = torch.tensor(1e-30).mul(1e-10).item() == 0
    # Adam's moments for idle units decay into denormals, which CPUs handle very slowly.
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(threads_before)
        torch.set_flush_denormal(flushed_before)


def _keep_freed_memory() -> None:
    """Stop glibc from returning each update's tensors to the system and faulting them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 256 << 20)
        mallopt(mmap_threshold, 32 << 20)


def has_bfloat16() -> bool:
    """Other CPUs emulate it, which is slower than float32."""
    return torch.cpu._is_avx512_bf16_supported()


def find_device(name: str) -> str:
    present = ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    present = present if torch.cuda.is_available() else []
    present += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    if name == "auto":
        return present[0]
    if name not in present:
        raise QventureError(f"This machine has no device {name!r}. It has: {', '.join(present)}.")
    return name
