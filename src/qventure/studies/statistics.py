"""Intervals and tests. For a learned agent the unit is the training seed, and not the episode."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from qventure.intervals import Interval, mean_interval, share_interval

ALPHA = 0.05
LEAST_SEEDS = 3
# Below this range a bootstrap's interval is far too narrow, and above it Student's is the same.
_BOOTSTRAP_UNITS = range(10, 20_001)
_RESAMPLES = 2000

Values = NDArray[np.float64]


class Sample(NamedTuple):
    """One measure of one agent."""

    rows: Sequence[Values]
    """The episodes of each training seed, or a single row for an agent that is not trained."""
    seeds: tuple[int, ...] | None
    missions: bytes | None = None
    """The same for samples whose rows all hold the same missions, in the same order."""

    @property
    def units(self) -> Values:
        return self.rows[0] if self.seeds is None else np.array([row.mean() for row in self.rows])

    @property
    def mean(self) -> float:
        return float(self.units.mean())

    @property
    def is_binary(self) -> bool:
        return all(np.isin(row, (0, 1)).all() for row in self.rows)


class Comparison(NamedTuple):
    difference: float
    """Of the means, the first less the second."""
    interval: Interval
    p: float
    effect_size: float | None
    """The difference in pooled standard deviations of the units: Hedges' g."""
    improvement: float
    """The chance that a unit of the first beats one of the second, with ties counting half."""
    test: str


def interquartile_mean(values: Values, axis: int = -1) -> Any:
    return stats.trim_mean(values, 0.25, axis)


def bootstrap_interval(units: Values, statistic: Callable[..., Any]) -> Interval | None:
    if len(units) not in _BOOTSTRAP_UNITS:
        return None
    # Hesterberg's expanded percentiles make up for the narrowness of a small sample's bootstrap.
    reach = math.sqrt(len(units) / (len(units) - 1)) * stats.t.isf(ALPHA / 2, len(units) - 1)
    found = stats.bootstrap(
        (units,),
        statistic,
        n_resamples=_RESAMPLES,
        batch=200,
        confidence_level=1 - 2 * stats.norm.sf(reach),
        method="percentile",
        rng=0,
    )
    return float(found.confidence_interval.low), float(found.confidence_interval.high)


def interval_of_mean(sample: Sample) -> Interval | None:
    return bootstrap_interval(sample.units, np.mean) or mean_interval(sample.units)


def interval_of_share(sample: Sample) -> Interval | None:
    """Wilson's, on the missions. For a learned agent it is widened for the spread of its seeds."""
    low, high = share_interval(sample.mean, len(sample.rows[0]))
    if sample.seeds is None:
        return low, high
    if not (of_seeds := mean_interval(sample.units)):
        return None
    margin = of_seeds[1] - sample.mean
    below, above = math.hypot(margin, sample.mean - low), math.hypot(margin, high - sample.mean)
    return max(sample.mean - below, 0.0), min(sample.mean + above, 1.0)


def compare(first: Sample, second: Sample) -> Comparison:
    """Both need at least two units."""
    errors, test = _sources_of_error(first, second)
    variances = np.array([values.var(ddof=1) / len(values) for values in errors])
    difference, error = first.mean - second.mean, math.sqrt(variances.sum())
    p, margin = float(math.isclose(first.mean, second.mean)), 0.0
    if error > 1e-12:
        freedom = float(error**4 / (variances**2 / [len(values) - 1 for values in errors]).sum())
        # Welch's estimate alone is too bold when a few seeds happen to agree.
        seeds = [len(sample.seeds) - 1 for sample in (first, second) if sample.seeds]
        freedom = min(freedom, sum(seeds) or math.inf)
        p = 2 * float(stats.t.sf(abs(difference) / error, freedom))
        margin = float(stats.t.isf(ALPHA / 2, freedom)) * error
    if first.seeds is None and second.seeds is None and first.is_binary and second.is_binary:
        p, test = _exact_test(first, second)
    interval = difference - margin, difference + margin
    return Comparison(difference, interval, p, *_effects(first, second), test)


def holm(ps: Sequence[float]) -> list[float]:
    """Adjusted p-values, with which the chance of any false finding is at most ALPHA."""
    order, adjusted = np.argsort(ps), np.zeros(len(ps))
    adjusted[order] = np.maximum.accumulate(np.sort(ps) * np.arange(len(ps), 0, -1))
    return [min(float(p), 1.0) for p in adjusted]


def anova(groups: Sequence[Values]) -> tuple[float, float] | None:
    """F and p, one way."""
    if len(groups) < 2 or min(map(len, groups)) < 2 or not any(np.ptp(group) for group in groups):
        return None
    found = stats.f_oneway(*groups)
    return float(found.statistic), float(found.pvalue)


def _share_missions(first: Sample, second: Sample) -> bool:
    return first.missions is not None and first.missions == second.missions


def _sources_of_error(first: Sample, second: Sample) -> tuple[list[Values], str]:
    """Independent samples whose means' errors add up to that of the difference."""
    paired_seeds = first.seeds is not None and first.seeds == second.seeds
    learned = [sample for sample in (first, second) if sample.seeds is not None]
    errors = [first.units - second.units] if paired_seeds else [each.units for each in learned]
    # The luck of missions that all seeds share does not show in the spread of the seeds.
    shared = [s for s in (first, second) if s.missions is not None or s.seeds is None]
    by_mission = [np.mean(sample.rows, axis=0) for sample in shared]
    errors += [by_mission[0] - by_mission[1]] if _share_missions(first, second) else by_mission
    paired = paired_seeds or (not learned and _share_missions(first, second))
    test = f"{'paired' if paired else 'Welch'} t on {'seeds' if learned else 'missions'}"
    return [values for values in errors if len(values) > 1], test


def _exact_test(first: Sample, second: Sample) -> tuple[float, str]:
    if _share_missions(first, second):
        wins, losses = (int((sign * (first.units - second.units) > 0).sum()) for sign in (1, -1))
        p = stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1
        return float(p), "exact McNemar"
    counts = [np.bincount(sample.units.astype(int), minlength=2) for sample in (first, second)]
    return float(stats.fisher_exact(counts).pvalue), "Fisher's exact"


def _effects(first: Sample, second: Sample) -> tuple[float | None, float]:
    alike = (first.seeds is None) == (second.seeds is None)
    # Beside the seeds of a learned agent, an agent with no training is one unit: its mean.
    a, b = (s.units if alike or s.seeds else np.array([s.mean]) for s in (first, second))
    freedom = len(a) + len(b) - 2
    spread = math.sqrt((len(a) * a.var() + len(b) * b.var()) / freedom)
    size = (a.mean() - b.mean()) / spread * (1 - 3 / (4 * freedom - 1)) if spread > 1e-12 else None
    wins = stats.rankdata(np.r_[a, b])[: len(a)].sum() - len(a) * (len(a) + 1) / 2
    return size and float(size), float(wins / len(a) / len(b))
