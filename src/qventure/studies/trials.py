"""One agent on one environment with one seed, and the folder that holds what came of it."""

import json
import shutil
import traceback
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_hexdigest

from qventure.errors import QventureError
from qventure.runs.formats import read_json, write_json

RUN, MISSIONS, RESULT = "run", "missions", "result.json"


@dataclass(frozen=True)
class Trial:
    env: str
    env_args: dict[str, Any]
    """In a world, every setting that departs from its terrain's."""
    agent: str | None
    """One that needs no training."""
    options: dict[str, Any] | None
    """Those of training, for an agent that does."""
    missions: int | None
    mission_seed: int | None
    inputs: dict[str, str]
    """What else the result depends on: the release, and hashes of the map and the presets."""

    @property
    def id(self) -> str:
        """The same only for trials that must give the same result."""
        return xxh3_64_hexdigest(json.dumps(asdict(self), sort_keys=True).encode())


def read_result(folder: Path) -> dict[str, Any] | None:
    """It holds an `error` if the trial failed."""
    return read_json(folder / RESULT) if (folder / RESULT).exists() else None


def record_failure(folder: Path, error: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / RESULT, {"error": error})


def run_trial(trial: Trial, folder: Path) -> None:
    """On one core, from the folder's checkpoint if it has one."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / RESULT).unlink(missing_ok=True)
    try:
        result = _carry_out(trial, folder)
    except Exception as error:
        plain = isinstance(error, QventureError)
        record_failure(folder, str(error) if plain else traceback.format_exception_only(error)[0])
    else:
        write_json(folder / RESULT, result)
        # Replay takes gigabytes, and a finished trial never goes on.
        shutil.rmtree(folder / RUN / "checkpoint", ignore_errors=True)


def _carry_out(trial: Trial, folder: Path) -> dict[str, Any]:
    agent: Any = trial.agent
    result = {}
    if trial.options is not None:
        # Imported here, so that planners do not wait for PyTorch.
        from qventure.api.training import resume, train
        from qventure.studies.calibration import predictions_and_returns

        if (folder / RUN / "run.json").exists():
            agent = resume(folder / RUN, env=trial.env, threads=1, progress=False)
        else:
            shutil.rmtree(folder / RUN, ignore_errors=True)
            options: dict[str, Any] = trial.options | {"env_args": trial.env_args}
            agent = train(trial.env, out=folder / RUN, progress=False, **options)
        if not agent.plays_backgammon:
            result["calibration"] = predictions_and_returns(agent)
    if trial.missions is not None:
        from qventure.api.exploring import explore

        shutil.rmtree(folder / MISSIONS, ignore_errors=True)
        explore(
            trial.env,
            agent,
            trial.missions,
            seed=trial.mission_seed or 0,
            env_args=trial.env_args,
            out=folder / MISSIONS,
            threads=1,
            progress=False,
        )
    return result
