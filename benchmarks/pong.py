"""Time to a mean of 19.6 over 30 games of Pong, for qventure and tuned Stable-Baselines3.

Prints one JSON line for each side and seed. Evaluation is off the clock on both sides.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import BaseCallback

import peers
from qventure.envs.atari import AtariTask
from qventure.envs.spaces import Spaces
from qventure.learn.evaluation import Policy, play, play_episodes
from qventure.seeding import Stream, draw_seeds

GAMES = 30
PASS_MARK = 19.6
PERFECT_SCORE = 21
PEER_CHECK_EVERY_STEPS = 25_000
CORES = os.cpu_count() or 1


def concedes_too_much(policy: Policy, seed: int) -> bool:
    """Whether the evaluation's first round of games already rules a pass out. It is quick."""
    seeds = draw_seeds(seed, Stream.EVALUATION_ENVS, GAMES // 2)
    playing, conceded = np.ones(len(seeds), np.bool_), 0
    envs = AtariTask("pong").open(seeds, frame_size=peers.TUNED_FRAME_SIZE, threads=CORES)
    with closing(envs):
        for _, step in play(envs, policy, seed):
            conceded += np.count_nonzero(playing & (step.rewards < 0))
            playing &= ~step.finished
            if PERFECT_SCORE - conceded / GAMES < PASS_MARK or not playing.any():
                break
    return bool(playing.any())


def passing_mean(model: DQN, seed: int) -> float | None:
    """The peer's mean in qventure's evaluation, or None if it does not pass."""
    policy = peers.greedy_policy(model)
    if concedes_too_much(policy, seed):
        return None
    spaces = Spaces.of_frames(4, peers.TUNED_FRAME_SIZE, int(model.action_space.n))
    games = play_episodes(AtariTask("pong"), policy, spaces, GAMES, seed=seed, threads=CORES)
    mean = fmean(game.score for game in games)
    return mean if mean >= PASS_MARK else None


class StopWhenPassed(BaseCallback):
    """Gives the peer many tries, where qventure has one, at the end of its budget."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.seed = seed
        self.mean: float | None = None
        self.seconds_off_clock = 0.0

    def _on_step(self) -> bool:
        if self.num_timesteps % PEER_CHECK_EVERY_STEPS < peers.ENVS:
            started = time.perf_counter()
            self.mean = passing_mean(self.model, self.seed)
            self.seconds_off_clock += time.perf_counter() - started
            print(f"Checked the peer at {self.num_timesteps} steps", file=sys.stderr)
        return self.mean is None


def time_peer(seed: int, max_steps: int, threads: int) -> dict[str, Any]:
    started = time.perf_counter()
    model = peers.tuned_dqn(seed, max_steps, threads, CORES)
    checks = StopWhenPassed(seed)
    model.learn(max_steps, callback=checks)
    seconds = time.perf_counter() - started - checks.seconds_off_clock
    return {"steps": model.num_timesteps, "seconds": seconds, "mean": checks.mean}


def time_qventure(seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "qventure", "train", "pong", "--json", "--device", "cpu"]
        command += ["--seed", str(seed), "--out", str(Path(folder, "run"))]
        result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return {key: result[key] for key in ("steps", "seconds", "mean")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="*", default=[301, 302, 303, 304, 305])
    parser.add_argument("--peer-seeds", type=int, nargs="*", default=[101])
    parser.add_argument("--peer-threads", type=int, default=CORES)
    parser.add_argument("--peer-max-steps", type=int, default=1_000_000)
    args = parser.parse_args()
    for seed in args.seeds:
        print(json.dumps({"side": "qventure", "seed": seed, **time_qventure(seed)}), flush=True)
    for seed in args.peer_seeds:
        result = time_peer(seed, args.peer_max_steps, args.peer_threads)
        print(json.dumps({"side": "stable-baselines3", "seed": seed, **result}), flush=True)


if __name__ == "__main__":
    main()
