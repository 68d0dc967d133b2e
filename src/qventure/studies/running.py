"""Runs what is missing of a study, and reports on it."""

from os import PathLike
from pathlib import Path

from filelock import FileLock, Timeout

from qventure.api.progress import show_progress
from qventure.cores import usable_cores
from qventure.errors import QventureError, require_at_least
from qventure.runs.formats import write_json
from qventure.runs.paths import default_paths
from qventure.studies.cluster import run_on_ray
from qventure.studies.entries import STUDY, TRIALS
from qventure.studies.local import run_locally
from qventure.studies.reporting import Report, report
from qventure.studies.spec import Plan, SpecLike, plan_study
from qventure.studies.trials import read_result


def study(
    spec: SpecLike,
    *,
    out: str | PathLike[str] | None = None,
    ray: str | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Report:
    """Run a grid of trials, and write its report. Run again, it does only what is missing.

    `spec` is a TOML file, the same as a dictionary, or the name of a built-in study.
    `out` is the study's folder, by default runs/NAME-study.
    `ray` is a cluster's address. Without it, `workers` processes run here, one for each core.
    """
    require_at_least(1, workers=workers)
    if ray and workers:
        raise QventureError("workers is for local runs. On Ray, the cluster's cores decide.")
    plan = plan_study(spec)
    folder = Path(out).expanduser() if out else next(default_paths(f"{plan.name}-study"))
    taken = folder.is_file() or any(folder.glob("*"))
    if taken and not (folder / TRIALS).is_dir():
        raise QventureError(f"{folder} already exists and is not a study. Choose another --out.")
    (folder / TRIALS).mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", blocking=False):
            _write_index(plan, folder)
            _run_missing(plan, folder.absolute(), ray, workers, progress)
            return report(folder, progress=progress)
    except Timeout:
        raise QventureError(f"Another process is running the study in {folder}.") from None


def _write_index(plan: Plan, folder: Path) -> None:
    cells = [
        {"condition": cell.condition, "agent": cell.agent, "trials": [t.id for t in cell.trials]}
        for cell in plan.cells
    ]
    write_json(folder / STUDY, {"name": plan.name, "cells": cells})


def _run_missing(
    plan: Plan, folder: Path, ray: str | None, workers: int | None, progress: bool
) -> None:
    trials = {folder / TRIALS / trial.id: trial for cell in plan.cells for trial in cell.trials}
    # The longest go first, so that no core is left with one of them at the end.
    longest_first = sorted(trials, key=lambda path: -(trials[path].options or {}).get("steps", 0))
    results = {path: read_result(path) for path in longest_first}
    missing = {
        path: trials[path]
        for path, result in results.items()
        if result is None or "error" in result
    }
    if not missing:
        return
    before = len(trials) - len(missing)
    with show_progress(f"Study {plan.name}", len(trials), "trials", progress, before) as show:

        def count(ended: int) -> None:
            show(before + ended, None)

        if ray:
            run_on_ray(missing, ray, count)
        else:
            run_locally(missing, workers or usable_cores(), count)
