"""Layers a preset, a TOML file and the caller's own options into one config."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from qventure.errors import QventureError
from qventure.learn.config import Config
from qventure.settings import describe, read_toml

PRESETS: dict[str, dict[str, Any]] = tomllib.loads(
    files(__package__).joinpath("presets.toml").read_text("utf-8")
)

_TABLES = {
    "atari": ["atari"],
    "vectors": ["gymnasium"],
    "images": ["gymnasium", "images"],
    "world": ["gymnasium", "world"],
    "logged": ["logged"],
}

# DQN's presets take every option but these. Each classic takes only its own.
_CLASSIC_ONLY = {"data", "epochs", "trace_decay"}
_OF_ANY_RUN = "preset steps seed threads snapshots checkpoint_seconds eval_episodes "
_OF_NFQ = (
    "device env_args workers gamma epochs learning_rate average_over standardise rescale_values "
    "hidden_units hidden_layers activation layer_norm dueling "
)
_OF_PLAY = (
    "envs replay_size warmup_steps update_every final_epsilon exploration_steps longest_hold "
    "finalists playoff_episodes"
)
_OF_TD_GAMMON = "hidden_units learning_rate decay_fraction trace_decay"

# A preset's values shrink to these parts of a short budget, which would otherwise never learn,
# or take less time than its play-off.
_LONGEST_SHARE = {"warmup_steps": 0.1, "exploration_steps": 0.5, "finalists": 1 / 30_000}


def chosen_options(file: Path | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """What the user has set. Options beat the file."""
    from_file = checked_options(read_toml(file), where=f"{file}: ") if file else {}
    given = checked_options(options)
    chosen = from_file | given
    if "env_args" in from_file:
        chosen["env_args"] = from_file["env_args"] | given.get("env_args", {})
    return chosen


def build_config(task_name: str, kind: str, chosen: dict[str, Any]) -> Config:
    """Take all that the user has not chosen from the preset."""
    kind = "logged" if chosen.get("data") else kind
    name = Config(**chosen).preset
    preset = _preset_options(name, task_name, kind)
    if kind == "atari":
        preset |= _scaled_options(PRESETS[name], Config(**preset | chosen))
    config, unchanged = Config(**preset | chosen), Config(**preset)
    _refuse_idle_options(config, unchanged)
    shortened = {
        option: min(getattr(config, option), max(1, int(config.steps * share)))
        for option, share in _LONGEST_SHARE.items()
        if option not in chosen and config.steps < unchanged.steps
    }
    config = config.model_copy(update=shortened)
    _check_together(config)
    return config


def describe_problem(error: ValidationError) -> str:
    listing = "`qventure train --help` lists the options."
    return describe(error, "option", Config.model_fields, listing)


def checked_options(options: Mapping[str, Any], where: str = "") -> dict[str, Any]:
    try:
        return Config.model_validate(options).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise QventureError(where + describe_problem(error)) from None


def _preset_options(name: str, task_name: str, kind: str) -> dict[str, Any]:
    if name not in PRESETS:
        raise QventureError(f"Unknown preset {name!r}. Choose from {', '.join(PRESETS)}.")
    preset = PRESETS[name]
    options = _preset_options(preset["extends"], task_name, kind) if "extends" in preset else {}
    options |= {key: value for key, value in preset.items() if key in Config.model_fields}
    for table in _TABLES[kind]:
        options |= preset.get(table, {})
    if task_name in preset.get("budgets", {}):
        options["steps"] = preset["budgets"][task_name]
    return options


def _scaled_options(preset: Mapping[str, Any], config: Config) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for least_steps, tier in preset.get("tiers", {}).items():
        options |= tier if config.steps >= int(least_steps) else {}
    return options | (preset.get("cuda", {}) if config.device.startswith("cuda") else {})


def require_distribution(head: str) -> None:
    if head == "scalar":
        raise QventureError(
            "risk needs a distribution of returns, and a scalar head predicts only their mean. "
            "Train with --head quantile."
        )


def _refuse_idle_options(config: Config, unchanged: Config) -> None:
    if config.preset == "nfq":
        taken = set((_OF_ANY_RUN + _OF_NFQ + ("data" if config.data else _OF_PLAY)).split())
    elif config.preset == "td-gammon":
        taken = set((_OF_ANY_RUN + _OF_TD_GAMMON).split())
    else:
        taken = set(Config.model_fields) - _CLASSIC_ONLY
    for name, value in config:
        if name not in taken and value != getattr(unchanged, name):
            where = " with data" if config.data and config.preset == "nfq" else ""
            raise QventureError(f"{name} has no effect on the preset {config.preset}{where}.")


def _check_together(config: Config) -> None:
    if config.value_min >= config.value_max:
        raise QventureError(
            f"value_min ({config.value_min}) must be below value_max ({config.value_max})."
        )
    if config.double != "off" and not config.target_network:
        raise QventureError(
            "Double DQN needs two networks. Keep target_network, or set double off."
        )
    if config.risk:
        require_distribution(config.head)
    if config.warmup_steps > config.steps:
        raise QventureError(
            f"Nothing would be learned: warmup_steps ({config.warmup_steps}) is more than "
            f"steps ({config.steps})."
        )
