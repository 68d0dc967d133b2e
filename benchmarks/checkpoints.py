"""The cost of checkpoints, and memory, with a full replay of a million 84 x 84 frames.

Filling it by training would take long, so it is filled with noise. Training on Pong then goes on
through the same recorder that `qventure train` uses.
"""

import argparse
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

from qventure.api.recording import Recorder
from qventure.envs.atari import AtariTask
from qventure.learn import hardware
from qventure.learn.loop import Training
from qventure.learn.presets import build_config
from qventure.runs.checkpoint import Checkpoint
from qventure.runs.folder import RunFolder
from qventure.runs.metrics import MetricsWriter

MEMORY_EVERY_STEPS = 20_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=240)
    parser.add_argument("--preset", default="fast")
    args = parser.parse_args()
    options = {"preset": args.preset, "replay_size": 10**6, "frame_size": 84, "steps": 10**7}
    config = hardware.fit_to_machine(build_config("pong", "atari", options))
    threads, task = hardware.plan_threads(config, "atari"), AtariTask("pong")
    envs = task.open(np.arange(config.envs), frame_size=84, threads=threads.emulator)
    training = Training(config, envs.spaces)
    rng = np.random.default_rng(0)
    for block in np.array_split(training.replay.state()["frames.0"][:-1], 1000):
        block[:] = rng.integers(256, size=block.shape, dtype=np.uint8)

    save, ends = Checkpoint.save, []

    def timed_save(*arguments: object) -> None:
        began = time.perf_counter()
        save(*arguments)
        ends.append(time.perf_counter())
        took = ends[-1] - began
        share = f", {took / (ends[-1] - ends[-2]):.1%} of the time" if ends[1:] else ""
        print(f"Step {training.steps}: saved in {took:.1f} s{share}", flush=True)

    def show_memory(steps: int, _: float | None) -> None:
        if steps % MEMORY_EVERY_STEPS < config.envs:
            print(f"Step {steps}: {psutil.Process().memory_info().rss / 1e9:.3f} GB", flush=True)

    Checkpoint.save = timed_save
    with tempfile.TemporaryDirectory() as folder, hardware.tuned_torch(threads.learner):
        run = RunFolder.create(
            Path(folder), task.name, task.name, task.protocol, config.model_dump()
        )
        with closing(envs), closing(MetricsWriter(run, 0, None)) as metrics:
            Recorder(run, training, time.perf_counter()).follow(
                training.play(envs),
                metrics,
                show=show_memory,
                stop=lambda: time.perf_counter() - ends[0] > args.seconds,
            )


if __name__ == "__main__":
    main()
