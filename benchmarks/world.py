"""The exploration world's figures, as Markdown tables. Name the parts to run, or none for all."""

import argparse
import math
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium

import qventure
from qventure.cores import usable_cores
from qventure.world.scenario import TERRAINS

MISSIONS = 1000
MISSION_SEED = 2027
SIMPLE = ("random", "first-candidate", "thesis-rational", "thesis-cautious")
ATTITUDES = ("expected-utility", "prospect", "cvar:0.25")
TIGHT = qventure.Scenario(terrain="hills", battery=90)
EARLY = 0.75  # coverage, below which a stranding counts as early

explore = partial(qventure.explore, missions=MISSIONS, seed=MISSION_SEED, progress=False)


def show(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def completions(found: qventure.Exploration) -> str:
    low, high = found.completed_ci95
    return f"{100 * found.completed:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def outcome(found: qventure.Exploration) -> str:
    return f"{completions(found)}, {100 * found.missions['coverage'].mean():.1f}"


def trained(terrain: str, args: argparse.Namespace) -> qventure.Agent:
    run = args.runs / f"{terrain}-{args.seed}"
    if run.exists():
        return qventure.load(run)
    return qventure.train(terrain, seed=args.seed, threads=args.threads, out=run, eval_episodes=0)


def difficulty(args: argparse.Namespace) -> None:
    for terrain in args.terrains:
        found = explore(terrain, "first-candidate", env_args={"battery": math.inf})
        show(terrain, f"{found.missions['energy'].mean():.1f}")


def planners(args: argparse.Namespace) -> None:
    show("Agent", *args.terrains, "ms a mission on one thread")
    for agent in SIMPLE + ATTITUDES:
        explore("flat", agent, missions=1)  # compiles
        outcomes, milliseconds = [], []
        for terrain in args.terrains:
            started = time.process_time()
            outcomes.append(outcome(explore(terrain, agent, threads=1)))
            milliseconds.append(f"{1000 * (time.process_time() - started) / MISSIONS:.1f}")
        show(agent, *outcomes, ", ".join(milliseconds))


def learners(args: argparse.Namespace) -> None:
    for terrain in args.terrains:
        agent = trained(terrain, args)
        show(terrain, args.seed, f"{agent.seconds:.0f} s", outcome(explore(terrain, agent)))


def attitudes(args: argparse.Namespace) -> None:
    show("Agent", "Attitude", "Completed", "Stranded", "Stranded early", "Coverage")
    learner = trained(TIGHT.terrain, args)
    for name, agent_with in (("Planner", str), ("Learner", learner.with_risk)):
        for attitude in ATTITUDES:
            found = explore(TIGHT, agent_with(attitude), threads=args.threads)
            coverage, stranded = found.missions["coverage"], found.missions["ending"] == "stranded"
            shares = (stranded, stranded & (coverage < EARLY), coverage)
            show(name, attitude, completions(found), *(f"{100 * x.mean():.1f}" for x in shares))


def steps_a_second(make: Callable[[], Any], seconds: float = 2) -> float:
    envs = make()
    envs.reset(seed=0)
    actions: Iterable[Any] = [envs.action_space.sample() for _ in range(50)]
    envs.step(envs.action_space.sample())
    started, steps = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < seconds:
        for action in actions:
            envs.step(action)
            steps += envs.num_envs
    envs.close()
    return steps / elapsed


def speed(args: argparse.Namespace) -> None:
    """Random actions, with restarts. The peer counts at its best."""
    peer = partial(gymnasium.make_vec, "minigrid:MiniGrid-FourRooms-v0")
    peers = [partial(peer, count, "sync") for count in (1, 16, 256)]
    peers.append(partial(peer, usable_cores(), "async", {"shared_memory": False}))
    best = max(map(steps_a_second, peers))
    show("MiniGrid-FourRooms-v0", f"{best:,.0f}")
    for terrain in args.terrains:
        makers = (
            partial(gymnasium.make_vec, f"qventure/{terrain.title()}-v0", n)
            for n in (16, 256, 1024)
        )
        rates = map(steps_a_second, makers)
        show(terrain, *(f"{rate:,.0f} ({rate / best:.0f} x)" for rate in rates))


def main() -> None:
    parts = {part.__name__: part for part in (difficulty, planners, learners, attitudes, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--terrains", nargs="+", default=list(TERRAINS))
    parser.add_argument("--seed", type=int, default=301, help="of training")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--runs", type=Path, help="Keeps the trained agents, and reuses them.")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        args.runs = args.runs or Path(scratch)
        for name in args.parts or parts:
            print(f"\n{name}")
            parts[name](args)


if __name__ == "__main__":
    main()
