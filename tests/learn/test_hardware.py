import re

import pytest
import torch

from qventure import QventureError
from qventure.envs.spaces import Part, Spaces
from qventure.learn import hardware
from qventure.learn.config import Config

FRAMES = Spaces.of_frames(4, 84, actions=6)


def test_a_replay_too_big_is_refused_with_a_size_that_fits(monkeypatch):
    monkeypatch.setattr(hardware, "available_memory", lambda: 4 * 10**9)
    with pytest.raises(QventureError, match=r"needs 7\.1 GB") as refusal:
        hardware.check_replay_fits(Config(replay_size=1_000_000), FRAMES)
    suggested = int(re.search(r"--replay-size (\d+)", str(refusal.value))[1])
    assert suggested > 400_000
    hardware.check_replay_fits(Config(replay_size=suggested), FRAMES)


def test_large_images_get_a_shorter_default_replay():
    camera = Spaces((Part("image", (400, 600, 3), "uint8"),), actions=2)
    assert hardware.limit_default_replay(Config(), camera).replay_size == 5555
    assert hardware.limit_default_replay(Config(), FRAMES).replay_size == 100_000


def test_a_containers_limit_counts(monkeypatch, tmp_path):
    limit = tmp_path / "memory.max"
    monkeypatch.setattr(hardware, "_CONTAINER_MEMORY_LIMIT", limit)
    limit.write_text("max\n")
    assert hardware.available_memory() > 10**8
    limit.write_text(f"{10**8}\n")
    assert hardware.available_memory() < 10**8


@pytest.mark.parametrize(
    ("cuda", "mps", "device"), [(True, False, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_a_gpu_is_taken_when_present(monkeypatch, cuda, mps, device):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert hardware.fit_to_machine(Config()).device == device


def test_a_missing_device_is_refused():
    with pytest.raises(QventureError, match="no device 'cuda:99'"):
        hardware.fit_to_machine(Config(device="cuda:99"))


def test_the_callers_settings_come_back():
    threads, tiny = torch.get_num_threads(), 1e-300
    with hardware.tuned_torch(threads + 1):
        assert torch.get_num_threads() == threads + 1
    assert torch.get_num_threads() == threads
    assert tiny * 1e-20 > 0
