"""Steps a second and replay size on identical work, for qventure and Stable-Baselines3.

The work is Pong with the `dqn` preset: 16 environments, batch 32, one update every 4 steps.
Every measurement has a fresh process, and the sides take turns. Rates leave out start-up.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import peers
import qventure
from qventure.envs.spaces import Spaces
from qventure.learn.config import Config
from qventure.learn.presets import build_config
from qventure.learn.replay import bytes_per_transition
from qventure.runs.folder import RunFolder
from qventure.runs.metrics import read_metrics

CORES = os.cpu_count() or 1
UNTIMED_STEPS = 640


def peer_rate(config: Config, threads: int) -> float:
    model = peers.plain_dqn(config, threads, CORES)
    model.learn(UNTIMED_STEPS)
    started = time.perf_counter()
    model.learn(config.steps - UNTIMED_STEPS, reset_num_timesteps=False)
    return (model.num_timesteps - UNTIMED_STEPS) / (time.perf_counter() - started)


def our_rate(config: Config) -> float:
    with tempfile.TemporaryDirectory() as folder:
        agent = qventure.train("pong", out=folder, progress=False, **config.model_dump())
        rows = read_metrics(RunFolder.open(agent.run), "progress")
    first, *_, last = (row for row in rows if row["steps"] >= UNTIMED_STEPS)
    return (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"])


def print_transition_sizes(config: Config) -> None:
    buffer = peers.plain_dqn(config, 1, 1).replay_buffer
    held = sum(array.nbytes for array in vars(buffer).values() if hasattr(array, "nbytes"))
    ours = bytes_per_transition(Spaces.of_frames(4, 84, actions=6))
    print(f"Bytes a transition: qventure {ours}, Stable-Baselines3 {held // config.replay_size}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=3200)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    options = {"preset": "dqn", "steps": args.steps, "device": "cpu", "replay_size": 16_000}
    options |= {"warmup_steps": 320, "exploration_steps": 320, "eval_episodes": 0, "snapshots": 0}
    config = build_config("pong", "atari", options)

    sides: dict[str, Callable[[], float]] = {"qventure": partial(our_rate, config)}
    for threads in sorted({1, CORES}):
        sides[f"Stable-Baselines3, threads={threads}"] = partial(peer_rate, config, threads)
    rates: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(args.repeats):
        for name, measure in sides.items():
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                rates[name].append(process.submit(measure).result())

    medians = {name: statistics.median(values) for name, values in rates.items()}
    best_peer = max(rate for name, rate in medians.items() if name != "qventure")
    for name, median in medians.items():
        each = ", ".join(f"{rate:.0f}" for rate in rates[name])
        print(f"{name}: {median:.0f} steps/s ({each}), {median / best_peer:.2f} x the best peer")
    print_transition_sizes(config)


if __name__ == "__main__":
    main()
