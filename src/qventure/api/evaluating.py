"""Scores an agent."""

from collections.abc import Mapping
from typing import Any

from qventure.api.agent import Agent, AnyPath, as_agent
from qventure.api.progress import show_progress
from qventure.cores import usable_cores
from qventure.envs.names import EnvLike
from qventure.errors import require_at_least
from qventure.learn.evaluation import Evaluation, play_episodes
from qventure.learn.hardware import tuned_torch
from qventure.risk import RiskLike


def evaluate(
    agent: Agent | AnyPath,
    episodes: int = 30,
    *,
    seed: int | None = None,
    risk: RiskLike | None = None,
    env: EnvLike | None = None,
    env_args: Mapping[str, Any] | None = None,
    threads: int | None = None,
    workers: int = 0,
    progress: bool = True,
) -> Evaluation:
    """Score whole episodes of an agent, or of a run folder's chosen one.

    The seed defaults to the run's, and never gives the episodes that training saw.
    `risk` replaces the attitude with which the agent was trained.
    `env` tries another protocol, or supplies an environment that comes from your own code.
    `env_args` changes arguments of its constructor.
    """
    require_at_least(1, episodes=episodes, threads=threads)
    require_at_least(0, workers=workers)
    agent = as_agent(agent, risk)
    task = agent.task(env, env_args)
    played = []
    total_score = 0.0
    with (
        tuned_torch(threads=1),
        show_progress(f"Evaluating {task.name}", episodes, "episodes", progress) as report,
    ):
        for episode in play_episodes(
            task,
            agent.network.greedy_actions,
            agent.spaces,
            episodes,
            seed=agent.evaluation_seed(seed),
            threads=threads or usable_cores(),
            workers=workers,
        ):
            played.append(episode)
            total_score += episode.score
            report(len(played), total_score / len(played))
    played.sort(key=lambda episode: episode.env)
    scores = [episode.score for episode in played]
    protocol = task.protocol + (f", choosing by {agent.risk}" if agent.risk else "")
    return Evaluation(scores, protocol, sum(episode.truncated for episode in played))
