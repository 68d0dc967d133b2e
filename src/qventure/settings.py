"""What training options, scenarios and attitudes share: checks, messages and TOML files."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from qventure.errors import QventureError, did_you_mean


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


Whole = Annotated[int, BeforeValidator(_not_a_switch)]
Real = Annotated[float, BeforeValidator(_not_a_switch)]
Count = Annotated[Whole, Field(ge=1)]
Fraction = Annotated[Real, Field(ge=0, le=1)]

STRICT = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class Settings(BaseModel):
    """Refuses a bad setting with a line that names it."""

    model_config = STRICT

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            known = type(self).model_fields
            listing = f"The settings are: {', '.join(known) or 'none'}."
            raise QventureError(describe(error, "setting", known, listing)) from None

    @classmethod
    def of_file(cls, file: object, settings: Mapping[str, Any]) -> Self:
        try:
            return cls(**settings)
        except QventureError as error:
            raise QventureError(f"{file}: {error}") from None


def describe(error: ValidationError, noun: str, known: Iterable[str], listing: str) -> str:
    """The first thing that is wrong with some settings, in a line."""
    problem = error.errors()[0]
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "It should", 1)
    if not problem["loc"]:
        return f"{reason}."
    name = str(problem["loc"][0])
    if problem["type"] == "missing" and len(problem["loc"]) == 1:
        return f"{name} is missing."
    if problem["type"] != "extra_forbidden":
        verb = "hold" if len(problem["loc"]) > 1 and problem["type"] != "missing" else "be"
        return f"{name} cannot {verb} {problem['input']!r}. {reason.rstrip('.')}."
    if isinstance(problem["input"], dict):
        return f"Unknown table [{name}]. Put each {noun} at the top level, above any table."
    return f"Unknown {noun} {name!r}. {did_you_mean(name, known, listing)}"


def read_toml(file: Path) -> dict[str, Any]:
    """A file's settings, in whose names - stands for _."""
    try:
        table = tomllib.loads(file.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise QventureError(f"Cannot read {file} as TOML in UTF-8: {error}") from None
    settings = {name.replace("-", "_"): value for name, value in table.items()}
    if len(settings) < len(table):
        raise QventureError(f"{file} sets an option twice, once with - and once with _.")
    return settings
