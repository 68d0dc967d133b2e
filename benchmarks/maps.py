"""Figures for real maps, as Markdown tables. Name the parts to run, or none for all."""

import argparse
import math
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numba import njit

import qventure
from qventure.risk import parse
from qventure.world.fleet import run_missions
from qventure.world.missions import Missions
from qventure.world.planning.planner import Planner
from qventure.world.routing import route_length
from qventure.world.scenario import find_scenario
from qventure.world.site import Site
from qventure.world.state import Mission, mission_at
from world import MISSION_SEED, completions, show

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from survey import Survey

SITES = ("ros/tb3_sandbox.yaml", "ros/depot.yaml", "ros/basement.yaml", "movingai/room-32-32-4.map")
MAZE = "movingai/maze512-32-9.map"

explore = partial(qventure.explore, seed=MISSION_SEED, progress=False)


def surveyed(file: Path, found: qventure.Exploration) -> tuple[str, str]:
    """The first mission's least clearance and its coverage, judged from its exported route."""
    assert found.site
    assert found.folder
    cells = qventure.read_map(file)
    facts = cells.as_dict()
    survey = Survey(cells.free, facts["cell_size"] or 1, facts["origin"])
    points, sizes = survey.driven(found.folder / "route.csv"), found.site[1:3]
    swept = survey.swept_share(points, *sizes, fineness=math.ceil(18 * survey.cell / sizes[0]))
    return f"{survey.clearance(points).min():.4f} of {sizes[1]:g}", f"{100 * swept:.1f}"


def docks(folder: Path, scratch: Path) -> None:
    show("Map", "Battery", "Completed", "Charges", "Seconds", "Least clearance", "Swept")
    for file in (folder / name for name in SITES):
        battery = 3 * explore(file, missions=1).site.farthest
        docked = partial(explore, file, env_args={"dock": True, "battery": battery})
        first, started = docked(missions=1, out=scratch / f"dock-{file.stem}"), time.perf_counter()
        found = docked(missions=200)
        seconds, charges = time.perf_counter() - started, found.missions["charges"].mean()
        cells = completions(found), f"{charges:.0f}", f"{seconds:.1f}", *surveyed(file, first)
        show(file.stem, f"{battery:.1f}", *cells)


def lengths(folder: Path, scratch: Path) -> None:
    show("Map", "Route", "Over the floor", "Nearest waypoint", "Nearest ground", "Swept")
    for file in (folder / name for name in SITES):
        exact = partial(explore, file, missions=1, env_args={"noise": 0})
        found = exact(out=scratch / f"length-{file.stem}")
        (unordered,) = run_missions(
            Site(found.scenario),
            lambda site, seeds: Planner(parse("expected-utility"), site, 1, effort=0),
            found.missions["seed"],
            threads=1,
        )
        route, coverage = found.missions[["distance", "coverage"]][0]
        floor = coverage * found.site.area / found.site.tool_width
        others = unordered["distance"][0], exact("first-candidate").missions["distance"][0]
        savings = (f"{other:,.0f} ({route / other - 1:+.1%})" for other in others)
        swept = surveyed(file, found)[1]
        show(file.stem, f"{route:,.0f}", f"{route / floor - 1:+.1%}", *savings, swept)


@njit
def _route_length(batch: Mission, x: int, y: int, to_x: int, to_y: int) -> float:
    mission = mission_at(batch, 0)
    return route_length(mission, x + 0.5, y + 0.5, to_y * mission.rules.width + to_x)


def maze(folder: Path, scratch: Path) -> None:
    """The simulator's own search, held to steps from centre to centre."""
    site = Site(find_scenario(folder / MAZE))
    site.rules["sight"] = 0
    batch = Missions(site, np.zeros(1, np.int64)).known
    cases = np.loadtxt(folder / f"{MAZE}.scen", skiprows=1, usecols=range(4, 9))
    ends = site.frame.from_map(cases[:, :4].reshape(-1, 2, 2)).reshape(-1, 4).astype(int)
    errors = abs([_route_length(batch, *case) for case in ends.tolist()] - cases[:, 4])
    show(f"{(errors < 1e-4).sum():,} of {len(cases):,} agree", f"{errors.max():.1e} at the most")


def _square_world(kind: str, side: int, scratch: Path) -> qventure.Scenario:
    if kind != "map":
        return qventure.Scenario(terrain=kind, width=side, height=side, battery=math.inf)
    cells = np.where(np.random.default_rng(side).random((side, side)) < 0.05, "@", ".")
    rows = ["type octile", f"height {side}", f"width {side}", "map", *map("".join, cells)]
    (file := scratch / f"{side}.map").write_text("\n".join(rows))
    return qventure.Scenario(map=file)


def _cost(world: qventure.Scenario) -> tuple[float, float]:
    started = time.perf_counter()
    assert explore(world, missions=1).completed
    seconds = time.perf_counter() - started
    tracemalloc.start()
    explore(world, missions=1)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return seconds, megabytes


def growth(folder: Path, scratch: Path) -> None:
    show("World", "100 by 100", "316 by 316", "Growth")
    for kind in ("flat", "rugged", "map"):
        explore(_square_world(kind, 20, scratch), missions=1)  # compiles
        small, large = (_cost(_square_world(kind, side, scratch)) for side in (100, 316))
        cells = (f"{seconds:.2f} s, {megabytes:.1f} MB" for seconds, megabytes in (small, large))
        show(kind, *cells, "{:.1f}, {:.1f}".format(*np.divide(large, small)))


def million(folder: Path, scratch: Path) -> None:
    """The whole command, with its pictures."""
    sized: list[Any] = [
        "rugged",
        "--env-arg=width=1000",
        "--env-arg=height=1000",
        "--env-arg=battery=inf",
    ]
    for world in (sized, [_square_world("map", 1000, scratch).map]):
        name, started, peak = Path(world[0]).name, time.perf_counter(), 0
        command = [sys.executable, "-m", "qventure", "explore", *world, "--missions=1", "--quiet"]
        process = psutil.Popen([*command, f"--out={scratch}/out-{name}"], stdout=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
        assert not process.returncode
        show(name, f"{time.perf_counter() - started:.0f} s", f"{peak / 1e9:.2f} GB")


def main() -> None:
    parts = {part.__name__: part for part in (docks, lengths, maze, growth, million)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Holds the maps that docs/benchmarks.md lists.")
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.parts or parts:
            print(f"\n{name}")
            parts[name](args.folder, Path(scratch))


if __name__ == "__main__":
    main()
