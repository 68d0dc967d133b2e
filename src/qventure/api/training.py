"""Trains an agent into a run folder, from the start or from its checkpoint."""

import shlex
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from qventure.api.agent import Agent, AnyPath, load, stored_task
from qventure.api.choosing import hold_playoff, is_decided
from qventure.api.evaluating import evaluate
from qventure.api.progress import show_progress
from qventure.api.recording import Recorder
from qventure.api.signals import deferred_signals
from qventure.cores import usable_cores
from qventure.envs.interface import EnvBatch, Task
from qventure.envs.names import EnvLike, find_task, runs_users_code
from qventure.envs.practice import PracticeBatch
from qventure.envs.world import WorldTask
from qventure.errors import QventureError
from qventure.learn import hardware
from qventure.learn.config import Config
from qventure.learn.loop import Training
from qventure.learn.presets import build_config, checked_options, chosen_options
from qventure.runs.curve import draw_curve
from qventure.runs.folder import RunFolder
from qventure.runs.metrics import MetricsWriter, Row, read_metrics
from qventure.seeding import Stream, draw_seeds

Callback = Callable[[Row], object]


def train(
    env: EnvLike,
    *,
    config: AnyPath | None = None,
    out: AnyPath | None = None,
    callback: Callback | None = None,
    progress: bool = True,
    **options: Any,
) -> Agent:
    """Train an agent, evaluate it, and return it with the scores in `agent.evaluation`.

    `env` is an Atari game, a Gymnasium id, a world, or a function that makes an environment.
    `options` are those of `qventure train --help`. They beat the TOML file `config`, which
    beats the preset. `out` is the run folder, by default a new one under runs/.
    `callback` is given each row of the run's metrics.
    """
    chosen = chosen_options(Path(config).expanduser() if config else None, options)
    task = find_task(env, chosen.get("env_args", {}))
    settings = hardware.fit_to_machine(build_config(task.name, task.kind, chosen))
    settings = _with_scenario(settings, task)
    started = time.perf_counter()
    with closing(_open_envs(task, settings, steps=0)) as envs:
        if "replay_size" not in chosen:
            settings = hardware.limit_default_replay(settings, envs.spaces)
        hardware.check_replay_fits(settings, envs.spaces)
        training = Training(settings, envs.spaces)
        # Made last, so that a refused run leaves no folder behind.
        folder = Path(out).expanduser() if out else None
        run = RunFolder.create(folder, task.name, task.protocol, settings.model_dump())
        with run.locked():
            recorder = Recorder(run, training, started)
            return _complete(run, task, training, envs, recorder, callback, progress)


def resume(
    run: AnyPath,
    *,
    steps: int | None = None,
    env: EnvLike | None = None,
    threads: int | None = None,
    device: str | None = None,
    workers: int | None = None,
    callback: Callback | None = None,
    progress: bool = True,
) -> Agent:
    """Go on from a run's checkpoint, to its planned total of steps or to a larger `steps`.

    `env` supplies an environment that comes from your own code, or another protocol.
    The result is as that of `train`.
    """
    changes = {"steps": steps, "threads": threads, "device": device, "workers": workers}
    folder = RunFolder.open(Path(run).expanduser())
    with folder.locked():
        folder = RunFolder.open(folder.path)  # again, now that nothing else can change it
        settings = _resumed_config(folder, {k: v for k, v in changes.items() if v is not None})
        task = stored_task(folder.path, folder.env, settings.env_args, env)
        settings = _with_scenario(settings, task)
        started = time.perf_counter()
        spaces = task.spaces_for(settings.frame_size)
        if folder.agent_file("latest").exists():
            load(folder.path, "latest").spaces.require_same(spaces, task.name)
        hardware.check_replay_fits(settings, spaces)
        training = Training(settings, spaces)
        recorder = Recorder(folder, training, started)
        recorder.restore()
        with closing(_open_envs(task, settings, training.steps)) as envs:
            folder = folder.revised(task.name, task.protocol, settings.model_dump(), training.steps)
            return _complete(folder, task, training, envs, recorder, callback, progress)


def _resumed_config(run: RunFolder, changes: Mapping[str, Any]) -> Config:
    stored = Config(**checked_options(run.config, where=f"{run.path / 'run.json'}: "))
    threads = min(stored.threads or 1, usable_cores())
    config = stored.model_copy(update={"threads": threads} | checked_options(changes))
    if config.steps < stored.steps:
        raise QventureError(
            f"steps is the run's new total, so it cannot be below the planned {stored.steps:,}."
        )
    return hardware.fit_to_machine(config)


def _with_scenario(config: Config, task: Task) -> Config:
    """A run holds all its world's rules, and so outlives a scenario file."""
    if not isinstance(task, WorldTask):
        return config
    return config.model_copy(update=checked_options({"env_args": task.site.scenario.departures}))


def _open_envs(task: Task, config: Config, steps: int) -> EnvBatch:
    seeds = draw_seeds(config.seed, Stream.TRAINING_ENVS, config.envs, after_steps=steps)
    threads = hardware.plan_threads(config, task.kind).emulator
    practice_steps = int(config.practice_fraction * config.steps)
    if isinstance(task, WorldTask) and steps < practice_steps:
        return PracticeBatch(task.site, seeds, threads, steps, practice_steps)
    return task.open(seeds, frame_size=config.frame_size, threads=threads, workers=config.workers)


def _complete(
    run: RunFolder,
    task: Task,
    training: Training,
    envs: EnvBatch,
    recorder: Recorder,
    callback: Callback | None,
    progress: bool,
) -> Agent:
    config, label = training.config, f"Training {task.name}"
    with (
        _saying_how_to_resume(run, recorder),
        closing(MetricsWriter(run, training.steps, callback)) as metrics,
    ):
        if not is_decided(run, config):
            with (
                deferred_signals() as signals,
                hardware.tuned_torch(hardware.plan_threads(config, task.kind).learner),
                show_progress(label, config.steps, "steps", progress, training.steps) as show,
            ):
                recorder.follow(training.play(envs), metrics, show, stop=lambda: bool(signals))
            if recorder.finalists:
                hold_playoff(run, task, config, recorder.finalists, progress)
        agent = load(run.path)
        agent.trained_on = task
        if config.eval_episodes:
            agent.evaluation = evaluate(
                agent,
                config.eval_episodes,
                threads=config.threads,
                workers=config.workers,
                progress=progress,
            )
            run.save_evaluation(agent.steps, agent.evaluation.as_dict())
            if agent.steps not in (row["steps"] for row in read_metrics(run, "evaluation")):
                metrics.write("evaluation", agent.steps, evaluation_mean=agent.evaluation.mean)
    draw_curve(run, task.protocol)
    return agent


@contextmanager
def _saying_how_to_resume(run: RunFolder, recorder: Recorder) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if run.env.endswith("()"):
            command = f"qventure.resume({str(run.path)!r}, env={run.env.removesuffix('()')})"
        else:
            own_code = runs_users_code(run.env, run.config["env_args"])
            naming = ["--env", run.env] if own_code else []
            command = shlex.join(["qventure", "resume", str(run.path), *naming])
        advice = f"The checkpoint is at step {recorder.saved_steps:,}. To go on: {command}"
        if isinstance(error, SystemExit):
            print(advice, file=sys.stderr)  # Python prints nothing for this exception
        error.add_note(advice)
        raise
