"""Reads an attitude as users write it, such as `cvar:0.25` or `prospect:loss_aversion=1.5`."""

from qventure.errors import QventureError, did_you_mean
from qventure.risk.attitudes import Attitude, CVaR, ExpectedUtility, ExpectedValue, Prospect

RiskLike = str | Attitude

ATTITUDES: dict[str, type[Attitude]] = {
    kind.name: kind for kind in (ExpectedValue, ExpectedUtility, Prospect, CVaR)
}
_SETTING_THAT_NEEDS_NO_NAME = {CVaR.name: "level", ExpectedUtility.name: "utility"}


def parse(risk: RiskLike) -> Attitude:
    if isinstance(risk, Attitude):
        return risk
    if not isinstance(risk, str):
        raise QventureError(f"An attitude is a name or an object such as Prospect(), not {risk!r}.")
    name, _, listed = (part.strip() for part in risk.lower().partition(":"))
    name = name.replace("_", "-")
    if name not in ATTITUDES:
        hint = did_you_mean(name, ATTITUDES, f"Choose from {', '.join(ATTITUDES)}.")
        raise QventureError(f"Unknown attitude {name!r}. {hint}")
    settings = {}
    for entry in filter(str.strip, listed.split(",")):
        key, _, value = (part.strip() for part in entry.rpartition("="))
        key = key.replace("-", "_") or _SETTING_THAT_NEEDS_NO_NAME.get(name, "")
        if not key or key in settings:
            raise QventureError(f"Cannot read {risk!r}. Give each setting once, as NAME=VALUE.")
        settings[key] = value
    return ATTITUDES[name](**settings)
