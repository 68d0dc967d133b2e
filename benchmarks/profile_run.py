"""Milliseconds for each part of a tick of the default Atari recipe, beside its limit.

A tick is one step of all the games. The limit of a network's part is its multiplications, with
no window shared, at the rate of a large matrix product.
"""

import argparse
import time
from collections.abc import Callable
from contextlib import closing

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from qventure.envs.atari import AtariTask
from qventure.learn import hardware
from qventure.learn.loop import Training
from qventure.learn.presets import build_config

REPEATS = 200


def milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    for _ in range(REPEATS):
        work()
    return (time.perf_counter() - started) / REPEATS * 1000


def profile(game: str) -> None:
    config = hardware.fit_to_machine(build_config(game, "atari", {"device": "cpu"}))
    envs = AtariTask(game).open(np.arange(config.envs), frame_size=config.frame_size, threads=1)
    training, rng = Training(config, envs.spaces), np.random.default_rng(0)
    learner, replay, square = training.learner, training.replay, torch.ones(512, 512)

    def emulate() -> None:
        envs.send(rng.integers(envs.spaces.actions, size=config.envs))
        envs.receive()

    with closing(envs), hardware.tuned_torch(threads=1):
        ticks = training.play(envs)
        next(tick for tick in ticks if tick.steps > 2 * config.warmup_steps)
        found = {"tick": milliseconds(lambda: next(ticks)), "emulator": milliseconds(emulate)}
        batch, seen = replay.sample(config.batch_size), replay.sample(config.envs).observations
        found["acting"] = milliseconds(lambda: training.policy.greedy_actions(seen))
        found["sampling"] = milliseconds(lambda: replay.sample(config.batch_size))
        found["update"] = milliseconds(lambda: learner.update(batch, 0.0))
        with FlopCounterMode(display=False) as counter, torch.no_grad():
            training.policy([torch.tensor(seen.parts[0][:1])])
        each = counter.get_total_flops() * milliseconds(lambda: square @ square) / (2 * 512**3)
    # An update is a pass for the targets, a pass forwards, and twice that backwards.
    found |= {"acting limit": each * config.envs, "update limit": 4 * each * config.batch_size}
    print(game, ", ".join(f"{name} {value:.2f}" for name, value in found.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=["pong", "breakout", "boxing"])
    for name in parser.parse_args().games:
        profile(name)
