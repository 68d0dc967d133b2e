"""Turns a study's description into its cells and their trials."""

import itertools
import math
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field
from xxhash import xxh3_64_hexdigest

from qventure.api.exploring import MOST_MISSIONS
from qventure.envs.interface import Task
from qventure.envs.names import find_task
from qventure.envs.world import WorldTask
from qventure.errors import QventureError, did_you_mean
from qventure.learn.config import Config
from qventure.learn.presets import PRESETS, build_config, checked_options
from qventure.risk import ATTITUDES, parse
from qventure.settings import Count, Settings, Whole, read_toml
from qventure.studies.trials import Trial
from qventure.world.agents import SIMPLE_AGENTS
from qventure.world.scenario import TERRAINS, Scenario, names_world

MOST_TRIALS = 100_000
BUILT_IN = {file.stem: file for file in sorted(Path(__file__).parent.glob("*.toml"))}

_ATTITUDE_SETTINGS = {name for kind in ATTITUDES.values() for name in kind.model_fields}
_SET_BY_THE_STUDY = {"seed": "seeds", "eval_episodes": "episodes", "env_args": "envs"}
_ENV_ARGUMENT = "env_args."

SpecLike = str | PathLike[str] | Mapping[str, Any]
Entry = str | dict[str, Any]
Seed = Annotated[Whole, Field(ge=0)]


class Grid(Settings):
    envs: list[Entry] = Field(min_length=1)
    agents: list[Entry] = Field(min_length=1)
    sweep: dict[str, Any] = Field(default_factory=dict)
    options: dict[str, Any] = Field(default_factory=dict)
    """Of training, for every agent that learns."""
    seeds: Annotated[Count, Field(le=MOST_TRIALS)] | Annotated[list[Seed], Field(min_length=1)] = 5
    episodes: Count = 30
    missions: Count = Field(1000, le=MOST_MISSIONS)
    mission_seed: Seed = 0


class Cell(NamedTuple):
    """Agents are compared within a condition."""

    condition: str
    agent: str
    trials: tuple[Trial, ...]


class Plan(NamedTuple):
    name: str
    cells: list[Cell]


def plan_study(spec: SpecLike) -> Plan:
    if isinstance(spec, Mapping):
        settings, name, folder, where = dict(spec), "study", Path(), ""
    else:
        file = BUILT_IN.get(str(spec).strip().lower(), Path(spec).expanduser())
        if not file.is_file():
            advice = f"Give a TOML file, or one of {', '.join(BUILT_IN)}."
            raise QventureError(
                f"There is no study {spec}. {did_you_mean(str(spec), BUILT_IN, advice)}"
            )
        settings, name, folder, where = read_toml(file), file.stem, file.parent, f"{spec}: "
    name, grids = str(settings.pop("name", name)), settings.pop("grids", [{}])
    try:
        if not (isinstance(grids, list) and grids and all(isinstance(g, dict) for g in grids)):
            raise QventureError("Begin each of the grids with a line [[grids]].")
        cells = [cell for grid in grids for cell in _cells(Grid(**settings | grid), folder)]
        return Plan(name, _without_repeats(cells))
    except QventureError as error:
        raise QventureError(f"{where}{error}") from None


def _without_repeats(cells: list[Cell]) -> list[Cell]:
    kept: dict[tuple[str, str], Cell] = {}
    for cell in cells:
        if kept.setdefault((cell.condition, cell.agent), cell) != cell:
            raise QventureError(
                f"Two different agents are called {cell.agent!r} on {cell.condition}."
            )
    return list(kept.values())


def _cells(grid: Grid, folder: Path) -> Iterator[Cell]:
    sweep = _flat_sweep(grid.sweep)
    seeds = list(range(grid.seeds)) if isinstance(grid.seeds, int) else grid.seeds
    if len(set(seeds)) < len(seeds):
        raise QventureError("seeds lists a seed twice, which would count one run as two.")
    count = len(grid.envs) * len(grid.agents) * len(seeds) * math.prod(map(len, sweep.values()))
    if count > MOST_TRIALS:
        raise QventureError(f"That makes {count:,} trials, and the limit is {MOST_TRIALS:,}.")
    unused = set(sweep)
    for env, values in itertools.product(grid.envs, itertools.product(*sweep.values())):
        point = dict(zip(sweep, values, strict=True))
        condition, task, arguments, used = _condition(env, point, folder)
        inputs = _inputs(task)
        for agent in grid.agents:
            label, named, options, also_used = _contestant(agent, grid, point)
            unused -= used | also_used
            trials = _trials(grid, task, arguments, named, options, seeds, inputs)
            yield Cell(condition, label, tuple(trials))
    if unused:
        known = [*Config.model_fields, *Scenario.model_fields, *_ATTITUDE_SETTINGS]
        hint = "" if min(unused) in known else did_you_mean(min(unused), known)
        raise QventureError(f"sweep: no environment or agent here takes {min(unused)!r}. {hint}")


def _flat_sweep(sweep: Mapping[str, Any], prefix: str = "") -> dict[str, list[Any]]:
    flat: dict[str, list[Any]] = {}
    for name, values in sweep.items():
        if name == "env_args" and isinstance(values, dict):
            flat |= _flat_sweep(values, _ENV_ARGUMENT)
        elif isinstance(values, list) and values:
            flat[prefix + name.replace("-", "_")] = values
        else:
            raise QventureError(f"sweep: give {name} a list of values, as in {name} = [1, 2].")
    return flat


