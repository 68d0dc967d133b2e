"""Steps a second and replay size on identical work, for qventure and its peers.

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


def baselines(config: Config) -> peers.Peer:
    return peers.as_peer(peers.plain_dqn(config, CORES))


def tianshou(config: Config) -> peers.Peer:
    from tianshou_peer import TianshouDQN  # installed apart, and not needed on a GPU

    return TianshouDQN("pong", config, CORES).peer


def peer_rate(make: Callable[[Config], peers.Peer], config: Config, threads: int) -> float:
    peers.use_threads(threads)
    times: dict[int, float] = {}

    def keep_going(steps: int) -> bool:
        times[steps] = time.perf_counter()
        return steps < config.steps

    make(config.model_copy(update={"steps": peers.ZOO_STEPS})).learn(keep_going)
    return (config.steps - UNTIMED_STEPS) / (times[config.steps] - times[UNTIMED_STEPS])


def our_rate(config: Config) -> float:
    with tempfile.TemporaryDirectory() as folder:
        agent = qventure.train("pong", out=folder, progress=False, **config.model_dump())
        rows = read_metrics(RunFolder.open(agent.run), "progress")
    first, *_, last = (row for row in rows if row["steps"] >= UNTIMED_STEPS)
    return (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"])


def print_transition_sizes(config: Config) -> None:
    buffer = peers.plain_dqn(config, 1).replay_buffer
    held = sum(array.nbytes for array in vars(buffer).values() if hasattr(array, "nbytes"))
    ours = bytes_per_transition(Spaces.of_frames(4, 84, actions=6))
    print(f"Bytes a transition: qventure {ours}, Stable-Baselines3 {held // config.replay_size}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=3200)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", default="cpu", help="On a GPU, Tianshou is left out.")
    args = parser.parse_args()
    options = {"preset": "dqn", "steps": args.steps, "device": args.device}
    options |= {"replay_size": 16_000}
    options |= {"warmup_steps": 320, "exploration_steps": 320, "eval_episodes": 0, "snapshots": 0}
    config, on_cpu = build_config("pong", "atari", options), args.device == "cpu"

    sides: dict[str, Callable[[], float]] = {"qventure": partial(our_rate, config)}
    makers = {"Stable-Baselines3": baselines} | ({"Tianshou": tianshou} if on_cpu else {})
    for threads in sorted({1, CORES if on_cpu else 1}):
        for name, make in makers.items():
            sides[f"{name}, threads={threads}"] = partial(peer_rate, make, config, threads)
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
