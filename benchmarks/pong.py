"""Time to a mean of 19.6 over 30 games of Pong, for qventure and its peers.

Prints one JSON line for each side and seed, which `chart.py` draws. Evaluation is off the clock.
"""

import argparse
import json
import time
from contextlib import closing
from statistics import fmean
from typing import Any

import numpy as np

import peers
from games import CORES, GAMES, mean_score, run_qventure
from qventure.api.recording import RECENT_EPISODES
from qventure.envs.atari import AtariTask
from qventure.learn.evaluation import play
from qventure.learn.presets import build_config
from qventure.seeding import Stream, draw_seeds
from tianshou_peer import TianshouDQN

PASS_MARK = 19.6
PERFECT_SCORE = 21
PEER_CHECK_EVERY_STEPS = 25_000

PEERS = {
    "tuned": lambda seed: peers.as_peer(peers.tuned_dqn("pong", seed, CORES)),
    "zoo": lambda seed: peers.as_peer(peers.zoo_dqn("pong", seed, CORES)),
    "ppo": lambda seed: peers.as_peer(peers.small_ppo("pong", seed, CORES)),
    "tianshou": lambda seed: (
        TianshouDQN("pong", build_config("pong", "atari", {"seed": seed}), CORES).peer
    ),
}


def concedes_too_much(peer: peers.Peer, seed: int) -> bool:
    """Whether the evaluation's first round of games already rules a pass out. It is quick."""
    seeds = draw_seeds(seed, Stream.EVALUATION_ENVS, GAMES // 2)
    playing, conceded = np.ones(len(seeds), np.bool_), 0
    frame_size = peer.games.batch.spaces.frame_size
    with closing(AtariTask("pong").open(seeds, frame_size=frame_size, threads=CORES)) as envs:
        for _, step in play(envs, peer.policy, seed):
            conceded += np.count_nonzero(playing & (step.rewards < 0))
            playing &= ~step.finished
            if PERFECT_SCORE - conceded / GAMES < PASS_MARK or not playing.any():
                break
    return bool(playing.any())


def time_peer(name: str, seed: int, most_seconds: float) -> dict[str, Any]:
    """The peer gets many tries, where qventure has one, at the end of its budget."""
    started, found, curve = time.perf_counter(), {"steps": 0, "seconds": 0.0}, []
    peer = PEERS[name](seed)

    def keep_going(steps: int) -> bool:
        nonlocal started
        found.update(steps=steps, seconds=time.perf_counter() - started)
        if scores := peer.games.scores[-RECENT_EPISODES:]:
            curve.append((round(found["seconds"], 1), round(fmean(scores), 2)))
        if steps and steps % PEER_CHECK_EVERY_STEPS < peers.ENVS:
            passed = (
                not concedes_too_much(peer, seed) and mean_score(peer, "pong", seed) >= PASS_MARK
            )
            started = time.perf_counter() - found["seconds"]
            if passed:
                return False
        return found["seconds"] < most_seconds

    peer.learn(keep_going)
    return found | {
        "mean": mean_score(peer, "pong", seed),
        "curve": curve[:: len(curve) // 100 + 1],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="*", default=[601, 602, 603, 604, 605])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--peer-seed", type=int, default=101)
    parser.add_argument("--peer-threads", type=int, default=CORES)
    parser.add_argument("--peer-seconds", type=float, default=1500)
    args = parser.parse_args()
    for seed in args.seeds:
        print(json.dumps({"side": "qventure", **run_qventure("pong", seed)}), flush=True)
    peers.use_threads(args.peer_threads)
    for name in args.peers:
        result = time_peer(name, args.peer_seed, args.peer_seconds)
        print(json.dumps({"side": name, "seed": args.peer_seed, **result}), flush=True)


if __name__ == "__main__":
    main()
