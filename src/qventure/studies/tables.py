"""The report's tables, for the page and as CSV."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from qventure.intervals import mean_interval
from qventure.studies.entries import Entry, Outcome
from qventure.studies.findings import Condition, interval_of, scaled
from qventure.studies.learning import NEAR_THE_BEST, RECENT, measures_of
from qventure.studies.statistics import anova, bootstrap_interval, interquartile_mean

_THESIS_MEASURES = ("time", "distance", "battery_left", "coverage")
_FORMULA_SIGNS = ("=", "+", "-", "@")

Row = dict[str, Any]


class Table(NamedTuple):
    name: str
    title: str
    note: str
    rows: list[Row]

    @property
    def columns(self) -> dict[str, bool]:
        """Those that hold anything, and whether that is numbers."""
        return {
            name: not isinstance(value, str)
            for name, value in self.rows[0].items()
            if any(row[name] not in (None, "") for row in self.rows)
        }

    def headings(self) -> Iterator[tuple[str, bool]]:
        for name, numeric in self.columns.items():
            yield name if len(name) == 1 else name.replace("_", " ").capitalize(), numeric

    def shown(self) -> Iterator[list[tuple[str, bool]]]:
        columns = self.columns.items()
        for row in self.rows:
            yield [(_shown(name, row[name]), numeric) for name, numeric in columns]


def tables_of(condition: Condition) -> list[Table]:
    tables = [
        Table(
            "results",
            "Results",
            "Low and high bound the 95% interval."
            + " Completion and coverage are in percent." * ("completed" in condition.measures),
            list(_results(condition)),
        ),
        Table(
            "comparisons",
            "Comparisons",
            "The verdict rests on Holm's p, which is corrected for every test in this report.",
            list(_comparisons(condition)),
        ),
        Table(
            "learning",
            "Learning",
            "Of the training episodes, with 95% intervals over seeds. A quicker learner has a "
            f"higher mean over all steps. The mean of {RECENT} is near its best once it has risen "
            f"{NEAR_THE_BEST:.0%} of the way there, and a fall is of that mean too. The "
            "overestimate is the final agent's predicted Q less the return that it obtains.",
            list(_learning(condition)),
        ),
        Table(
            "seeds",
            "Each training seed",
            "Its evaluation, and then the measures of its learning.",
            _padded(list(_seeds(condition))),
        ),
        Table(
            "missions",
            "All, finished and failed missions",
            "Means, as the thesis tabulates them. A learned agent's seeds are pooled.",
            list(_missions(condition)),
        ),
        Table(
            "anova",
            "Analysis of variance",
            "The thesis' test, on missions, with a learned agent's first seed. It is no verdict.",
            list(_anova(condition)),
        ),
    ]
    return [table for table in tables if table.rows]


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    rows = _padded(rows)
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow(rows[0])
        writer.writerows(map(_as_text, row.values()) for row in rows)


def _padded(rows: Sequence[Row]) -> list[Row]:
    """Every row gets every column, in the same order."""
    blank = dict.fromkeys(name for row in rows for name in row)
    return [blank | row for row in rows]


def _as_text(value: Any) -> Any:
    """A spreadsheet would run a name such as =1+1."""
    runs = isinstance(value, str) and value.lstrip().startswith(_FORMULA_SIGNS)
    return f"'{value}" if runs else value


def _shown(name: str, value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or "-"
    if name in ("p", "holm_p"):
        return "< 0.001" if value < 0.001 else f"{value:.3f}"
    if isinstance(value, int):
        return str(value) if name == "seed" else f"{value:,}"
    return f"{value:,.2f}" if abs(value) < 10 else f"{value:,.1f}"


def _results(condition: Condition) -> Iterator[Row]:
    for measure in condition.measures:
        for entry, sample in condition.ranked(measure):
            units, interval = sample.units, interval_of(measure, sample)
            middle = (None, None, None)
            if measure != "completed" or sample.seeds:
                middle_interval = bootstrap_interval(units, interquartile_mean) or (None, None)
                middle = (interquartile_mean(units), *middle_interval)
            names = ("mean", "low", "high", "interquartile_mean", "its_low", "its_high")
            values = scaled(measure, sample.mean, *(interval or (None, None)), *middle)
            agents = [each.run.load_agent("chosen") for each in entry.outcomes if each.run]
            yield {
                "agent": entry.agent,
                "measure": measure,
                **dict(zip(names, values, strict=True)),
                "seeds": sample.seeds and len(sample.seeds),
                "missing": len(entry.failures),
                "episodes_each": len(sample.rows[0]),
                "steps": round(fmean(agent.steps for agent in agents)) if agents else None,
                "seconds": fmean(agent.seconds for agent in agents) if agents else None,
            }


def _comparisons(condition: Condition) -> Iterator[Row]:
    for finding in condition.findings:
        found = finding.comparison
        figures = (found.difference, *found.interval) if found else (None, None, None)
        gap = scaled(finding.measure, *figures, least=-1)
        verdict = "better" if finding.differs else "not shown to differ"
        yield {
            "agent": finding.first.agent,
            "against": finding.second.agent,
            "measure": finding.measure,
            "verdict": f"none: {finding.obstacle}" if finding.obstacle else verdict,
            **dict(zip(("difference", "low", "high"), gap, strict=True)),
            "p": found and found.p,
            "holm_p": finding.adjusted_p,
            "effect_size": found and found.effect_size,
            "chance_of_improvement": found and found.improvement,
            "test": found.test if found else "",
        }


def _learning(condition: Condition) -> Iterator[Row]:
    seeds: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for entry in condition.entries:
        for outcome in entry.outcomes:
            for measure, value in _learning_of(entry, outcome).items():
                seeds[measure][entry.agent].append(value)
    for measure, agents in seeds.items():
        for agent, values in agents.items():
            low, high = mean_interval(values) or (None, None)
            figures = {"mean": fmean(values), "low": low, "high": high, "seeds": len(values)}
            yield {"agent": agent, "measure": measure, **figures}


def _seeds(condition: Condition) -> Iterator[Row]:
    for entry in condition.entries:
        for outcome in (each for each in entry.outcomes if each.run):
            row: Row = {"agent": entry.agent, "seed": outcome.seed}
            for measure in (name for name in condition.measures if name in outcome.measures):
                row[measure] = scaled(measure, outcome.measures[measure].mean())[0]
            learning = _learning_of(entry, outcome).items()
            yield row | {name.replace(" ", "_"): value for name, value in learning}


def _learning_of(entry: Entry, outcome: Outcome) -> dict[str, float]:
    curve = entry.curves.get(outcome.seed)
    measures = measures_of(curve) if curve else {}
    if outcome.calibration:
        measures["overestimate"] = fmean(q - obtained for q, obtained in outcome.calibration)
    return measures


def _missions(condition: Condition) -> Iterator[Row]:
    for entry, completed in condition.ranked("completed"):
        finished = np.concatenate(completed.rows) > 0
        for label, chosen in (
            ("all", finished | True),
            ("finished", finished),
            ("failed", ~finished),
        ):
            row: Row = {"agent": entry.agent, "missions": label, "count": int(chosen.sum())}
            for measure in _THESIS_MEASURES:
                values = np.concatenate([each.measures[measure] for each in entry.outcomes])[chosen]
                known = len(values) and np.isfinite(values).all()
                row[measure] = scaled(measure, values.mean())[0] if known else None
            yield row


def _anova(condition: Condition) -> Iterator[Row]:
    for measure in _THESIS_MEASURES:
        groups = [sample.rows[0] for _, sample in condition.ranked(measure)]
        if all(np.isfinite(group).all() for group in groups) and (found := anova(groups)):
            yield {"measure": measure, "agents": len(groups), "F": found[0], "p": found[1]}
