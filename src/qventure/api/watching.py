"""Records an agent at play."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from PIL.Image import Image

from qventure.api.agent import Agent, AnyPath, as_agent
from qventure.api.progress import Report, show_progress
from qventure.envs.interface import Actions, FilmedEnv
from qventure.envs.names import EnvLike
from qventure.envs.spaces import Observations
from qventure.errors import QventureError, require_at_least
from qventure.learn.evaluation import play
from qventure.learn.hardware import tuned_torch
from qventure.risk import RiskLike
from qventure.runs.video import SUFFIXES, Dashboard, write_video
from qventure.seeding import Stream, draw_seeds


def watch(
    agent: Agent | AnyPath,
    out: AnyPath | None = None,
    *,
    seed: int | None = None,
    risk: RiskLike | None = None,
    env: EnvLike | None = None,
    env_args: Mapping[str, Any] | None = None,
    max_steps: int | None = None,
    progress: bool = True,
) -> Path:
    """Film one episode with the Q-values beside it, and return the video's path.

    `out` ends in .mp4 or .gif, and defaults to play.mp4 in the run folder.
    """
    require_at_least(1, max_steps=max_steps)
    agent = as_agent(agent, risk)
    path = Path(out).expanduser() if out else agent.run / "play.mp4"
    if path.suffix.lower() not in SUFFIXES:
        raise QventureError(f"Cannot write {path}: a video's name ends in {' or '.join(SUFFIXES)}.")
    task, seed = agent.task(env, env_args), agent.evaluation_seed(seed)
    env_seed = int(draw_seeds(seed, Stream.EVALUATION_ENVS, 1)[0])
    with (
        closing(task.film(env_seed, frame_size=agent.spaces.frame_size)) as filmed,
        tuned_torch(threads=1),
        show_progress(f"Filming {task.name}", None, "steps", progress) as report,
    ):
        agent.spaces.require_same(filmed.spaces, task.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_video(path, _frames(agent, filmed, seed, max_steps, report), filmed.frames_per_second)
    return path


def _frames(
    agent: Agent, filmed: FilmedEnv, seed: int, max_steps: int | None, report: Report
) -> Iterator[Image]:
    dashboard = Dashboard(filmed.action_names)
    q_values: list[float] = []
    score = 0.0

    def policy(observations: Observations) -> Actions:
        values = agent.network.q_values(observations).numpy()
        q_values[:] = values[0].tolist()
        actions: Actions = values.argmax(1)
        return actions

    for steps, (actions, step) in enumerate(islice(play(filmed, policy, seed), max_steps), 1):
        score += step.rewards[0]
        yield from dashboard.frames(filmed.pictures, q_values, actions[0], score)
        report(steps, score)
        if step.finished[0]:
            return
