"""Score and training time on Gymnasium tasks, for qventure's defaults and Stable-Baselines3.

The peer has the settings of RL Baselines3 Zoo, which has none for Taxi. Both sides are scored by
qventure's evaluation over 100 episodes. Prints one JSON line for each task, side and seed.
"""

import argparse
import json
import tempfile
import time
from statistics import fmean
from typing import Any

import torch
from stable_baselines3 import DQN

import peers
import qventure
from qventure.envs.names import find_task
from qventure.learn.evaluation import play_episodes

EPISODES = 100
PASS_MARKS = {"CartPole-v1": 475, "Acrobot-v1": -100, "Taxi-v4": 7, "LunarLander-v3": 200}
_LANDER = {
    "steps": 100_000,
    "learning_rate": 6.3e-4,
    "batch_size": 128,
    "buffer_size": 50_000,
    "learning_starts": 0,
    "target_update_interval": 250,
    "train_freq": 4,
    "gradient_steps": -1,
    "exploration_fraction": 0.12,
    "exploration_final_eps": 0.1,
}
ZOO: dict[str, dict[str, Any]] = {
    "CartPole-v1": {
        "steps": 50_000,
        "learning_rate": 2.3e-3,
        "batch_size": 64,
        "buffer_size": 100_000,
        "learning_starts": 1000,
        "target_update_interval": 10,
        "train_freq": 256,
        "gradient_steps": 128,
        "exploration_fraction": 0.16,
        "exploration_final_eps": 0.04,
    },
    "Acrobot-v1": _LANDER,
    "LunarLander-v3": _LANDER,
}


def time_qventure(env: str, seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        agent = qventure.train(
            env, out=folder, seed=seed, device="cpu", eval_episodes=EPISODES, progress=False
        )
    return {"steps": agent.steps, "seconds": agent.seconds, "mean": agent.evaluation.mean}


def time_peer(env: str, seed: int, threads: int) -> dict[str, Any]:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    settings = dict(ZOO[env])
    steps = settings.pop("steps")
    started = time.perf_counter()
    model = DQN(
        "MlpPolicy",
        env,
        policy_kwargs={"net_arch": [256, 256]},
        seed=seed,
        device="cpu",
        **settings,
    )
    model.learn(steps)
    seconds = time.perf_counter() - started
    task = find_task(env)
    episodes = play_episodes(
        task,
        peers.as_peer(model).policy,
        task.spaces,
        EPISODES,
        seed=seed,
        threads=1,
    )
    return {"steps": steps, "seconds": seconds, "mean": fmean(each.score for each in episodes)}


def report(env: str, side: str, seed: int, result: dict[str, Any]) -> None:
    passed = result["mean"] >= PASS_MARKS[env]
    print(
        json.dumps({"env": env, "side": side, "seed": seed, **result, "passed": passed}), flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--envs", nargs="+", choices=PASS_MARKS, default=list(PASS_MARKS))
    parser.add_argument("--seeds", type=int, nargs="*", default=[201, 202, 203, 204, 205])
    parser.add_argument("--peer-seeds", type=int, nargs="*", default=[101])
    parser.add_argument("--peer-threads", type=int, default=1)
    args = parser.parse_args()
    for env in args.envs:
        for seed in args.seeds:
            report(env, "qventure", seed, time_qventure(env, seed))
        for seed in args.peer_seeds if env in ZOO else []:
            report(env, "stable-baselines3", seed, time_peer(env, seed, args.peer_threads))


if __name__ == "__main__":
    main()
