"""The error that stands for a user's mistake."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral


class QventureError(ValueError):
    """A mistake that the user can mend. The message names the cause and the mend."""


def did_you_mean(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """Suggest the known name nearest to a mistyped one."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    return f"Did you mean {by_folded[nearest[0]]!r}?" if nearest else otherwise


def require_at_least(lowest: int, **numbers: int | None) -> None:
    for name, number in numbers.items():
        if number is not None and not (isinstance(number, Integral) and number >= lowest):
            raise QventureError(f"{name} cannot be {number!r}. Give a whole number from {lowest}.")
