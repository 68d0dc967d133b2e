"""Sends an agent on many missions, and stores what came of them."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qventure.api.progress import show_progress
from qventure.cores import usable_cores
from qventure.errors import QventureError, did_you_mean, require_at_least
from qventure.risk import ATTITUDES, Attitude, RiskLike, parse
from qventure.runs.atomic import replacing
from qventure.runs.formats import write_json
from qventure.runs.paths import default_paths
from qventure.seeding import Stream, draw_seeds
from qventure.world.agents import (
    SIMPLE_AGENTS,
    DriverFactory,
    OwnAgent,
    chooser,
    own_agent,
    planner,
)
from qventure.world.failures import facts_of
from qventure.world.fleet import run_missions
from qventure.world.results import Exploration
from qventure.world.routes import Recorder
from qventure.world.scenario import WorldLike, find_scenario
from qventure.world.site import Site
from qventure.world.sizing import TRIALS, find_smallest_battery

if TYPE_CHECKING:
    from qventure.api.agent import Agent

MOST_MISSIONS = 10_000_000
_FILES = ("missions.csv", "summary.json", "route.csv", "mission.png", "mission.pdf", "mission.gif")
_MOST_FRAMES, _FRAMES_PER_SECOND = 150, 10


def explore(
    world: WorldLike,
    agent: RiskLike | PathLike[str] | Agent | OwnAgent = "expected-utility",
    missions: int = 100,
    *,
    seed: int = 0,
    risk: RiskLike | None = None,
    env_args: Mapping[str, Any] | None = None,
    smallest_battery: bool = False,
    out: str | PathLike[str] | bool = False,
    animate: bool = False,
    threads: int | None = None,
    progress: bool = True,
) -> Exploration:
    """Run missions. With the same seed, every agent meets the same terrains and chargers.

    `world` is flat, hills, rugged, a map, a TOML file or a Scenario. `env_args` changes settings.
    `agent` is an agent's name, an attitude for the planner, a trained agent or its run folder, or
    a function of a Situation. `risk` gives a trained agent another attitude.
    `smallest_battery` also searches for the least that finishes 95% of these missions.
    `out` is a folder for the table and the first mission's route, or True for one under runs/.
    """
    require_at_least(1, missions=missions, threads=threads)
    require_at_least(0, seed=seed)
    if missions > MOST_MISSIONS:
        raise QventureError(f"missions cannot be {missions:,}. The limit is {MOST_MISSIONS:,}.")
    site = Site(scenario := find_scenario(world, env_args))
    folder = _choose_folder(out or animate, scenario.name)
    recorder = Recorder(_MOST_FRAMES if animate else 0) if folder else None
    seeds = draw_seeds(seed, Stream.MISSIONS, missions)
    batches, done, total_payoff = [], 0, 0.0
    with ExitStack() as stack:
        name, make_driver, trained = _find_agent(agent, risk, stack)
        # A user's function may keep state, so it gets one mission after another.
        threads = None if callable(agent) else threads or usable_cores()
        with (
            show_progress("Exploring", missions, "missions", progress) as report,
            closing(run_missions(site, make_driver, seeds, threads, recorder)) as results,
        ):
            for batch in results:
                batches.append(batch)
                done, total_payoff = done + len(batch), total_payoff + batch["payoff"].sum()
                report(done, total_payoff / done)
        rows = np.concatenate(batches)
        exploration = Exploration(scenario, name, rows, trained=trained, site=facts_of(site))
        if smallest_battery:
            with show_progress("Sizing the battery", TRIALS, "batteries", progress) as report:
                found = find_smallest_battery(site, make_driver, seeds, threads, report)
            exploration = replace(exploration, smallest_battery=found)
    if folder and recorder:
        exploration = replace(exploration, folder=folder)
        _store(exploration, folder, recorder, seed)
    return exploration


def _find_agent(
    agent: Any, risk: RiskLike | None, stack: ExitStack
) -> tuple[str, DriverFactory, bool]:
    """An agent's name in reports, its drivers, and whether it was trained."""
    typed = agent.strip().lower().replace("_", "-") if isinstance(agent, str) else ""
    if isinstance(agent, Attitude) or typed.partition(":")[0].strip() in ATTITUDES:
        attitude = parse(agent)
        name, make_driver = str(attitude), planner(attitude)
    elif typed in SIMPLE_AGENTS:
        name, make_driver = typed, SIMPLE_AGENTS[typed]
    elif callable(agent):
        name, make_driver = getattr(agent, "__name__", type(agent).__name__), own_agent(agent)
    elif isinstance(agent, str) and not (typed and Path(agent).expanduser().exists()):
        names = [*ATTITUDES, *SIMPLE_AGENTS]
        hint = did_you_mean(agent, names, f"Give a run folder, or one of {', '.join(names)}.")
        raise QventureError(f"Unknown agent {agent!r}. {hint}")
    else:
        return *_trained_agent(agent, risk, stack), True
    if risk is not None:
        raise QventureError(
            f"risk is for trained agents. A planner's attitude is its name: --agent {risk}."
        )
    return name, make_driver, False


def _trained_agent(
    agent: Any, risk: RiskLike | None, stack: ExitStack
) -> tuple[str, DriverFactory]:
    # Imported here, so that other agents do not wait for PyTorch.
    from qventure.api.agent import as_agent
    from qventure.envs.world import SPACES, as_observations
    from qventure.learn.hardware import tuned_torch

    trained = as_agent(agent, risk)
    if trained.spaces.parts != SPACES.parts:
        raise QventureError(f"{trained.run} was trained on {trained.env}, and not in a world.")
    stack.enter_context(tuned_torch(threads=1))
    name = f"{trained.run} with {trained.risk}" if trained.risk else str(trained.run)
    return name, chooser(lambda choices: trained.network.greedy_actions(as_observations(choices)))


def _choose_folder(out: str | PathLike[str] | bool, world: str) -> Path | None:
    if isinstance(out, bool):
        free = (path for path in default_paths(f"{world}-missions") if not path.exists())
        return next(free) if out else None
    folder = Path(out).expanduser()
    for path in (*(folder / name for name in _FILES), folder):
        if path.is_file():
            raise QventureError(f"{path} already exists. Choose another --out.")
    return folder


def _store(exploration: Exploration, folder: Path, recorder: Recorder, seed: int) -> None:
    from qventure.world.pictures import Painter  # Matplotlib is slow to import

    table, summary, waypoints, *stills, animation = (folder / name for name in _FILES)
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(table) as scratch:
        exploration.write_csv(scratch)
    write_json(summary, {"seed": seed, **exploration.as_dict()})
    route = recorder.route()
    with replacing(waypoints) as scratch:
        route.write_csv(scratch)
    painter = Painter(route, f"{exploration.agent} on {exploration.scenario.name}", dpi=90)
    for still in stills:
        with replacing(still) as scratch:
            painter.save(route, scratch)
    if recorder.moments:
        from PIL import Image

        from qventure.runs.video import write_video

        frames = (Image.fromarray(painter.picture(each)) for each in [*recorder.moments, route])
        write_video(animation, frames, _FRAMES_PER_SECOND)
