"""What came of many missions: the thesis' table, with intervals."""

import csv
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qventure.intervals import Interval, mean_interval, share_interval
from qventure.world.failures import REASONS, SiteFacts, reasons_for
from qventure.world.missions import Missions, coverages
from qventure.world.scenario import Scenario
from qventure.world.state import Ending, Records

MEASURES = ("time", "distance", "energy", "battery_left", "coverage", "payoff")
_HEADINGS = ("Time (s)", "Distance", "Energy", "Battery left", "Coverage (%)", "Payoff")
_ROW = np.dtype(
    [("seed", np.int64), ("ending", "U9")]
    + [(name, np.float64) for name in MEASURES]
    + [(name, np.int64) for name in ("charges", "revisits", "decisions")]
    + [("reason", f"U{max(map(len, REASONS))}")]
)


def results_of(missions: Missions) -> Records:
    robots, rows = missions.robots, np.zeros(len(missions.seeds), _ROW)
    for name in set(_ROW.names or ()) & set(robots.dtype.names or ()) - {"ending"}:
        rows[name] = robots[name]
    rows["seed"], rows["battery_left"] = missions.seeds, robots["battery"]
    rows["ending"] = np.array([ending.name.lower() for ending in Ending])[robots["ending"]]
    for name in ("distance", "energy", "battery_left"):
        rows[name] *= missions.site.tile_size
    rows["time"] = rows["distance"] / missions.scenario.speed
    rows["coverage"], rows["reason"] = coverages(robots), reasons_for(missions)
    return rows


def read_missions(path: Path) -> Records:
    """From the file that `Exploration.write_csv` writes."""
    columns = range(1, 1 + len(_ROW.names or ()))
    return np.loadtxt(path, _ROW, delimiter=",", skiprows=1, usecols=columns, ndmin=1)


@dataclass(frozen=True)
class Exploration:
    scenario: Scenario
    agent: str
    missions: Records
    """A structured array with a row for each mission, which pandas.DataFrame takes."""
    folder: Path | None = None
    """Where the table and the pictures are."""
    trained: bool = False
    """Whether the agent came from a run, and so stands for only one training seed."""
    site: SiteFacts | None = None
    """On a map, how it was laid out."""
    smallest_battery: float | None = None
    """If asked for, the least that finished 95% of the missions. Infinite if none did."""

    @property
    def completed(self) -> float:
        """The share of missions that reached the goal."""
        return self.share("completed")

    @property
    def completed_ci95(self) -> Interval:
        return share_interval(self.completed, len(self.missions))

    def share(self, ending: str) -> float:
        """Of missions that ended as completed, stranded or stuck."""
        return float(np.mean(self.missions["ending"] == ending))

    @property
    def failures(self) -> dict[str, float]:
        """The share of all missions that failed for each reason."""
        return {reason: float(np.mean(self.missions["reason"] == reason)) for reason in REASONS}

    def as_dict(self) -> dict[str, Any]:
        finished = self.missions["ending"] == "completed"
        return {
            "world": str(self.scenario),
            "agent": self.agent,
            "trained": self.trained,
            "completed": self.completed,
            "completed_ci95": self.completed_ci95,
            "stranded": self.share("stranded"),
            "stuck": self.share("stuck"),
            "failures": self.failures,
            **_summary(self.missions),
            "finished": _summary(self.missions[finished]),
            "failed": _summary(self.missions[~finished]),
            "site": self.site and self.site._asdict(),
            "smallest_battery": self.smallest_battery
            if self.smallest_battery != math.inf
            else None,
            "out": self.folder and str(self.folder),
        }

    def write_csv(self, path: Path) -> None:
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(["mission", *(_ROW.names or ())])
            writer.writerows((number, *row.item()) for number, row in enumerate(self.missions))

    def __str__(self) -> str:
        summary = self.as_dict()
        table = [["", "Missions", *_HEADINGS]]
        for label, group in zip(
            ("All", "Finished", "Failed"),
            (summary, summary["finished"], summary["failed"]),
            strict=True,
        ):
            table.append(
                [label, f"{group['missions']:,}", *(_cell(group, name) for name in MEASURES)]
            )
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)])
            for row in table
        ]
        low, high = self.completed_ci95
        return "\n".join(
            [
                f"{self.agent} on {self.scenario}",
                *([self.site.describe(self.scenario)] if self.site else []),
                f"Completed {self.completed:.1%} (95% interval {low:.1%} to {high:.1%}), "
                f"stranded {summary['stranded']:.1%}, stuck {summary['stuck']:.1%}",
                *self._answers(),
                "",
                *lines,
                "Each mean is given ± its 95% interval.",
            ]
        )

    def _answers(self) -> Iterator[str]:
        reasons = [f"{REASONS[name]} {share:.1%}" for name, share in self.failures.items() if share]
        if reasons:
            yield f"Why missions failed: {', '.join(reasons)}"
        if self.smallest_battery == math.inf:
            yield "No battery finishes 95% of these missions."
        elif self.smallest_battery:
            yield f"Smallest battery for 95% of these missions: {self.smallest_battery:g}"


def _summary(rows: Records) -> dict[str, Any]:
    """Means and their intervals. An unlimited battery has none, as JSON cannot hold infinity."""
    summary: dict[str, Any] = {"missions": len(rows)}
    for name in MEASURES:
        values: NDArray[np.float64] = rows[name][np.isfinite(rows[name])]
        summary[name] = float(values.mean()) if len(values) else None
        summary[f"{name}_ci95"] = mean_interval(values)
    return summary


def _cell(summary: dict[str, Any], name: str) -> str:
    mean, interval, scale = summary[name], summary[f"{name}_ci95"], 100 if name == "coverage" else 1
    if mean is None:
        return "-"
    return f"{mean * scale:.1f}" + (f" ± {(interval[1] - mean) * scale:.1f}" if interval else "")
