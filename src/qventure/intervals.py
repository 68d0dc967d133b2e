"""95% confidence intervals."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

Interval = tuple[float, float]


def mean_interval(values: ArrayLike) -> Interval | None:
    """Student's t interval. A single value has none."""
    array = np.asarray(values, np.float64)
    if len(array) < 2:
        return None
    margin = stdtrit(len(array) - 1, 0.975) * array.std(ddof=1) / math.sqrt(len(array))
    return float(array.mean() - margin), float(array.mean() + margin)


def share_interval(share: float, count: int) -> Interval:
    """Wilson's interval. scipy.stats has it too, but takes a second to import."""
    pull = float(ndtri(0.975)) ** 2 / count
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    middle = share + pull / 2
    return max((middle - margin) / (1 + pull), 0.0), min((middle + margin) / (1 + pull), 1.0)
