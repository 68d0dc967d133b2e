"""Reads studies, runs and explorations into one form: an agent's outcomes in a condition."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qventure.errors import QventureError
from qventure.runs.folder import RunFolder
from qventure.runs.formats import read_json, reading
from qventure.studies.learning import Curve, curve_of
from qventure.studies.statistics import Sample
from qventure.studies.trials import MISSIONS, RUN, read_result
from qventure.world.results import read_missions

STUDY, TRIALS = "study.json", "trials"
# Options that do not make another agent.
_INCIDENTAL = {
    "seed",
    "threads",
    "device",
    "workers",
    "eval_episodes",
    "snapshots",
    "checkpoint_seconds",
}


class Outcome(NamedTuple):
    """Of one trial."""

    protocol: str
    measures: dict[str, NDArray[np.float64]]
    """A value for each episode or mission."""
    missions: bytes | None = None
    seed: int | None = None
    """Of training."""
    run: RunFolder | None = None
    picture: Path | None = None
    calibration: list[list[float]] | None = None


@dataclass
class Entry:
    condition: str
    agent: str
    outcomes: list[Outcome] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """Why each trial that has no outcome has none."""

    @property
    def is_learned(self) -> bool:
        return any(outcome.seed is not None for outcome in self.outcomes)

    @property
    def protocols(self) -> set[str]:
        return {outcome.protocol for outcome in self.outcomes}

    @cached_property
    def curves(self) -> dict[int | None, Curve]:
        """By training seed."""
        return {o.seed: curve for o in self.outcomes if o.run and (curve := curve_of(o.run))}

    def sample(self, measure: str) -> Sample | None:
        outcomes = sorted(self.outcomes, key=lambda outcome: outcome.seed or 0)
        if not outcomes or any(measure not in outcome.measures for outcome in outcomes):
            return None
        seeds = tuple(outcome.seed or 0 for outcome in outcomes) if self.is_learned else None
        missions = {outcome.missions for outcome in outcomes}
        rows = [outcome.measures[measure] for outcome in outcomes]
        return Sample(rows, seeds, missions.pop() if len(missions) == 1 else None)


def read_entries(folders: Sequence[Path]) -> list[Entry]:
    entries, runs = [], []
    folders = list({folder.resolve(): folder for folder in folders}.values())
    for folder in folders:
        if (folder / STUDY).is_file():
            entries += [(folder, entry) for entry in _of_study(folder)]
        elif (folder / "summary.json").is_file():
            entries.append((folder, _of_exploration(folder)))
        elif (folder / "run.json").is_file():
            runs.append(RunFolder.open(folder))
        else:
            raise QventureError(f"{folder} is not the folder of a study, a run or an exploration.")
    entries += _of_runs(runs)
    namesakes = defaultdict(list)
    for folder, entry in entries:
        namesakes[entry.condition, entry.agent].append((folder, entry))
    for folder, entry in (pair for pairs in namesakes.values() if len(pairs) > 1 for pair in pairs):
        entry.agent += f" ({folder})"
    return [entry for _, entry in entries]


def _of_study(folder: Path) -> Iterator[Entry]:
    with reading(folder / STUDY):
        cells = [
            (
                Entry(str(cell["condition"]), str(cell["agent"])),
                [f"{int(t, 16):016x}" for t in cell["trials"]],
            )
            for cell in read_json(folder / STUDY)["cells"]
        ]
    for entry, names in cells:
        for trial in (folder / TRIALS / name for name in names):
            result = read_result(trial)
            if result is None or "error" in result:
                error = "It has not finished." if result is None else str(result["error"]).strip()
                entry.failures.append(f"Trial {trial.name}: {error}")
                continue
            run = RunFolder.open(trial / RUN) if (trial / RUN).exists() else None
            if run and not (trial / MISSIONS).exists():
                outcome = _evaluation(run)
            else:
                outcome = _missions(trial / MISSIONS)._replace(
                    seed=run.config["seed"] if run else None, run=run
                )
            entry.outcomes.append(outcome._replace(calibration=result.get("calibration")))
        yield entry


def _of_exploration(folder: Path) -> Entry:
    summary = read_json(folder / "summary.json")
    with reading(folder / "summary.json"):
        outcome = _missions(folder)._replace(seed=0 if summary.get("trained") else None)
        return Entry(str(summary["world"]), str(summary["agent"]), [outcome])


def _missions(folder: Path) -> Outcome:
    with reading(folder / "missions.csv"):
        rows = read_missions(folder / "missions.csv")
    with reading(folder / "summary.json"):
        world = read_json(folder / "summary.json")["world"]
    numeric = (name for name in rows.dtype.names or () if rows.dtype[name].kind in "if")
    measures = {name: rows[name].astype(np.float64) for name in numeric}
    measures["completed"] = (rows["ending"] == "completed").astype(np.float64)
    # A node keeps its copy of a map in a folder of its own.
    protocol = re.sub(r"elevation=[^,]*[/\\]", "elevation=", str(world))
    return Outcome(protocol, measures, rows["seed"].tobytes(), picture=folder / "mission.png")


def _evaluation(run: RunFolder) -> Outcome:
    file = run.path / "evaluation.json"
    with reading(file):
        evaluation = read_json(file)
        scores = {"score": np.array(evaluation["scores"], np.float64)}
        return Outcome(
            str(evaluation["protocol"]).split(", choosing by")[0],
            scores,
            None,
            run.config["seed"],
            run,
        )


def _of_runs(runs: Sequence[RunFolder]) -> Iterator[tuple[Path, Entry]]:
    """Runs of one game whose options differ only in the seed are one agent."""
    games = defaultdict(list)
    for run in runs:
        # With and without sticky actions is one game, so that the report can say why it is silent.
        games[re.sub(r"^ale/|-v5$|_", "", run.env.lower()) if _is_atari(run) else run.env].append(
            run
        )
    for group in games.values():
        agents: dict[str, tuple[Path, Entry]] = {}
        for run in group:
            label = _label(run, group)
            entry = agents.setdefault(label, (run.path, Entry(group[0].env, label)))[1]
            if run.config["seed"] in (outcome.seed for outcome in entry.outcomes):
                raise QventureError(
                    f"{run.path} has the seed and options of another of these runs."
                )
            if _is_evaluated(run):
                entry.outcomes.append(_evaluation(run))
            else:
                entry.failures.append(f"{run.path} is unfinished, or has no evaluation.")
        yield from agents.values()


def _is_atari(run: RunFolder) -> bool:
    return "sticky actions" in str(read_json(run.path / "run.json").get("protocol"))


def _is_evaluated(run: RunFolder) -> bool:
    file = run.path / "evaluation.json"
    return file.exists() and bool(read_json(file).get("steps", 0) >= run.config["steps"])


def _label(run: RunFolder, group: Sequence[RunFolder]) -> str:
    """The preset, and whatever sets this run apart from others of that preset."""

    def settings(each: RunFolder) -> dict[str, Any]:
        return {"env": each.env} | {k: v for k, v in each.config.items() if k not in _INCIDENTAL}

    preset = run.config["preset"]
    others = [settings(other) for other in group if other.config["preset"] == preset]
    own = settings(run).items()
    return ", ".join([preset, *(f"{k}={v}" for k, v in own if any(o.get(k) != v for o in others))])
