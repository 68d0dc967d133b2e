"""The report's figures, each small enough to be read on a phone."""

import io
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from qventure.intervals import mean_interval
from qventure.studies.entries import Entry
from qventure.studies.findings import SHARES, Condition, interval_of, scaled
from qventure.studies.learning import RECENT, Curve, running_mean

_AXES = {"steps": "Agent steps", "episodes": "Training episodes", "seconds": "Seconds of training"}
_LABELS = {"completed": "Missions completed (%)", "coverage": "Coverage (%)", "score": "Score"}
_POINTS = 120
_SMOOTHING = 0.03  # of a run's episodes
_PALETTE = [colormaps["tab20"](index) for index in (*range(0, 20, 2), *range(1, 20, 2))]


class Drawing(NamedTuple):
    name: str
    caption: str
    svg: bytes


def figures_of(condition: Condition) -> Iterator[Drawing]:
    entries = [entry for entry in condition.entries if entry.outcomes]
    colours = {entry.agent: _PALETTE[index % len(_PALETTE)] for index, entry in enumerate(entries)}
    for measure in condition.measures:
        yield _means(condition, measure, colours)
        if measure != "completed":
            yield _distribution(condition, measure, colours)
    curves = {e.agent: list(map(_smoothed, e.curves.values())) for e in entries if e.curves}
    for axis in _AXES if curves else ():
        yield _learning(curves, axis, colours)
    if calibrated := [
        entry for entry in entries if any(each.calibration for each in entry.outcomes)
    ]:
        yield _calibration(calibrated, colours)


def _new_axes(height: float, **labels: str) -> Axes:
    axes = Figure(figsize=(4.8, height), layout="constrained").add_subplot(**labels)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes


def _wrapped(name: str, width: int) -> str:
    return textwrap.fill(name, width, max_lines=2, placeholder="…")


def _finished(axes: Axes, name: str, caption: str, legend: dict[str, Any] | None = None) -> Drawing:
    figure = axes.get_figure(root=True)
    assert figure
    if legend:
        labels = [_wrapped(agent, 28) for agent in legend]
        handles = [Line2D([], [], color=colour, linewidth=3) for colour in legend.values()]
        key = figure.legend(
            handles, labels, loc="outside lower center", ncols=2, frameon=False, fontsize=9
        )
        figure.set_figheight(figure.get_figheight() + 0.25 * ((len(legend) + 1) // 2))
        for text in key.get_texts():
            text.set_parse_math(False)
    picture = io.BytesIO()
    with rc_context({"svg.hashsalt": name}):
        figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    return Drawing(name, caption, picture.getvalue())


def _means(condition: Condition, measure: str, colours: dict[str, Any]) -> Drawing:
    ranked, scale = condition.ranked(measure)[::-1], 100 if measure in SHARES else 1
    axes = _new_axes(0.9 + 0.38 * len(ranked), xlabel=_LABELS[measure])
    for place, (entry, sample) in enumerate(ranked):
        colour = colours[entry.agent]
        if interval := interval_of(measure, sample):
            axes.plot(np.array(scaled(measure, *interval)), [place] * 2, color=colour, linewidth=2)
        if sample.seeds:
            axes.plot(sample.units * scale, [place] * len(sample.seeds), "|", color="#333333")
        axes.plot(sample.mean * scale, place, "o", color=colour)
    names = [_wrapped(entry.agent, 22) for entry, _ in ranked]
    axes.set_yticks(range(len(ranked)), names, parse_math=False, fontsize=9)
    axes.set_ylim(-0.6, len(ranked) - 0.4)
    caption = "Means with their 95% intervals."
    caption += " A tick is one training seed." * any(sample.seeds for _, sample in ranked)
    return _finished(axes, f"mean-{measure}", caption)


def _distribution(condition: Condition, measure: str, colours: dict[str, Any]) -> Drawing:
    axes = _new_axes(3, xlabel=_LABELS[measure], ylabel="Share that reach it (%)")
    levels, shown = np.linspace(0, 1, 2 * _POINTS + 1), {}
    for entry, sample in condition.ranked(measure):
        values = np.quantile(np.concatenate(sample.rows), levels, method="inverted_cdf")
        shown[entry.agent] = colours[entry.agent]
        axes.step(
            values * (100 if measure in SHARES else 1), 100 * (1 - levels), color=shown[entry.agent]
        )
    return _finished(
        axes, f"spread-{measure}", "How the outcomes of single episodes are spread.", shown
    )


def _smoothed(curve: Curve) -> Curve:
    window = max(round(_SMOOTHING * len(curve["score"])), RECENT)
    return curve | {"score": running_mean(curve["score"], window)}


def _learning(curves: dict[str, list[Curve]], axis: str, colours: dict[str, Any]) -> Drawing:
    axes = _new_axes(3, xlabel=_AXES[axis], ylabel="Training score")
    if axis == "steps":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    seen = []
    for agent, runs in curves.items():
        # Only as far as every seed has gone, or the mean would be of the survivors.
        grid = np.linspace(
            min(run[axis][0] for run in runs), min(run[axis][-1] for run in runs), _POINTS
        )
        scores = np.array([np.interp(grid, run[axis], run["score"]) for run in runs])
        axes.plot(grid, scores.mean(0), color=colours[agent])
        seen += [scores.min(), scores.max()]
        if len(runs) > 1:
            low, high = np.transpose([mean_interval(column) or () for column in scores.T])
            axes.fill_between(grid, low, high, color=colours[agent], alpha=0.18, linewidth=0)
    margin = 0.1 * (max(seen) - min(seen)) or 1
    axes.set_ylim(min(seen) - margin, max(seen) + margin)
    caption = "The mean over seeds while they still explore, with its 95% band."
    return _finished(
        axes, f"learning-by-{axis}", caption, {agent: colours[agent] for agent in curves}
    )


def _calibration(entries: Sequence[Entry], colours: dict[str, Any]) -> Drawing:
    axes = _new_axes(3.2, xlabel="Predicted Q", ylabel="Return obtained")
    for entry in entries:
        pairs = np.array([pair for each in entry.outcomes for pair in each.calibration or ()])
        pairs = pairs[:: len(pairs) // (3 * _POINTS) + 1]
        axes.plot(*pairs.T, ".", color=colours[entry.agent], markersize=3, alpha=0.5)
    axes.axline((pairs[0, 0],) * 2, slope=1, color="#333333", linewidth=0.8)
    caption = "Points below the line are overestimates. Returns are discounted as in training."
    return _finished(
        axes, "calibration", caption, {each.agent: colours[each.agent] for each in entries}
    )
