"""Compares the agents of each condition, and says in plain words what was found."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from qventure.intervals import Interval
from qventure.studies.entries import Entry
from qventure.studies.statistics import (
    ALPHA,
    LEAST_SEEDS,
    Comparison,
    Sample,
    compare,
    holm,
    interval_of_mean,
    interval_of_share,
)

SHARES = ("completed", "coverage")
"""The measures that are tested in a world, and shown in percent."""

# With fewer, Student's t under Holm's correction often misses a gap of two standard deviations.
_AMPLE_SEEDS = 10
_LEADS = {
    "completed": "completes the most missions",
    "coverage": "covers the most ground",
    "score": "has the highest mean score",
}


@dataclass
class Finding:
    measure: str
    first: Entry
    """Its mean is not below the second's."""
    second: Entry
    obstacle: str | None
    """Why there can be no verdict."""
    comparison: Comparison | None = None
    adjusted_p: float | None = None

    @property
    def differs(self) -> bool:
        return self.adjusted_p is not None and self.adjusted_p < ALPHA


@dataclass
class Condition:
    name: str
    entries: list[Entry]
    findings: list[Finding] = field(default_factory=list)

    @property
    def measures(self) -> list[str]:
        return [name for name in _LEADS if any(entry.sample(name) for entry in self.entries)]

    @property
    def protocols(self) -> list[str]:
        return sorted(set().union(*(entry.protocols for entry in self.entries)))

    def ranked(self, measure: str) -> list[tuple[Entry, Sample]]:
        sampled = [(entry, sample) for entry in self.entries if (sample := entry.sample(measure))]
        return sorted(sampled, key=lambda pair: -pair[1].mean)

    def verdict(self) -> Iterator[str]:
        for measure in self.measures:
            yield " ".join(self._sentences(measure))
        for entry in self.entries:
            if entry.failures:
                total = len(entry.failures) + len(entry.outcomes)
                yield f"{entry.agent} lacks {len(entry.failures)} of its {total} trials."

    def _sentences(self, measure: str) -> Iterator[str]:
        (best, sample), *others = self.ranked(measure)
        shown = f"{sample.mean:.1%}" if measure in SHARES else f"{sample.mean:,.1f}"
        if not others:
            yield f"{best.agent} is the only agent, with {shown} ({measure})."
            return
        groups = defaultdict(list)
        for finding in self.findings:
            if finding.measure == measure and finding.first is best:
                groups[finding.obstacle or finding.differs].append(finding.second.agent)
        if set(groups) <= {True, False}:
            yield f"{best.agent} {_LEADS[measure]}, {shown}."
        else:
            yield f"As measured, {best.agent} {_LEADS[measure]}, {shown}."
        if beaten := groups.pop(True, None):
            yield f"It beats {_listed(beaten)}."
        if tied := groups.pop(False, None):
            yield f"The data cannot tell it from {_listed(tied, 'or')}."
            sides = [sample, *(theirs for entry, theirs in others if entry.agent in tied)]
            fewest = min((len(side.seeds) for side in sides if side.seeds), default=_AMPLE_SEEDS)
            if fewest < _AMPLE_SEEDS:
                yield f"With only {fewest} training seeds, even a large gap can go unproven."
        for obstacle, names in groups.items():
            yield f"There is no verdict against {_listed(names)}: {obstacle}."


def interval_of(measure: str, sample: Sample) -> Interval | None:
    return interval_of_share(sample) if measure == "completed" else interval_of_mean(sample)


def scaled(measure: str, *values: float | None, least: float = 0) -> list[float | None]:
    """Shares become percentages, and their intervals stop at what is possible."""
    if measure in SHARES:
        return [value and 100 * min(max(float(value), least), 1.0) for value in values]
    return [value and float(value) for value in values]


def judge(entries: Sequence[Entry]) -> list[Condition]:
    """Holm's correction runs over every test of the report."""
    conditions: dict[str, Condition] = {}
    for entry in entries:
        conditions.setdefault(entry.condition, Condition(entry.condition, [])).entries.append(entry)
    tested = []
    for condition in conditions.values():
        for measure in condition.measures:
            for (first, a), (second, b) in combinations(condition.ranked(measure), 2):
                finding = Finding(measure, first, second, _obstacle((first, a), (second, b)))
                condition.findings.append(finding)
                if not finding.obstacle:
                    finding.comparison = compare(a, b)
                    tested.append((finding, finding.comparison.p))
    for (finding, _), adjusted in zip(tested, holm([p for _, p in tested]), strict=True):
        finding.adjusted_p = adjusted
    return list(conditions.values())


def _obstacle(*sides: tuple[Entry, Sample]) -> str | None:
    if len(set().union(*(entry.protocols for entry, _ in sides))) > 1:
        return "the protocols differ"
    if any(entry.failures for entry, _ in sides):
        return "trials are missing, and those that remain may flatter"
    if any(sample.seeds and len(sample.seeds) < LEAST_SEEDS for _, sample in sides):
        return f"a learned agent needs at least {LEAST_SEEDS} training seeds"
    if any(len(sample.units) < 2 for _, sample in sides):
        return "one mission is too few"
    return None


def _listed(names: Sequence[str], last: str = "and") -> str:
    separator = "; " if any("," in name for name in names) else ", "
    return names[0] if len(names) == 1 else f"{separator.join(names[:-1])} {last} {names[-1]}"
