"""Turns what a user calls an environment into a task."""

import re
from contextlib import closing
from importlib import import_module

import gymnasium
from ale_py.registration import rom_id_to_name
from gymnasium.envs.registration import find_highest_version, get_env_id, parse_env_id

from qventure.envs.atari import AtariTask
from qventure.envs.gym import EnvFactory, GymTask
from qventure.envs.interface import Task
from qventure.errors import QventureError, did_you_mean

EnvLike = str | EnvFactory

_ATARI_ENTRY_POINT = "ale_py.env:AtariEnv"


def find_task(env: EnvLike) -> Task:
    if isinstance(env, str):
        return _named_task(env.strip())
    if not callable(env):
        raise QventureError(
            "Pass an environment's name or a function that makes one, such as "
            f"`lambda: gymnasium.make(...)`, not a {type(env).__name__}."
        )
    with closing(env()) as sample:
        time_limit = sample.spec.max_episode_steps if sample.spec else None
    return GymTask(f"{getattr(env, '__name__', type(env).__name__)}()", env, time_limit)


def runs_users_code(name: str) -> bool:
    """Whether a task's name stands for a module to import or for a function."""
    return ":" in name or name.endswith("()")


def atari_games() -> list[str]:
    """The games that ALE can play alone."""
    specs = gymnasium.registry.values()
    return sorted({spec.kwargs["game"] for spec in specs if spec.entry_point == _ATARI_ENTRY_POINT})


def _named_task(name: str) -> Task:
    games = {_letters(game): game for game in atari_games()}
    if _letters(name) in games:
        return AtariTask(games[_letters(name)])

    module, colon, env_id = name.rpartition(":")
    try:
        if colon:
            import_module(module)
        namespace, bare_name, version = parse_env_id(env_id)
    except (ImportError, ValueError, gymnasium.error.Error) as error:
        raise QventureError(f"Cannot find the environment {name!r}: {error}") from error
    if version is None:
        env_id = get_env_id(namespace, bare_name, find_highest_version(namespace, bare_name))
    if env_id not in gymnasium.registry:
        hint = did_you_mean(
            env_id,
            [*games.values(), *gymnasium.registry],
            otherwise="Give an Atari game such as pong, or a Gymnasium id such as CartPole-v1.",
        )
        raise QventureError(f"Unknown environment {name!r}. {hint}")

    spec = gymnasium.registry[env_id]
    if spec.entry_point != _ATARI_ENTRY_POINT:
        return GymTask(module + colon + env_id, time_limit=spec.max_episode_steps)
    game = spec.kwargs["game"]
    if not isinstance(spec.kwargs["frameskip"], int):
        raise QventureError(
            f"{name} skips a random number of frames, which neither protocol does. "
            f"Use {game}, or ALE/{rom_id_to_name(game)}-v5 for sticky actions."
        )
    return AtariTask(game, sticky=spec.kwargs["repeat_action_probability"] > 0)


def _letters(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).lower()
