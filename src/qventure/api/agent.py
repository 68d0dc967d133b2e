"""A trained agent, and how it is read from a run folder."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from qventure.envs.interface import Actions, Spaces, Task
from qventure.envs.names import EnvLike, find_task, runs_users_code
from qventure.errors import QventureError, require_at_least
from qventure.learn.evaluation import Evaluation
from qventure.learn.networks import Architecture, QNetwork
from qventure.runs.folder import RunFolder, StoredAgent, reading

AnyPath = str | PathLike[str]


@dataclass
class Agent:
    """A greedy policy. It runs on the CPU in float32, wherever it was trained."""

    run: Path
    env: str
    steps: int
    seconds: float
    """Time spent training, without the evaluation."""
    config: dict[str, Any] = field(repr=False)
    network: QNetwork = field(repr=False)
    evaluation: Evaluation | None = field(default=None, repr=False)
    """The scores with which `train` ended. A loaded agent has none."""
    trained_on: Task | None = field(default=None, repr=False)

    @property
    def spaces(self) -> Spaces:
        return self.network.architecture.spaces

    def act(self, observation: ArrayLike) -> int | Actions:
        """The best action for one observation, or an array of them for a batch."""
        best = self.q_values(observation).argmax(-1) + self.spaces.first_action
        return int(best) if best.ndim == 0 else best

    def q_values(self, observation: ArrayLike) -> NDArray[np.float32]:
        """The predicted return of each action, for one observation or a batch."""
        array, shape = np.array(observation, np.float32), self.spaces.shape
        if shape not in (array.shape, array.shape[1:]):
            raise QventureError(
                f"This agent takes an observation shaped {shape} or a batch of them, "
                f"not {array.shape}."
            )
        values = self.network.q_values(array.reshape(-1, *shape)).numpy()
        return values[0] if array.shape == shape else values

    def evaluation_seed(self, seed: int | None) -> int:
        require_at_least(0, seed=seed)
        return int(self.config.get("seed", 0)) if seed is None else seed

    def task(self, env: EnvLike | None) -> Task:
        """The environment to play in: `env`, or else the one that the agent was trained on."""
        if env is not None:
            return find_task(env)
        if self.trained_on is not None:
            return self.trained_on
        if runs_users_code(self.env):
            raise QventureError(
                f"{self.run} was trained on {self.env}, and a run never loads code by itself. "
                "Name the environment with --env, or env= in Python."
            )
        return find_task(self.env)


def load(run: AnyPath, checkpoint: str | int = "latest") -> Agent:
    """Read an agent from a run folder: "latest", "best", or a snapshot's step count."""
    folder = RunFolder.open(Path(run).expanduser())
    stored = folder.load_agent(str(checkpoint))
    with reading(folder.agent_file(str(checkpoint))), torch.random.fork_rng(devices=[]):
        network = QNetwork(Architecture.model_validate_json(stored.architecture))
        network.load_state_dict({key: torch.tensor(value) for key, value in stored.weights.items()})
    return Agent(folder.path, folder.env, stored.steps, stored.seconds, folder.config, network)


def as_agent(agent: Agent | AnyPath) -> Agent:
    return agent if isinstance(agent, Agent) else load(agent)


def to_stored(network: QNetwork, steps: int, seconds: float) -> StoredAgent:
    weights = {key: value.cpu().contiguous().numpy() for key, value in network.state_dict().items()}
    return StoredAgent(weights, network.architecture.model_dump_json(), steps, seconds)
