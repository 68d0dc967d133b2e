"""qventure's defaults on any Atari games, and tuned Stable-Baselines3 given the same time.

Prints one JSON line for each side, game and seed. Other flags go to `qventure train`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean
from typing import Any

import peers
from qventure.cores import usable_cores
from qventure.envs.atari import AtariTask
from qventure.learn.evaluation import play_episodes
from qventure.runs.folder import RunFolder
from qventure.runs.metrics import read_metrics

GAMES = 30
CORES = usable_cores()


def run_qventure(game: str, seed: int, *flags: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "qventure", "train", game, "--json", "--device", "cpu"]
        command += ["--seed", str(seed), *flags] + ([] if "--out" in flags else ["--out", folder])
        result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        rows = read_metrics(RunFolder.open(Path(result["run"])), "progress")
    curve = [(row["seconds"], round(row["mean_score"], 2)) for row in rows if row["mean_length"]]
    found = {key: result[key] for key in ("steps", "seconds", "mean", "ci95")}
    return {"seed": seed, **found, "curve": curve}


def mean_score(peer: peers.Peer, game: str, seed: int) -> float:
    """In qventure's own evaluation."""
    spaces = peer.games.batch.spaces
    games = play_episodes(AtariTask(game), peer.policy, spaces, GAMES, seed=seed, threads=CORES)
    return fmean(each.score for each in games)


def run_peer(game: str, seed: int, seconds: float) -> dict[str, Any]:
    peers.use_threads(CORES)
    deadline, model = time.perf_counter() + seconds, peers.tuned_dqn(game, seed, CORES)
    (peer := peers.as_peer(model)).learn(lambda steps: time.perf_counter() < deadline)
    mean = mean_score(peer, game, seed)
    return {"seed": seed, "steps": model.num_timesteps, "seconds": seconds, "mean": mean}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("games", nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[501, 502])
    parser.add_argument("--peer", action="store_true", help="without sticky actions only")
    args, flags = parser.parse_known_args()
    for game in args.games:
        for seed in args.seeds:
            ours = run_qventure(game, seed, *flags)
            print(json.dumps({"side": "qventure", "game": game, **ours}), flush=True)
            if args.peer:
                theirs = run_peer(game, seed, ours["seconds"])
                print(json.dumps({"side": "tuned", "game": game, **theirs}), flush=True)


if __name__ == "__main__":
    main()
