"""Seconds that each quick command takes from start to end, and the time of one `act` call."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import qventure

CALLS = 2000


def seconds(*arguments: object) -> float:
    """The second of two runs, since the first may compile."""
    for _ in range(2):
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            command = [sys.executable, "-m", "qventure", *map(str, arguments)]
            subprocess.run(command, check=True, capture_output=True, cwd=folder)
            elapsed = time.perf_counter() - started
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=lambda text: Path(text).resolve(), help="A run of Pong.")
    parser.add_argument("map", type=lambda text: Path(text).resolve())
    args = parser.parse_args()
    for arguments in (
        ["--help"],
        ["train", "CartPole-v1", "--steps", 16, "--eval-episodes", 0],
        ["eval", args.run],
        ["watch", args.run, "--out", "play.mp4"],
        ["explore", "hills"],
        ["map", args.map],
    ):
        print(f"{arguments[0]}: {seconds(*arguments):.2f} s", flush=True)
    agent = qventure.load(args.run)
    observation = np.zeros(agent.spaces.parts[0].shape, np.uint8)
    agent.act(observation)
    started = time.perf_counter()
    for _ in range(CALLS):
        agent.act(observation)
    print(f"act: {(time.perf_counter() - started) / CALLS * 1000:.2f} ms")


if __name__ == "__main__":
    main()
