"""Trains an agent into a run folder."""

import time
from contextlib import closing
from pathlib import Path
from typing import Any

from qventure.api.agent import Agent, AnyPath, load
from qventure.api.evaluating import evaluate
from qventure.api.progress import show_progress
from qventure.api.recording import Recorder
from qventure.envs.interface import Task
from qventure.envs.names import EnvLike, find_task
from qventure.learn import hardware
from qventure.learn.config import Config
from qventure.learn.learner import Learner
from qventure.learn.loop import training_loop
from qventure.learn.presets import build_config
from qventure.learn.replay import Replay
from qventure.runs.curve import draw_curve
from qventure.runs.folder import RunFolder
from qventure.runs.metrics import MetricsWriter
from qventure.seeding import Stream, draw_seeds, generator


def train(
    env: EnvLike,
    *,
    config: AnyPath | None = None,
    out: AnyPath | None = None,
    progress: bool = True,
    **options: Any,
) -> Agent:
    """Train an agent, evaluate it, and return it with the scores in `agent.evaluation`.

    `env` is an Atari game, a Gymnasium id, or a function that makes an environment.
    `options` are those of `qventure train --help`. They beat the TOML file `config`, which
    beats the preset. `out` is the run folder, by default a new one under runs/.
    """
    task = find_task(env)
    file = Path(config).expanduser() if config else None
    settings = build_config(task.name, pixels=task.pixels, file=file, options=options)
    settings = hardware.fit_to_machine(settings, pixels=task.pixels)
    run = _learn(task, settings, Path(out).expanduser() if out else None, progress)

    agent = load(run.path)
    agent.trained_on = task
    if settings.eval_episodes:
        agent.evaluation = evaluate(
            agent, settings.eval_episodes, threads=settings.threads, progress=progress
        )
        run.save_evaluation(agent.evaluation.as_dict())
        with closing(MetricsWriter(run)) as metrics:
            metrics.write("evaluation", agent.steps, evaluation_mean=agent.evaluation.mean)
    draw_curve(run, task.protocol)
    return agent


def _learn(task: Task, config: Config, out: Path | None, progress: bool) -> RunFolder:
    started = time.perf_counter()
    threads = hardware.plan_threads(config, pixels=task.pixels)
    seeds = draw_seeds(config.seed, Stream.TRAINING_ENVS, config.envs)
    with (
        closing(task.open(seeds, frame_size=config.frame_size, threads=threads.emulator)) as envs,
        hardware.tuned_torch(threads.learner),
    ):
        hardware.check_replay_fits(config, envs.spaces)
        replay = Replay(envs.spaces, config, generator(config.seed, Stream.REPLAY))
        learner = Learner(config, envs.spaces)
        # Made last, so that a refused run leaves no folder behind.
        run = RunFolder.create(out, task.name, task.protocol, config.model_dump())
        with (
            closing(MetricsWriter(run)) as metrics,
            show_progress(f"Training {task.name}", config.steps, "steps", enabled=progress) as show,
        ):
            recorder = Recorder(run, metrics, learner, config, started)
            try:
                for tick in training_loop(envs, learner, replay, config):
                    recorder.record(tick)
                    show(min(tick.steps, config.steps), recorder.mean_score)
            except KeyboardInterrupt as interruption:
                recorder.finish()
                interruption.add_note(f"The agent so far is saved in {run.path}.")
                raise
            recorder.finish()
    return run