def _split(entry: Entry, key: str) -> tuple[str | None, str | None, dict[str, Any]]:
    """An entry's own name, what it stands for, and its settings."""
    table = (
        {key: entry}
        if isinstance(entry, str)
        else {k.replace("-", "_"): v for k, v in entry.items()}
    )
    name, subject = (table.pop(field, None) for field in ("name", key))
    return (
        None if name is None else str(name),
        None if subject is None else str(subject).strip(),
        table,
    )


def _labelled(name: str, settings: Mapping[str, Any]) -> str:
    return ", ".join([name, *(f"{key}={value}" for key, value in settings.items())])


def _condition(
    entry: Entry, point: Mapping[str, Any], folder: Path
) -> tuple[str, Task, dict[str, Any], set[str]]:
    """Its label, its task, the task's arguments, and which of the swept settings it took."""
    name, env, arguments = _split(entry, "env")
    if not env:
        raise QventureError('envs: each table needs an env, as in { env = "hills", battery = 90 }.')
    world = bool(names_world(env))
    used = {
        k for k in point if k.startswith(_ENV_ARGUMENT) or (world and k in Scenario.model_fields)
    }
    swept = {key.removeprefix(_ENV_ARGUMENT): value for key, value in point.items() if key in used}
    label = _labelled(
        name or _labelled(env, {k: v for k, v in arguments.items() if k not in swept}), swept
    )
    if world and env.lower() not in TERRAINS:
        env = str(folder / Path(env).expanduser())
    if world and "elevation" in arguments:
        arguments["elevation"] = folder / Path(str(arguments["elevation"])).expanduser()
    task = find_task(env, arguments | swept)
    arguments = task.site.scenario.departures if isinstance(task, WorldTask) else arguments | swept
    return label, task, checked_options({"env_args": arguments})["env_args"], used


def _contestant(
    entry: Entry, grid: Grid, point: Mapping[str, Any]
) -> tuple[str, str | None, dict[str, Any] | None, set[str]]:
    """Its label, its name if it needs no training or else its options, and the swept settings."""
    name, agent, own = _split(entry, "agent")
    kind = (agent or str(own.get("preset", "fast"))).lower().replace("_", "-").partition(":")[0]
    label = name or _labelled(agent or kind, {k: v for k, v in own.items() if k != "preset"})
    if kind in PRESETS:
        swept = {key: value for key, value in point.items() if key in Config.model_fields}
        options = checked_options(grid.options | {"preset": kind} | own | swept)
        for option in options.keys() & _SET_BY_THE_STUDY.keys():
            raise QventureError(f"Set {_SET_BY_THE_STUDY[option]} for the study, and not {option}.")
        if options.get("data"):
            raise QventureError("A study takes no data. Train the runs, and give them to report.")
        return _labelled(label, swept), None, options, set(swept)
    if kind in ATTITUDES:
        attitude = parse(agent or kind)
        # Unless it is named in full, gamma is the discount.
        fields = set(type(attitude).model_fields)
        used = {key for key in point if key.removeprefix("risk_") in fields and key != "gamma"}
        swept = {key.removeprefix("risk_"): point[key] for key in point if key in used}
        attitude = type(attitude)(**attitude.model_dump(exclude_unset=True) | own | swept)
        return _labelled(label, swept), str(attitude), None, used
    if kind not in SIMPLE_AGENTS or own:
        names = [*PRESETS, *ATTITUDES, *SIMPLE_AGENTS]
        hint = "It takes no settings." if kind in names else did_you_mean(kind, names)
        raise QventureError(f"agents cannot hold {label!r}. {hint or f'Choose from {names}.'}")
    return label, kind, None, set()


def _trials(
    grid: Grid,
    task: Task,
    arguments: dict[str, Any],
    agent: str | None,
    options: dict[str, Any] | None,
    seeds: list[int],
    inputs: dict[str, str],
) -> Iterator[Trial]:
    world = task.kind == "world"
    missions, mission_seed = (grid.missions, grid.mission_seed) if world else (None, None)
    if options is None and not world:
        raise QventureError(f"{agent} drives only the robot, and {task.name} is not a world.")
    if options is None:
        yield Trial(task.name, arguments, agent, None, missions, mission_seed, inputs)
        return
    for seed in seeds:
        # One thread each, so that trials share the cores, and their number changes no result.
        fixed = {
            "seed": seed,
            "threads": 1,
            "workers": 0,
            "eval_episodes": grid.episodes * (not world),
        }
        config = build_config(task.name, task.kind, options | fixed)
        chosen = options | fixed | {"steps": config.steps}
        resolved = {"options": xxh3_64_hexdigest(config.model_dump_json().encode())}
        yield Trial(task.name, arguments, None, chosen, missions, mission_seed, inputs | resolved)


def _inputs(task: Task) -> dict[str, str]:
    inputs = {"qventure": version("qventure")}
    if isinstance(task, WorldTask) and task.site.scenario.map:
        # The tiles as laid out stand for every file that went into them.
        site = task.site
        fields = (
            np.ascontiguousarray(site.layout[name]).tobytes() for name in ("z", "solid", "wall")
        )
        inputs["map"] = xxh3_64_hexdigest(b"".join(fields) + repr(site.frame).encode())
    return inputs
