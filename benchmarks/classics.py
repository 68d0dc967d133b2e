"""The figures for NFQ and TD-Gammon. Each part prints one JSON line."""

import argparse
import json
import tempfile
import time
from pathlib import Path
from statistics import fmean
from typing import Any

import gnubg_nn
import gymnasium
import numpy as np

import qventure
from qventure.classics.backgammon import START, empty_plays, has_won, legal_plays, turned
from qventure.classics.notation import as_lists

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


def rules(seed: int, positions: int = 100_000) -> dict[str, Any]:
    """Compare the boards that each roll can lead to with gnubg-nn's, along random games."""
    rng, room, board = np.random.default_rng(seed), empty_plays(), START
    counts = dict.fromkeys(("disagree", "doubles", "on_bar", "bearing_off", "blocked"), 0)
    for roll in rng.integers(1, 7, (positions, 2)).tolist():
        lists, plays = as_lists(board), legal_plays(board, *roll, room)
        ours = sorted(gnubg_nn.key_of_board(as_lists(play)) for play in plays)
        theirs = sorted(gnubg_nn.moves(lists, *roll))
        counts["disagree"] += ours != (theirs or [gnubg_nn.key_of_board(lists)])
        counts["doubles"] += roll[0] == roll[1]
        counts["on_bar"] += lists[1][-1] > 0
        counts["bearing_off"] += not any(lists[1][6:])
        counts["blocked"] += not theirs
        play = rng.choice(plays)
        board = START if has_won(play) else turned(play)
    return counts


def backgammon(seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        agent = qventure.train("backgammon", seed=seed, out=folder, eval_episodes=0)
    found = {"games": agent.steps, "seconds": agent.seconds}
    for opponent in ("pubeval", "gnubg"):
        started = time.perf_counter()
        match = qventure.evaluate(agent, 10_000, opponent=opponent)
        found[opponent] = [match.mean, match.ci95, time.perf_counter() - started]
    return found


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
