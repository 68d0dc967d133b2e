"""Shows how a long call is going, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

BAR_INTERVAL_SECONDS = 0.25
LINE_INTERVAL_SECONDS = 10.0

Report = Callable[[int, float | None], None]
"""Takes the amount done, and the score so far if there is one."""


@contextmanager
def show_progress(
    label: str, total: int | None, unit: str, enabled: bool, done_before: int = 0
) -> Iterator[Report]:
    """A bar in a terminal or notebook, and a plain line now and then elsewhere."""
    console = Console(stderr=True)
    live = console.is_terminal or console.is_jupyter
    interval = BAR_INTERVAL_SECONDS if live else LINE_INTERVAL_SECONDS
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=None),
        TextColumn("{task.fields[status]}"),
        console=console,
        auto_refresh=False,  # a refreshing thread would compete with training for the GIL
        redirect_stdout=False,
        disable=not (enabled and live),
    )
    task = bar.add_task(label, total=total, status="")
    started = shown = time.perf_counter()
    logged = None

    def report(done: int, score: float | None) -> None:
        nonlocal shown, logged
        now = time.perf_counter()
        if not enabled or (now - shown < interval and (total is None or done < total)):
            return
        shown = now
        status = _status(done, total, unit, score, (done - done_before) / (now - started))
        if live:
            bar.update(task, completed=done, status=status, refresh=True)
        elif done != logged:  # a study can go for hours without a trial ending
            logged = done
            console.out(f"{label}: {status}", highlight=False)

    if bar.disable:
        yield report
    else:
        with bar:
            yield report


def _status(done: int, total: int | None, unit: str, score: float | None, rate: float) -> str:
    parts = [f"{done:,}/{total:,}" if total else f"{done:,}"]
    if score is not None:
        parts.append(f"score {score:.{2 if abs(score) < 1 else 1}f}")
    if rate:
        pace, period = (rate, "s") if rate >= 0.1 else (rate * 3600, "hour")
        parts.append(f"{pace:,.{0 if pace >= 10 else 1}f} {unit}/{period}")
    if total and rate:
        parts.append(f"{timedelta(seconds=round(max(0, total - done) / rate))} left")
    return "  ".join(parts)
