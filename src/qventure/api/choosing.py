"""Picks the agent that training hands over, by a play-off among late snapshots.

A greedy policy's score can swing between snapshots that training cannot tell apart.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from qventure.api.agent import load
from qventure.api.progress import show_progress
from qventure.cores import usable_cores
from qventure.envs.atari import AtariTask
from qventure.envs.interface import Task
from qventure.learn.config import Config
from qventure.learn.evaluation import play_episodes
from qventure.learn.hardware import tuned_torch
from qventure.runs.folder import RunFolder
from qventure.seeding import Stream


def is_decided(run: RunFolder, config: Config) -> bool:
    """Whether the run's play-off is over. Only its winner has taken longer than `latest`."""
    if not {"chosen", "latest"} <= set(run.agent_names()):
        return False
    chosen, latest = run.load_agent("chosen"), run.load_agent("latest")
    return chosen.steps >= config.steps and chosen.seconds > latest.seconds


def hold_playoff(
    run: RunFolder, task: Task, config: Config, finalists: Sequence[int], progress: bool
) -> None:
    """Store the best of these snapshots as the chosen agent, with the whole run's cost."""
    started, played, means = time.perf_counter(), {}, {}
    if isinstance(task, AtariTask) and config.playoff_frames:
        task = replace(task, max_frames=min(task.max_frames, config.playoff_frames))
    with (
        tuned_torch(threads=1),
        show_progress("Choosing an agent", len(finalists), "finalists", progress) as report,
    ):
        for steps in finalists:
            agent = load(run.path, steps)
            played[steps] = list(
                play_episodes(
                    task,
                    agent.network.greedy_actions,
                    agent.spaces,
                    config.playoff_episodes,
                    seed=config.seed,
                    threads=config.threads or usable_cores(),
                    workers=config.workers,
                    stream=Stream.PLAYOFF_ENVS,
                )
            )
            means[steps] = fmean(episode.score for episode in played[steps])
            report(len(means), max(means.values()))
    winner = max(finalists, key=lambda steps: (means[steps], steps))
    scores = {steps: [episode.score for episode in played[steps]] for steps in finalists}
    length = sum(episode.length for episodes in played.values() for episode in episodes)
    run.save_playoff({"winner": winner, "scores": scores, "steps_played": length})

    latest = run.load_agent("latest")
    seconds = round(latest.seconds + time.perf_counter() - started, 3)
    chosen = run.load_agent(str(winner))._replace(steps=latest.steps, seconds=seconds)
    run.save_agent("chosen", chosen)
