"""Train DQN and its successors fast on an ordinary computer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qventure.errors import QventureError

if TYPE_CHECKING:
    from qventure.api.agent import Agent, load
    from qventure.api.evaluating import evaluate
    from qventure.api.exporting import export
    from qventure.api.training import resume, train
    from qventure.api.watching import watch
    from qventure.learn.evaluation import Evaluation

__all__ = [
    "Agent",
    "Evaluation",
    "QventureError",
    "evaluate",
    "export",
    "load",
    "resume",
    "train",
    "watch",
]

# Imported on first use, so that `qventure --help` does not wait for PyTorch.
_MODULES = {
    "Agent": "qventure.api.agent",
    "Evaluation": "qventure.learn.evaluation",
    "evaluate": "qventure.api.evaluating",
    "export": "qventure.api.exporting",
    "load": "qventure.api.agent",
    "resume": "qventure.api.training",
    "train": "qventure.api.training",
    "watch": "qventure.api.watching",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
