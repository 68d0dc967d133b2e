"""Scores an agent."""

from collections.abc import Iterable, Mapping
from typing import Any

from qventure.api.agent import Agent, AnyPath, as_agent
from qventure.api.progress import show_progress
from qventure.classics.matches import YARDSTICK, WinRate, play_games, protocol_against
from qventure.classics.td_gammon import Weights
from qventure.cores import usable_cores
from qventure.envs.names import EnvLike
from qventure.envs.scores import Episode
from qventure.errors import QventureError, require_at_least
from qventure.learn.evaluation import Evaluation, play_episodes
from qventure.learn.hardware import tuned_torch
from qventure.risk import RiskLike
from qventure.seeding import Stream, generator

EPISODES, BACKGAMMON_GAMES = 30, 2000


def evaluate(
    agent: Agent | AnyPath,
    episodes: int | None = None,
    *,
    seed: int | None = None,
    risk: RiskLike | None = None,
    env: EnvLike | None = None,
    env_args: Mapping[str, Any] | None = None,
    opponent: str | None = None,
    threads: int | None = None,
    workers: int = 0,
    progress: bool = True,
) -> Evaluation:
    """Score whole episodes of an agent, or of a run folder's chosen one.

    It plays 30 episodes by default, or 2,000 games of backgammon.
    The seed defaults to the run's, and never gives the episodes that training saw.
    `risk` replaces the attitude with which the agent was trained.
    `env` tries another protocol, or supplies an environment that comes from your own code.
    `env_args` changes arguments of its constructor.
    `opponent` is for backgammon: pubeval (the default) or random.
    """
    require_at_least(1, episodes=episodes, threads=threads)
    require_at_least(0, workers=workers)
    agent = as_agent(agent, risk)
    seed = agent.evaluation_seed(seed)
    if agent.plays_backgammon and env is None and not env_args:
        opponent, count = (opponent or YARDSTICK).strip().lower(), episodes or BACKGAMMON_GAMES
        dice = generator(seed, Stream.EVALUATION_ENVS)
        games = play_games(Weights.shared_with(agent.network), opponent, count, dice)
        played = _follow(games, count, f"Playing {opponent}", progress)
        return WinRate([game.score for game in played], protocol_against(opponent), truncated=0)
    if opponent:
        raise QventureError("Only a backgammon agent has an opponent.")

    task, count = agent.task(env, env_args), episodes or EPISODES
    policy, threads = agent.network.greedy_actions, threads or usable_cores()
    games = play_episodes(
        task, policy, agent.spaces, count, seed=seed, threads=threads, workers=workers
    )
    played = _follow(games, count, f"Evaluating {task.name}", progress)
    played.sort(key=lambda episode: episode.env)
    scores = [episode.score for episode in played]
    protocol = task.protocol + (f", choosing by {agent.risk}" if agent.risk else "")
    return Evaluation(scores, protocol, sum(episode.truncated for episode in played))


def _follow(episodes: Iterable[Episode], count: int, label: str, progress: bool) -> list[Episode]:
    played, total_score = [], 0.0
    with tuned_torch(threads=1), show_progress(label, count, "episodes", progress) as report:
        for episode in episodes:
            played.append(episode)
            total_score += episode.score
            report(len(played), total_score / len(played))
    return played
