"""The parameters that several commands take."""

import ast
import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from qventure.errors import QventureError
from qventure.learn.config import Config

Json = Annotated[
    bool,
    Parameter(name="--json", negative="", show_default=False, help="Print one JSON object."),
]
Quiet = Annotated[bool, Parameter(negative="", show_default=False, help="Show no progress.")]
Run = Annotated[Path, Parameter(help="A run folder.")]
Checkpoint = Annotated[str, Parameter(help="chosen, latest, best, or a snapshot's step count.")]
Seed = Annotated[int | None, Parameter(help="Picks the episodes. The default is the run's seed.")]
Env = Annotated[str | None, Parameter(help="Another protocol to try, or your own module:Id.")]
EnvArgs = Annotated[
    list[str] | None,
    Parameter(
        name="--env-arg",
        negative="",
        json_list=False,
        help="NAME=VALUE for the environment, or a setting of the world. Repeat it for more.",
    ),
]
Risk = Annotated[
    str | None, Parameter(help="An attitude to choose by, such as prospect or cvar:0.25.")
]
Threads = Annotated[int | None, Parameter(help="Cores to use.")]
Workers = Annotated[int | None, Parameter(help="Processes that share slow environments.")]
Options = Annotated[
    Config | None,
    Parameter(name="*", group="Options (the preset gives their defaults)", show_default=False),
]


def parse_env_args(pairs: list[str] | None) -> dict[str, Any]:
    arguments = {}
    for pair in pairs or []:
        name, equals, text = pair.partition("=")
        if not equals:
            raise QventureError(f"--env-arg takes NAME=VALUE, not {pair!r}.")
        arguments[name.strip()] = _parse_value(text.strip())
    return arguments


def _parse_value(text: str) -> Any:
    """A value as JSON or Python writes it, or else text. Kept as text, "False" would be true."""
    with suppress(ValueError):
        return json.loads(text.lower() if text.isalpha() else text)
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(text)
    return text
