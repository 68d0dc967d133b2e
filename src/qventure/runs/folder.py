"""The run folder: its layout, its lock, and the agents in it."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Self

import safetensors.numpy
from filelock import FileLock, Timeout
from numpy.typing import NDArray
from safetensors import safe_open
from xxhash import xxh3_128

from qventure.errors import QventureError
from qventure.runs.atomic import replacing
from qventure.runs.checkpoint import Checkpoint
from qventure.runs.formats import FORMAT_VERSION, check_format, read_json, reading, write_json
from qventure.runs.paths import default_paths

_RECORDED_PACKAGES = ("qventure", "torch", "numpy", "numba", "gymnasium", "ale-py")


class StoredAgent(NamedTuple):
    weights: dict[str, NDArray[Any]]
    architecture: str
    """JSON that describes the network."""
    steps: int
    seconds: float

    def hash(self) -> str:
        digest = xxh3_128(self.architecture.encode())
        for name in sorted(self.weights):
            digest.update(self.weights[name].tobytes())
        return digest.hexdigest()


@dataclass(frozen=True)
class RunFolder:
    path: Path
    env: str
    config: dict[str, Any]

    @classmethod
    def create(
        cls, path: Path | None, label: str, env: str, protocol: str, config: dict[str, Any]
    ) -> Self:
        """Claim an empty folder: `path`, or the first free one named after `label`."""
        description = {
            "env": env,
            "protocol": protocol,
            "config": config,
            "versions": {"python": platform.python_version()}
            | {package: version(package) for package in _RECORDED_PACKAGES},
        }
        for candidate in [path] if path else default_paths(label):
            if _claim(candidate):
                write_json(candidate / "run.json", description)
                return cls(candidate, env, config)
        raise QventureError(f"{path} already exists and is not empty. Choose another --out.")

    @classmethod
    def open(cls, path: Path) -> Self:
        file = path / "run.json"
        if not file.is_file():
            raise QventureError(f"{path} is not a run folder: there is no {file}.")
        description = read_json(file)
        with reading(file):
            config = dict(description["config"])
            config["env_args"] = dict(config["env_args"])
            return cls(path, str(description["env"]), config)

    def revised(self, env: str, protocol: str, config: dict[str, Any], steps: int) -> Self:
        """Record how the run goes on after `steps`, and keep what held until then."""
        file = self.path / "run.json"
        description = read_json(file)
        now = {"env": env, "protocol": protocol, "config": config}
        before = {key: description.get(key) for key in now}
        if before != now:
            earlier = [*description.get("earlier", []), {"until_steps": steps, **before}]
            write_json(file, description | now | {"earlier": earlier})
        return replace(self, env=env, config=config)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from training here. The system frees the lock of one that dies."""
        lock = FileLock(self.path / ".lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise QventureError(f"Another process is training in {self.path}.") from None
        try:
            yield
        finally:
            lock.release()

    def remove_leftovers(self, steps: int) -> None:
        """Remove the half-written files of a killed process, and its snapshots after `steps`."""
        for scratch in [
            *self.path.glob("agents/.*.safetensors"),
            *self.path.glob("checkpoint/.*.json"),
        ]:
            scratch.unlink()
        for name in self.agent_names():
            if name.isdecimal() and int(name) > steps:
                self.agent_file(name).unlink()

    @property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.path / "checkpoint")

    @property
    def metrics_file(self) -> Path:
        return self.path / "metrics.jsonl"

    def agent_file(self, name: str) -> Path:
        return self.path / "agents" / f"{name}.safetensors"

    def agent_names(self) -> list[str]:
        names = (file.stem for file in (self.path / "agents").glob("[!.]*.safetensors"))
        return sorted(names, key=lambda name: (int(name) if name.isdecimal() else 0, name))

    def save_agent(self, name: str, agent: StoredAgent) -> None:
        metadata = {
            "format": str(FORMAT_VERSION),
            "architecture": agent.architecture,
            "steps": str(agent.steps),
            "seconds": str(agent.seconds),
            "hash": agent.hash(),
        }
        with replacing(self.agent_file(name)) as scratch:
            scratch.write_bytes(safetensors.numpy.save(agent.weights, metadata))

    def load_agent(self, name: str) -> StoredAgent:
        if name not in (names := self.agent_names()):
            raise QventureError(
                f"{self.path} has no checkpoint {name!r}. It has: {', '.join(names) or 'none yet'}."
            )
        file = self.agent_file(name)
        with reading(file), safe_open(file, "numpy") as stored:
            metadata = stored.metadata()
            check_format(int(metadata["format"]), file)
            weights = {key: stored.get_tensor(key) for key in stored.keys()}  # noqa: SIM118
            steps, seconds = int(metadata["steps"]), float(metadata["seconds"])
            agent = StoredAgent(weights, metadata["architecture"], steps, seconds)
            if agent.hash() != metadata["hash"]:
                raise ValueError("its hash is wrong")
        return agent

    def save_playoff(self, results: dict[str, Any]) -> None:
        write_json(self.path / "playoff.json", results)

    def save_evaluation(self, steps: int, evaluation: dict[str, Any]) -> None:
        write_json(self.path / "evaluation.json", {"steps": steps, **evaluation})


def _claim(path: Path) -> bool:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        return False
    path.mkdir(parents=True, exist_ok=True)
    try:
        # Of two processes that both found the folder empty, only one can make this.
        (path / "agents").mkdir()
    except FileExistsError:
        return False
    return True
