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
from qventure.api.methods import Subject, choose_subject, make_trainer, ticks_of
from qventure.api.progress import show_progress
from qventure.api.recording import Recorder
from qventure.api.signals import deferred_signals
from qventure.cores import usable_cores
from qventure.envs.interface import Task
from qventure.envs.names import NO_ENVIRONMENT, EnvLike, runs_users_code
from qventure.envs.world import WorldTask
from qventure.errors import QventureError
from qventure.learn import hardware
from qventure.learn.config import Config
from qventure.learn.loop import Tick, Trainer
from qventure.learn.presets import build_config, checked_options, chosen_options
from qventure.runs.curve import draw_curve
from qventure.runs.folder import RunFolder
from qventure.runs.metrics import MetricsWriter, Row, read_metrics

Callback = Callable[[Row], object]


def train(
    env: EnvLike | None = None,
    *,
    config: AnyPath | None = None,
    out: AnyPath | None = None,
    callback: Callback | None = None,
    progress: bool = True,
    **options: Any,
) -> Agent:
    """Train an agent, evaluate it, and return it with the scores in `agent.evaluation`.

    `env` is an Atari game, a Gymnasium id, a world, a function that makes an environment, or
    "backgammon". With the option `data` it may be left out, and serves only to evaluate.
    `options` are those of `qventure train --help`. They beat the TOML file `config`, which
    beats the preset. `out` is the run folder, by default a new one under runs/.
    `callback` is given each row of the run's metrics.
    """
    chosen = chosen_options(Path(config).expanduser() if config else None, options)
    subject, chosen["preset"] = choose_subject(env, chosen)
    if subject.kind == "atari":
        chosen["device"] = hardware.find_device(chosen.get("device", "auto"))
    settings = hardware.fit_to_machine(build_config(subject.name, subject.kind, chosen))
    settings = _with_scenario(settings, subject.task)
    started = time.perf_counter()
    trainer = make_trainer(subject, settings, may_shorten_replay="replay_size" not in chosen)
    with ticks_of(trainer, subject) as ticks:
        # Made last, so that a refused run leaves no folder behind.
        folder = Path(out).expanduser() if out else None
        run = RunFolder.create(
            folder, subject.label, subject.name, subject.protocol, trainer.config.model_dump()
        )
        with run.locked():
            recorder = Recorder(run, trainer, started)
            return _complete(run, subject, trainer, ticks, recorder, callback, progress)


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
        subject = _resumed_subject(folder, settings, env)
        settings = _with_scenario(settings, subject.task)
        started = time.perf_counter()
        trainer = make_trainer(subject, settings, may_shorten_replay=False)
        if folder.agent_file("latest").exists():
            spaces = trainer.policy.architecture.spaces
            load(folder.path, "latest").spaces.require_same(spaces, settings.data or subject.name)
        recorder = Recorder(folder, trainer, started)
        recorder.restore()
        with ticks_of(trainer, subject) as ticks:
            stored = settings.model_dump()
            folder = folder.revised(subject.name, subject.protocol, stored, trainer.steps)
            return _complete(folder, subject, trainer, ticks, recorder, callback, progress)


def _resumed_subject(run: RunFolder, config: Config, env: EnvLike | None) -> Subject:
    if config.preset == "td-gammon":
        return choose_subject(env or run.env, {"preset": config.preset})[0]
    if env is None and run.env == NO_ENVIRONMENT:
        return Subject.without_task(run.env)
    return Subject.of(stored_task(run.path, run.env, config.env_args, env))


def _resumed_config(run: RunFolder, changes: Mapping[str, Any]) -> Config:
    stored = Config(**checked_options(run.config, where=f"{run.path / 'run.json'}: "))
    threads = min(stored.threads or 1, usable_cores())
    config = stored.model_copy(update={"threads": threads} | checked_options(changes))
    if config.steps < stored.steps:
        raise QventureError(
            f"steps is the run's new total, so it cannot be below the planned {stored.steps:,}."
        )
    return hardware.fit_to_machine(config)


def _with_scenario(config: Config, task: Task | None) -> Config:
    """A run holds all its world's rules, and so outlives a scenario file."""
    if not isinstance(task, WorldTask):
        return config
    return config.model_copy(update=checked_options({"env_args": task.site.scenario.departures}))


def _complete(
    run: RunFolder,
    subject: Subject,
    trainer: Trainer,
    ticks: Iterator[Tick],
    recorder: Recorder,
    callback: Callback | None,
    progress: bool,
) -> Agent:
    config, task, label = trainer.config, subject.task, f"Training {subject.label}"
    with (
        _saying_how_to_resume(run, recorder),
        closing(MetricsWriter(run, trainer.steps, callback)) as metrics,
    ):
        if not is_decided(run, config):
            with (
                deferred_signals() as signals,
                hardware.tuned_torch(hardware.plan_threads(config, subject.kind).learner),
                show_progress(label, config.steps, "steps", progress, trainer.steps) as show,
            ):
                recorder.follow(ticks, metrics, show, stop=lambda: bool(signals))
            if task and recorder.finalists:
                hold_playoff(run, task, config, recorder.finalists, progress)
        agent = load(run.path)
        agent.trained_on = task
        if config.eval_episodes and subject.name != NO_ENVIRONMENT:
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
    draw_curve(run, subject.protocol)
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
