"""The run folder: its layout, its format version, and the agents in it."""

import itertools
import json
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Self

import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from qventure.errors import QventureError
from qventure.runs.atomic import replacing

FORMAT_VERSION = 1
DEFAULT_PARENT = Path("runs")
_RECORDED_PACKAGES = ("qventure", "torch", "numpy", "numba", "gymnasium", "ale-py")


class StoredAgent(NamedTuple):
    weights: dict[str, NDArray[Any]]
    architecture: str
    """JSON that describes the network."""
    steps: int
    seconds: float


@dataclass(frozen=True)
class RunFolder:
    path: Path
    env: str
    config: dict[str, Any]

    @classmethod
    def create(cls, path: Path | None, env: str, protocol: str, config: dict[str, Any]) -> Self:
        """Claim an empty folder: `path`, or the first free one named after the environment."""
        description = {
            "format": FORMAT_VERSION,
            "env": env,
            "protocol": protocol,
            "config": config,
            "versions": {"python": platform.python_version()}
            | {package: version(package) for package in _RECORDED_PACKAGES},
        }
        for candidate in [path] if path else _default_paths(env):
            if _claim(candidate):
                _write_json(candidate / "run.json", description)
                return cls(candidate, env, config)
        raise QventureError(f"{path} already exists and is not empty. Choose another --out.")

    @classmethod
    def open(cls, path: Path) -> Self:
        file = path / "run.json"
        if not file.is_file():
            raise QventureError(f"{path} is not a run folder: there is no {file}.")
        with reading(file):
            description = json.loads(file.read_bytes())
            _check_format(description["format"], file)
            return cls(path, str(description["env"]), dict(description["config"]))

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
            _check_format(int(metadata["format"]), file)
            weights = {key: stored.get_tensor(key) for key in stored.keys()}  # noqa: SIM118
            steps, seconds = int(metadata["steps"]), float(metadata["seconds"])
            return StoredAgent(weights, metadata["architecture"], steps, seconds)

    def save_evaluation(self, evaluation: dict[str, Any]) -> None:
        _write_json(self.path / "evaluation.json", {"format": FORMAT_VERSION, **evaluation})


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Blame `file` for whatever goes wrong in making sense of it."""
    try:
        yield
    except QventureError:
        raise
    except (ValueError, LookupError, TypeError, RuntimeError, SafetensorError) as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise QventureError(f"{file} is damaged ({cause}).") from error


def _check_format(found: int, file: Path) -> None:
    if found > FORMAT_VERSION:
        raise QventureError(
            f"{file} has format {found}, and this version reads up to {FORMAT_VERSION}. Upgrade it."
        )


def _default_paths(env: str) -> Iterator[Path]:
    bare_name = re.sub(r"^.*[/:]|-v\d+$", "", env)
    stem = re.sub(r"[^\w-]", "", bare_name).lower() or "run"
    yield DEFAULT_PARENT / stem
    for number in itertools.count(2):
        yield DEFAULT_PARENT / f"{stem}-{number}"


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


def _write_json(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2) + "\n", "utf-8")
