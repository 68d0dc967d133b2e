"""Train DQN and its successors fast on an ordinary computer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qventure.envs.registration import register_environments
from qventure.errors import QventureError

if TYPE_CHECKING:
    from qventure import risk
    from qventure.api.agent import Agent, load
    from qventure.api.evaluating import evaluate
    from qventure.api.exploring import explore
    from qventure.api.exporting import export
    from qventure.api.mapping import read_map
    from qventure.api.ranking import Play, rank
    from qventure.api.training import resume, train
    from qventure.api.watching import watch
    from qventure.learn.evaluation import Evaluation
    from qventure.maps.reading import Map
    from qventure.studies.reporting import Report, report
    from qventure.studies.running import study
    from qventure.world.agents import Situation
    from qventure.world.results import Exploration
    from qventure.world.scenario import Scenario

__all__ = [
    "Agent",
    "Evaluation",
    "Exploration",
    "Map",
    "Play",
    "QventureError",
    "Report",
    "Scenario",
    "Situation",
    "evaluate",
    "explore",
    "export",
    "load",
    "rank",
    "read_map",
    "report",
    "resume",
    "risk",
    "study",
    "train",
    "watch",
]

# Imported on first use, so that `qventure --help` does not wait for PyTorch.
_MODULES = {
    "Agent": "qventure.api.agent",
    "Evaluation": "qventure.learn.evaluation",
    "Exploration": "qventure.world.results",
    "Map": "qventure.maps.reading",
    "Play": "qventure.api.ranking",
    "Report": "qventure.studies.reporting",
    "Scenario": "qventure.world.scenario",
    "Situation": "qventure.world.agents",
    "explore": "qventure.api.exploring",
    "evaluate": "qventure.api.evaluating",
    "export": "qventure.api.exporting",
    "load": "qventure.api.agent",
    "rank": "qventure.api.ranking",
    "read_map": "qventure.api.mapping",
    "report": "qventure.studies.reporting",
    "resume": "qventure.api.training",
    "study": "qventure.studies.running",
    "train": "qventure.api.training",
    "watch": "qventure.api.watching",
}

register_environments()


def __getattr__(name: str) -> Any:
    if name == "risk":
        return import_module("qventure.risk")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
