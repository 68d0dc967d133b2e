"""A trained agent, and how it is read from a run folder."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from qventure.envs.interface import Actions, Task
from qventure.envs.names import (
    NO_ENVIRONMENT,
    EnvLike,
    find_task,
    runs_users_code,
    same_environment,
)
from qventure.envs.spaces import Observations, Spaces
from qventure.errors import QventureError, require_at_least
from qventure.learn.evaluation import Evaluation
from qventure.learn.networks import Architecture, QNetwork
from qventure.learn.presets import require_distribution
from qventure.risk import Attitude, RiskLike, parse
from qventure.runs.folder import RunFolder, StoredAgent
from qventure.runs.formats import reading

AnyPath = str | PathLike[str]


@dataclass
class Agent:
    """A greedy policy. It runs on the CPU in float32, wherever it was trained."""

    run: Path
    env: str
    steps: int
    seconds: float
    """Time spent training and choosing this agent, without the evaluation."""
    config: dict[str, Any] = field(repr=False)
    network: QNetwork = field(repr=False)
    evaluation: Evaluation | None = field(default=None, repr=False)
    """The scores with which `train` ended. A loaded agent has none."""
    trained_on: Task | None = field(default=None, repr=False)

    @property
    def spaces(self) -> Spaces:
        return self.network.architecture.spaces

    @property
    def risk(self) -> Attitude | None:
        return self.network.attitude

    @property
    def plays_backgammon(self) -> bool:
        return self.config.get("preset") == "td-gammon"

    def refuse_backgammon(self) -> None:
        if self.plays_backgammon:
            raise QventureError("A backgammon agent can only be evaluated, or asked to rank plays.")

    def with_risk(self, risk: RiskLike) -> Agent:
        """The same agent, choosing by another attitude."""
        attitude, network = parse(risk), copy.deepcopy(self.network)
        require_distribution(network.architecture.head)
        network.attitude = attitude
        return replace(self, network=network, evaluation=None)

    def act(
        self,
        observation: Any,
        mask: ArrayLike | None = None,
        return_so_far: ArrayLike | None = None,
    ) -> int | Actions:
        """The best allowed action for one observation, or an array of them for a batch.

        An attitude judges `return_so_far` together with the return to come. The default is 0,
        except in a world, whose observations hold it.
        """
        best = self.q_values(observation, mask, return_so_far).argmax(-1) + self.spaces.first_action
        return int(best) if best.ndim == 0 else best

    def q_values(
        self,
        observation: Any,
        mask: ArrayLike | None = None,
        return_so_far: ArrayLike | None = None,
    ) -> NDArray[np.float32]:
        """The predicted return of each action, or minus infinity where `mask` is 0.

        With an attitude to risk, it is the certainty equivalent of that return.
        """
        self.refuse_backgammon()
        parts, single = _read(observation, self.spaces)
        observations = self.spaces.unmasked(*parts)
        if mask is not None:
            masks = self.spaces.checked_masks([mask] if single else mask)
            if len(masks) != len(parts[0]) or not masks.any(1).all():
                raise QventureError("Give each observation one mask, which allows some action.")
            observations = Observations(parts, masks)
        so_far = None
        if return_so_far is not None:
            so_far = torch.tensor(np.asarray(return_so_far, np.float32)).reshape(-1, 1)
            if len(so_far) not in (1, len(parts[0])) or not so_far.isfinite().all():
                raise QventureError("Give each observation one finite return_so_far.")
        values = self.network.q_values(observations, so_far).numpy()
        return values[0] if single else values

    def evaluation_seed(self, seed: int | None) -> int:
        require_at_least(0, seed=seed)
        return int(self.config.get("seed", 0)) if seed is None else seed

    def task(self, env: EnvLike | None, env_args: Mapping[str, Any] | None) -> Task:
        """The environment to play in: `env`, or else the one that the agent was trained on."""
        self.refuse_backgammon()
        if env is None and not env_args and self.trained_on is not None:
            return self.trained_on
        return stored_task(self.run, self.env, self.config["env_args"], env, env_args)


def stored_task(
    run: Path,
    name: str,
    arguments: Mapping[str, Any],
    env: EnvLike | None,
    changes: Mapping[str, Any] | None = None,
) -> Task:
    """The environment of a run, unless the user asks for another. Only the user can load code."""
    if env is None and name == NO_ENVIRONMENT:
        raise QventureError(
            f"{run} learned from logged data alone. Name an environment with --env, "
            "or env= in Python."
        )
    if env is None and runs_users_code(name, arguments):
        given = f" with {dict(arguments)}" if arguments else ""
        raise QventureError(
            f"{run} was trained on {name!r}{given}, and a run never loads code by itself. "
            "Name the environment with --env, or env= in Python."
        )
    same = env is None or same_environment(env, name)
    return find_task(env or name, {**(arguments if same else {}), **(changes or {})})


def _read(observation: Any, spaces: Spaces) -> tuple[tuple[NDArray[Any], ...], bool]:
    """The parts of one observation or of a batch, and whether it was one."""
    first = spaces.parts[0]
    # A batch of Dict or Tuple observations may be a list of them, or one that holds arrays.
    listed = first.path and isinstance(observation, list | np.ndarray) and len(observation)
    if listed and not np.isscalar(observation[0]):
        return spaces.batch(observation), False
    found = [part.find(observation) for part in spaces.parts]
    if first.as_array(found[0]).ndim != len(first.shape) + 1:
        return spaces.batch([observation]), True
    parts = tuple(part.checked(rows) for part, rows in zip(spaces.parts, found, strict=True))
    if len({len(part) for part in parts}) > 1:
        raise QventureError("The parts of this batch have different numbers of rows.")
    return parts, False


def load(run: AnyPath, checkpoint: str | int = "chosen") -> Agent:
    """Read an agent from a run folder: "chosen", "latest", "best", or a snapshot's step count."""
    folder = RunFolder.open(Path(run).expanduser())
    stored = folder.load_agent(str(checkpoint))
    with reading(folder.agent_file(str(checkpoint))), torch.random.fork_rng(devices=[]):
        network = QNetwork(Architecture.model_validate_json(stored.architecture))
        network.load_state_dict({key: torch.tensor(value) for key, value in stored.weights.items()})
    if risk := folder.config.get("risk"):
        network.attitude = parse(risk)
    return Agent(folder.path, folder.env, stored.steps, stored.seconds, folder.config, network)


def as_agent(agent: Agent | AnyPath, risk: RiskLike | None = None) -> Agent:
    loaded = agent if isinstance(agent, Agent) else load(agent)
    return loaded if risk is None else loaded.with_risk(risk)


def to_stored(network: QNetwork, steps: int, seconds: float) -> StoredAgent:
    weights = {key: value.cpu().contiguous().numpy() for key, value in network.state_dict().items()}
    return StoredAgent(weights, network.architecture.model_dump_json(), steps, seconds)
