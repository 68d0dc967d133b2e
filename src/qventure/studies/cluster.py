"""Runs trials as Ray tasks. A trial takes its maps along, and its folder comes back zipped."""

import io
import logging
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from qventure.errors import QventureError
from qventure.maps.reading import copy_map
from qventure.studies.trials import RESULT, RUN, Trial, record_failure, run_trial
from qventure.world.scenario import MAP_FILES

_RETRIES = 3  # after a lost worker or node. A trial's own error is a result, and is not retried.


def run_on_ray(trials: Mapping[Path, Trial], address: str, report: Callable[[int], None]) -> None:
    try:
        import ray
    except ImportError:
        raise QventureError("--ray needs Ray: pip install 'qventure[ray]'") from None
    with ExitStack() as stack:
        if not ray.is_initialized():
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, ValueError, RuntimeError) as error:
                raise QventureError(f"Cannot reach Ray at {address}: {error}") from None
            stack.callback(ray.shutdown)
        task = ray.remote(num_cpus=1, max_retries=_RETRIES)(run_elsewhere)
        maps = {
            file: ray.put(_packed_map(file))
            for trial in trials.values()
            for file in _maps_of(trial)
        }
        pending = {
            task.remote(trial, *(maps[file] for file in _maps_of(trial))): folder
            for folder, trial in trials.items()
        }
        while pending:
            for done in ray.wait(list(pending), timeout=1)[0]:
                folder = pending.pop(done)
                try:
                    unpack(ray.get(done), folder)
                except ray.exceptions.RayError as error:
                    record_failure(folder, str(error).strip().splitlines()[-1])
            report(len(trials) - len(pending))


def run_elsewhere(trial: Trial, *maps: bytes) -> bytes:
    if (here := version("qventure")) != trial.inputs["qventure"]:
        raise QventureError(f"A node has qventure {here}, and not {trial.inputs['qventure']}.")
    with tempfile.TemporaryDirectory() as name:
        scratch, arguments = Path(name), dict(trial.env_args)
        settings = (setting for setting in MAP_FILES if setting in arguments)
        for setting, packed in zip(settings if trial.missions else (), maps, strict=True):
            unpack(packed, scratch / setting)
            arguments[setting] = str(scratch / setting / Path(arguments[setting]).name)
        run_trial(replace(trial, env_args=arguments), scratch / "trial")
        shutil.rmtree(scratch / "trial" / RUN / "checkpoint", ignore_errors=True)
        return _pack(scratch / "trial")


def unpack(packed: bytes, folder: Path) -> None:
    """The result comes last, so that a folder which has one is whole."""
    shutil.rmtree(folder, ignore_errors=True)
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        archive.extractall(folder, sorted(archive.namelist(), key=lambda name: name == RESULT))


def _maps_of(trial: Trial) -> list[str]:
    return [trial.env_args[name] for name in MAP_FILES if trial.missions and name in trial.env_args]


def _packed_map(file: str) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        copy_map(Path(file), Path(scratch))
        return _pack(Path(scratch))


def _pack(folder: Path) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in folder.rglob("*"):
            archive.write(file, file.relative_to(folder))
    return packed.getvalue()
