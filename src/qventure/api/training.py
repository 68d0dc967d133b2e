"""Trains an agent into a run folder."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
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
from qventure.learn.loop import Tick, training_loop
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
    settings = hardware.fit_to_machine(settings)
    started = time.perf_counter()
    with ExitStack() as outputs:
        with _set_up(task, settings) as (learner, ticks):
            # Made last, so that a refused run leaves no folder behind.
            folder = Path(out).expanduser() if out else None
            run = RunFolder.create(folder, task.name, task.protocol, settings.model_dump())
            metrics = outputs.enter_context(closing(MetricsWriter(run)))
            recorder = Recorder(run, metrics, learner, settings, started)
            with show_progress(f"Training {task.name}", settings.steps, "steps", progress) as show:
                recorder.follow(ticks, show)

        agent = load(run.path)
        agent.trained_on = task
        if settings.eval_episodes:
            agent.evaluation = evaluate(
                agent, settings.eval_episodes, threads=settings.threads, progress=progress
            )
            run.save_evaluation(agent.evaluation.as_dict())
            metrics.write("evaluation", agent.steps, evaluation_mean=agent.evaluation.mean)
    draw_curve(run, task.protocol)
    return agent


@contextmanager
def _set_up(task: Task, config: Config) -> Iterator[tuple[Learner, Iterator[Tick]]]:
    threads = hardware.plan_threads(config, pixels=task.pixels)
    seeds = draw_seeds(config.seed, Stream.TRAINING_ENVS, config.envs)
    with (
        closing(task.open(seeds, frame_size=config.frame_size, threads=threads.emulator)) as envs,
        hardware.tuned_torch(threads.learner),
    ):
        hardware.check_replay_fits(config, envs.spaces)
        replay = Replay(envs.spaces, config, generator(config.seed, Stream.REPLAY))
        learner = Learner(config, envs.spaces)
        yield learner, training_loop(envs, learner, replay, config)
