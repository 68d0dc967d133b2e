"""The figures for NFQ and TD-Gammon. Each part prints one JSON line."""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium
import numpy as np

import qventure
from outside_rules import compare_rules

POLE, BALANCED_STEPS, RANDOM_EPISODES = "qventure/Pole-v0", 3000, 200


def log_random_episodes(file: Path, seed: int) -> None:
    env, rng = gymnasium.make(POLE), np.random.default_rng(seed)
    rows = []
    for episode_seed in rng.integers(2**31, size=RANDOM_EPISODES).tolist():
        state, fallen = env.reset(seed=episode_seed)[0], False
        while not fallen:
            action = rng.integers(3)
            successor, reward, fallen, _, _ = env.step(action)
            rows.append([*state, action, reward, *successor, fallen])
            state = successor
    header = "state_0,state_1,action,reward,next_state_0,next_state_1,terminated"
    np.savetxt(file, rows, "%.9g", ",", header=header, comments="")


def pole(first_seed: int, repeats: int = 50, **options: Any) -> dict[str, Any]:
    """A repeat succeeds if the final agent balances for 300 s in each of 10 episodes."""
    failed, seconds = [], []
    for seed in range(first_seed, first_seed + repeats):
        with tempfile.TemporaryDirectory() as folder:
            log_random_episodes(data := Path(folder, "log.csv"), seed)
            options |= {"hidden_units": 5, "seed": seed, "eval_episodes": 10, "progress": False}
            agent = qventure.train(POLE, data=data, out=Path(folder, "run"), **options)
        seconds.append(agent.seconds)
        if agent.evaluation.truncated < 10:
            failed.append(seed)
    return {"balanced": repeats - len(failed), "failed": failed, "seconds": fmean(seconds)}


def rules(seed: int) -> dict[str, Any]:
    return dict(compare_rules(seed, positions=100_000))


def backgammon(seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        agent = qventure.train("backgammon", seed=seed, out=folder, eval_episodes=0)
    match = qventure.evaluate(agent, 10_000, opponent="pubeval")
    return {"games": agent.steps, "seconds": agent.seconds, "won": match.mean, "ci95": match.ci95}


def main() -> None:
    parts = {part.__name__: part for part in (pole, rules, backgammon)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seed", type=int, default=1000)
    args = parser.parse_args()
    for name in args.parts:
        print(json.dumps({"part": name, **parts[name](args.seed)}), flush=True)


if __name__ == "__main__":
    main()
