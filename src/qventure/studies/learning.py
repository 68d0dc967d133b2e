"""Measures how an agent learned, from its training episodes."""

import numpy as np
from numpy.typing import NDArray

from qventure.runs.folder import RunFolder
from qventure.runs.metrics import read_metrics

Curve = dict[str, NDArray[np.float64]]
"""The `score` of each training episode, and the `steps`, `seconds` and `episodes` at its end."""

RECENT = 10
NEAR_THE_BEST = 0.95  # of the way from the first mean to the best


def curve_of(run: RunFolder) -> Curve:
    """Empty if no episode has ended."""
    rows = read_metrics(run, "episode")
    if not rows:
        return {}
    curve = {
        name: np.array([row[name] for row in rows], float) for name in ("steps", "seconds", "score")
    }
    return curve | {"episodes": np.arange(1.0, len(rows) + 1)}


def running_mean(scores: NDArray[np.float64], window: int) -> NDArray[np.float64]:
    """The first means are of fewer scores."""
    counts, totals = np.arange(1, len(scores) + 1), np.r_[0, scores.cumsum()]
    firsts = np.maximum(counts - window, 0)
    return np.asarray((totals[1:] - totals[firsts]) / (counts - firsts))


def measures_of(curve: Curve) -> dict[str, float]:
    scores = curve["score"]
    means = running_mean(scores, RECENT)[min(RECENT, len(scores)) - 1 :]
    # Games played side by side end together, so each score takes a share of its tick's steps.
    ends, ticks, together = np.unique(curve["steps"], return_inverse=True, return_counts=True)
    spans = (np.diff(ends, prepend=0) / together)[ticks]
    gains = means - means[0]
    episodes_after = len(gains) - 1 - np.argmax(gains >= NEAR_THE_BEST * gains.max())
    return {
        "episodes": len(scores),
        "episodes to near its best": len(scores) - int(episodes_after),
        f"mean of the last {RECENT}": float(means[-1]),
        "mean over all steps": float(np.average(scores, weights=spans)),
        "largest fall": float((np.maximum.accumulate(means) - means).max()),
    }
