import errno
import itertools
import os
from pathlib import Path

import numpy as np
import pytest

from qventure import QventureError
from qventure.runs import checkpoint
from qventure.runs.checkpoint import Checkpoint

FOLDER = Path("checkpoint")


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(checkpoint, "CHUNK_BYTES", 80)


def save(array, count=1):
    Checkpoint(FOLDER).save({"part": {"array": array, "count": count}})


def load(size=45):
    state = Checkpoint(FOLDER).load({"part": {"array": np.zeros(size), "count": None}})["part"]
    return state["array"].tolist(), state["count"]


def chunk_files():
    return {file.name: file.stat().st_ino for file in FOLDER.glob("*.bin")}


def test_a_save_writes_only_what_changed_and_removes_what_it_replaced():
    array = np.arange(45.0)
    save(array)
    before = chunk_files()
    array[12] = -1
    save(array, count=2**100)
    assert load() == (array.tolist(), 2**100)
    assert len(chunk_files()) == len(before) == 5
    assert len(chunk_files().items() & before.items()) == 4


@pytest.mark.parametrize("failing_write", range(6))
def test_a_full_disk_at_any_write_leaves_the_last_checkpoint_and_nothing_else(
    failing_write, monkeypatch
):
    save(np.arange(45.0))
    before, writes = set(FOLDER.iterdir()), itertools.count()

    def fsync(_):
        if next(writes) == failing_write:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match=r"No space left.*checkpoint"):
        save(-np.arange(45.0), count=2)
    assert load() == (list(range(45)), 1)
    assert set(FOLDER.iterdir()) == before


@pytest.mark.parametrize("pattern", ["*.bin", "state.json"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.write_bytes(file.read_bytes()[:-3]),
        lambda file: file.write_bytes(file.read_bytes().replace(b"@", b"A").replace(b"77", b"78")),
        Path.unlink,
    ],
)
def test_damage_is_named(pattern, damage):
    save(np.arange(45.0), count=77)
    file = min(FOLDER.glob(pattern))
    damage(file)
    with pytest.raises(QventureError, match=f"{file.name} is (damaged|missing)"):
        load()


def test_an_array_of_another_size_is_refused():
    save(np.arange(45.0))
    with pytest.raises(QventureError, match=r"calls for <f8 \(46,\)"):
        load(46)
