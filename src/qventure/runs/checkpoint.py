"""Saves and restores all that training needs to go on.

Arrays are cut into chunks, each in a file named by its hash, and `state.json` lists them. So a
save writes only what has changed, damage is always noticed, and replacing that one small file
moves from one whole checkpoint to the next.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest

from qventure.runs.atomic import replacing
from qventure.runs.formats import read_json, reading, write_json

State = dict[str, Any]
"""Contiguous arrays and JSON values, by name."""

CHUNK_BYTES = 8 << 20


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._index = folder / "state.json"

    @property
    def exists(self) -> bool:
        return self._index.exists()

    def save(self, states: Mapping[str, State]) -> None:
        self._folder.mkdir(exist_ok=True)
        try:
            index = {
                owner: {name: self._store(value) for name, value in state.items()}
                for owner, state in states.items()
            }
            write_json(self._index, {"hash": _hash_of(index), "states": index})
        finally:
            # After a failure too, which gives a full disk its room back.
            self._remove_unlisted()

    def load(self, templates: Mapping[str, State]) -> dict[str, State]:
        """Fill the templates' arrays in place, so that a replay is never held twice."""
        index = self._read_index()
        with reading(self._index):
            return {
                owner: {name: self._fetch(index[owner][name], like) for name, like in state.items()}
                for owner, state in templates.items()
            }

    def _store(self, value: Any) -> dict[str, Any]:
        if not isinstance(value, np.ndarray):
            return {"value": value}
        hashes = []
        for chunk in _chunks(value):
            hashes.append(xxh3_128_hexdigest(chunk.data))
            if not (file := self._file(hashes[-1])).exists():
                with replacing(file) as scratch:
                    scratch.write_bytes(chunk.data)
        return {"layout": _layout(value), "chunks": hashes}

    def _fetch(self, entry: dict[str, Any], template: Any) -> Any:
        if not isinstance(template, np.ndarray):
            return entry["value"]
        if entry["layout"] != _layout(template):
            raise ValueError(f"run.json calls for {_layout(template)}, not {entry['layout']}")
        for chunk, expected in zip(_chunks(template), entry["chunks"], strict=True):
            file = self._file(expected)
            with reading(file), file.open("rb") as stream:
                size = stream.readinto(chunk.data)
                if size != len(chunk) or xxh3_128_hexdigest(chunk.data) != expected:
                    raise ValueError("its hash is wrong")
        return template

    def _read_index(self) -> dict[str, dict[str, Any]]:
        stored = read_json(self._index)
        with reading(self._index):
            if stored["hash"] != _hash_of(stored["states"]):
                raise ValueError("its hash is wrong")
            return dict(stored["states"])

    def _remove_unlisted(self) -> None:
        states = self._read_index().values() if self.exists else []
        entries = (entry for state in states for entry in state.values())
        listed = {self._file(name) for entry in entries for name in entry.get("chunks", [])}
        for file in set(self._folder.glob("*.bin")) - listed:
            file.unlink()

    def _file(self, chunk_hash: str) -> Path:
        return self._folder / f"{int(chunk_hash, 16):032x}.bin"  # as a number, it names no path


def _chunks(array: NDArray[Any]) -> Iterator[NDArray[np.uint8]]:
    data = array.reshape(-1, copy=False).view(np.uint8)
    return (data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES))


def _layout(array: NDArray[Any]) -> str:
    return f"{array.dtype.str} {array.shape}"


def _hash_of(index: Mapping[str, Any]) -> str:
    return xxh3_128_hexdigest(json.dumps(index).encode())
