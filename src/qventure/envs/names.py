"""Turns what a user calls an environment into a task."""

import re
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from typing import Any

import gymnasium
from ale_py.registration import rom_id_to_name
from gymnasium.envs.registration import find_highest_version, get_env_id, parse_env_id

from qventure.envs.atari import AtariTask
from qventure.envs.gym import EnvFactory, GymTask
from qventure.envs.interface import Task
from qventure.envs.registration import WORLD_IDS
from qventure.envs.world import WorldTask
from qventure.errors import QventureError, did_you_mean
from qventure.world.scenario import TERRAINS, WorldLike, find_scenario, names_world
from qventure.world.site import Site

EnvLike = WorldLike | EnvFactory

BACKGAMMON = "backgammon"
"""The board game under its own preset, and the Atari cartridge under any other."""
NO_ENVIRONMENT = "logged data"

_ATARI_ENTRY_POINT = "ale_py.env:AtariEnv"


def find_task(env: EnvLike, arguments: Mapping[str, Any] | None = None) -> Task:
    arguments = arguments or {}
    if names_world(env):
        return WorldTask(Site(find_scenario(env, arguments)))
    if isinstance(env, str):
        task = _named_task(env.strip(), arguments)
        if arguments and task.kind == "atari":
            raise QventureError(
                f"{env} takes no env_args. Its protocol is fixed, so that scores can be compared."
            )
        return task
    if not callable(env):
        raise QventureError(
            "Pass an environment's name or a function that makes one, such as "
            f"`lambda: gymnasium.make(...)`, not a {type(env).__name__}."
        )
    return GymTask.probe(_function_name(env), env, arguments, registered=False)


def runs_users_code(name: str, arguments: Mapping[str, Any]) -> bool:
    """Whether a task stands for a function, or names a module to import.

    Some environments pass an argument on to `gymnasium.make`, so it can name a module too.
    """
    return name.endswith("()") or _names_module([name, dict(arguments)])


def same_environment(env: EnvLike, task_name: str) -> bool:
    """Whether `env` stands for this task, perhaps without its version."""
    if isinstance(env, str):
        return env.strip() in (task_name, re.sub(r"-v\d+$", "", task_name))
    return callable(env) and _function_name(env) == task_name


def _function_name(function: EnvFactory) -> str:
    return f"{getattr(function, '__name__', type(function).__name__)}()"


def _names_module(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_names_module, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and ":" in value


def atari_games() -> list[str]:
    """The games that ALE can play alone."""
    specs = gymnasium.registry.values()
    return sorted({spec.kwargs["game"] for spec in specs if spec.entry_point == _ATARI_ENTRY_POINT})


def _named_task(name: str, arguments: Mapping[str, Any]) -> Task:
    games = {_letters(game): game for game in atari_games()}
    if _letters(name) in games:
        return AtariTask(games[_letters(name)])

    module, colon, env_id = name.rpartition(":")
    try:
        if colon:
            import_module(module)
        namespace, bare_name, version = parse_env_id(env_id)
    except Exception as error:
        raise QventureError(
            f"Cannot find the environment {name!r}: {type(error).__name__}: {error}"
        ) from error
    if version is None:
        env_id = get_env_id(namespace, bare_name, find_highest_version(namespace, bare_name))
    if env_id in WORLD_IDS:
        return WorldTask(Site(find_scenario(WORLD_IDS[env_id], arguments)))
    if env_id not in gymnasium.registry:
        hint = did_you_mean(
            env_id,
            [*games.values(), *TERRAINS, *gymnasium.registry],
            otherwise="Give an Atari game such as pong, a Gymnasium id, or a world such as hills.",
        )
        raise QventureError(f"Unknown environment {name!r}. {hint}")

    spec = gymnasium.registry[env_id]
    if spec.entry_point != _ATARI_ENTRY_POINT:
        # Made from the spec, because a worker process has not registered the id.
        make = partial(gymnasium.make, spec)
        return GymTask.probe(module + colon + env_id, make, arguments, registered=True)
    game = spec.kwargs["game"]
    if not isinstance(spec.kwargs["frameskip"], int):
        raise QventureError(
            f"{name} skips a random number of frames, which neither protocol does. "
            f"Use {game}, or ALE/{rom_id_to_name(game)}-v5 for sticky actions."
        )
    return AtariTask(game, sticky=spec.kwargs["repeat_action_probability"] > 0)


def _letters(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).lower()
