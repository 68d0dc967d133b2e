"""Writes one page that needs no network, with its tables and figures as files beside it."""

import base64
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from PIL import Image

from qventure.api.progress import show_progress
from qventure.errors import QventureError
from qventure.runs.atomic import replacing
from qventure.runs.formats import read_json, reading
from qventure.studies.entries import STUDY, Entry, read_entries
from qventure.studies.figures import figures_of
from qventure.studies.findings import Condition, judge
from qventure.studies.statistics import LEAST_SEEDS
from qventure.studies.tables import Row, tables_of, write_csv

_MARK = '<meta name="generator" content="qventure report">'
_OWN_FILES = re.compile(
    r"\d+-(mean-|spread-|learning-by-|calibration)\w*\.svg"
    r"|(results|comparisons|learning|seeds|missions|anova)\.csv"
)
_MOST_ROUTES, _ROUTE_PIXELS = 3, 700  # for each condition


@dataclass(frozen=True)
class Report:
    page: Path
    verdicts: dict[str, list[str]]
    """For each condition."""
    tables: dict[str, list[Row]]
    """The rows of each CSV file."""
    failures: list[str]

    def as_dict(self) -> dict[str, Any]:
        found = {"report": str(self.page), "verdicts": self.verdicts, "failures": self.failures}
        return found | self.tables

    def __str__(self) -> str:
        parts = ["\n  ".join([name, *lines]) for name, lines in self.verdicts.items()]
        return "\n".join([*parts, *self.failures, f"The report is {self.page}"])


def report(
    *folders: str | PathLike[str], out: str | PathLike[str] | None = None, progress: bool = True
) -> Report:
    """Compare the agents of some studies, runs or explorations.

    `out` is the page, by default report.html: in the folder if there is one, or else here.
    """
    paths = [Path(folder).expanduser() for folder in folders]
    if not paths:
        raise QventureError("Give at least one folder of a study, a run or an exploration.")
    entries = read_entries(paths)
    usual = paths[0] / "report.html" if len(paths) == 1 else Path("report.html")
    page = _checked_page(Path(out).expanduser() if out else usual)
    _add_calibrations(entries, progress)
    conditions, files = judge(entries), page.with_name(f"{page.stem}-files")
    sections: list[dict[str, Any]] = []
    tables: dict[str, list[Row]] = defaultdict(list)
    with show_progress("Reporting", len(conditions), "conditions", progress) as show:
        for condition in conditions:
            own = {"tables": tables_of(condition), "figures": list(figures_of(condition))}
            sections.append({"condition": condition, "routes": list(_routes(condition)), **own})
            show(len(sections), None)

    files.mkdir(parents=True, exist_ok=True)
    for stale in [file for file in files.iterdir() if _OWN_FILES.fullmatch(file.name)]:
        stale.unlink()
    for number, section in enumerate(sections, start=1):
        for figure in section["figures"]:
            (files / f"{number}-{figure.name}.svg").write_bytes(figure.svg)
        for table in section["tables"]:
            tables[table.name] += [
                {"condition": section["condition"].name} | row for row in table.rows
            ]
    for name, rows in tables.items():
        write_csv(files / f"{name}.csv", rows)
    failures = [f"{e.agent} on {e.condition}. {text}" for e in entries for text in e.failures]
    with replacing(page) as scratch:
        scratch.write_text(_render(_title(paths), sections, failures), "utf-8")
    verdicts = {condition.name: list(condition.verdict()) for condition in conditions}
    return Report(page, verdicts, dict(tables), failures)


def _checked_page(page: Path) -> Path:
    if page.suffix.lower() not in (".html", ".htm"):
        raise QventureError(f"out cannot be {page}. It should end in .html.")
    if page.exists():
        with page.open("rb") as file:
            if _MARK.encode() not in file.read(1000):
                raise QventureError(f"{page} exists and is not a report. Choose another --out.")
    return page


def _title(paths: Sequence[Path]) -> str:
    studies = [
        str(read_json(path / STUDY).get("name")) for path in paths if (path / STUDY).exists()
    ]
    return ", ".join(studies) if len(studies) == len(paths) else "Comparison of agents"


def _add_calibrations(entries: Sequence[Entry], progress: bool) -> None:
    """A study's trials have theirs. A plain run plays some episodes now, if it can."""
    lacking = [
        (entry, index, outcome.run)
        for entry in entries
        for index, outcome in enumerate(entry.outcomes)
        if outcome.run and outcome.calibration is None
    ]
    if not lacking:
        return
    # Imported here, so that other reports do not wait for PyTorch.
    from qventure.api.agent import load
    from qventure.studies.calibration import predictions_and_returns

    with show_progress("Checking Q-values", len(lacking), "runs", progress) as show:
        for done, (entry, index, run) in enumerate(lacking, start=1):
            with suppress(QventureError):  # its environment is not at hand
                pairs = predictions_and_returns(load(run.path))
                entry.outcomes[index] = entry.outcomes[index]._replace(calibration=pairs)
            show(done, None)


def _routes(condition: Condition) -> Iterator[tuple[str, bytes]]:
    """The first mission of the best agent, a middling one and the worst."""
    ranked = [entry for entry, _ in condition.ranked("completed")]
    places = {round(n * (len(ranked) - 1) / (_MOST_ROUTES - 1)) for n in range(_MOST_ROUTES)}
    for entry in (ranked[place] for place in sorted(places) if ranked):
        if (file := entry.outcomes[0].picture) and file.is_file():
            with reading(file), Image.open(file, formats=["PNG"]) as picture:
                picture.thumbnail((_ROUTE_PIXELS,) * 2, Image.Resampling.LANCZOS)
                picture.convert("RGB").save(small := io.BytesIO(), "WEBP", quality=85)
            yield entry.agent, small.getvalue()


def _render(title: str, sections: list[dict[str, Any]], failures: list[str]) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    page = templates.get_template("report.html.jinja")
    return page.render(title=title, sections=sections, failures=failures, least_seeds=LEAST_SEEDS)
