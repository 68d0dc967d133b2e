"""Checks a caller's lotteries, and puts them in the form that attitudes judge."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qventure.errors import QventureError

# Lets float32 probabilities sum to 1.
_ROUNDING = 1e-6


def ranked(
    outcomes: ArrayLike, probabilities: ArrayLike | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Ascending outcomes, with chances that sum to 1."""
    values = _finite(outcomes, "outcomes")
    if probabilities is None:
        return np.sort(values), np.full(values.shape[-1], 1 / values.shape[-1])
    chances = _finite(probabilities, "probabilities")
    mismatch = f"Outcomes shaped {values.shape} do not fit probabilities shaped {chances.shape}."
    if values.shape[-1] != chances.shape[-1]:
        raise QventureError(mismatch)
    try:
        values, chances = np.broadcast_arrays(values, chances)
    except ValueError:
        raise QventureError(mismatch) from None
    leftover = 1 - chances.sum(-1, keepdims=True)
    if (chances < 0).any() or (leftover < -_ROUNDING).any():
        raise QventureError("A lottery's probabilities must not be negative, or sum to over 1.")
    if (short := leftover > _ROUNDING).any():
        values = np.concat((values, np.zeros_like(leftover)), axis=-1)
        chances = np.concat((chances, leftover * short), axis=-1)
    order = values.argsort()
    chances = chances / chances.sum(-1, keepdims=True)
    return np.take_along_axis(values, order, -1), np.take_along_axis(chances, order, -1)


def _finite(numbers: ArrayLike, name: str) -> NDArray[np.float64]:
    try:
        array = np.atleast_1d(np.asarray(numbers, np.float64))
    except TypeError, ValueError:
        raise QventureError(f"The {name} must be numbers, in rows of one length.") from None
    if not array.shape[-1] or not np.isfinite(array).all():
        raise QventureError(f"A lottery needs one or more {name}, all finite.")
    return array
