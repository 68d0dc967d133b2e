"""Draws a run's learning curve."""

import textwrap

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from qventure.runs.atomic import replacing
from qventure.runs.folder import RunFolder
from qventure.runs.metrics import read_metrics


def draw_curve(run: RunFolder, protocol: str) -> None:
    figure = Figure(figsize=(7, 4), dpi=130, layout="constrained")
    axes = figure.subplots()
    for kind, column, label, style in (
        ("episode", "score", "Training episode", {"marker": ".", "ls": "", "color": "#9ecae1"}),
        ("progress", "mean_score", "Recent mean", {"color": "#08519c"}),
        ("evaluation", "evaluation_mean", "Evaluation", {"marker": "D", "ls": "", "color": "C1"}),
    ):
        if rows := [row for row in read_metrics(run, kind) if row[column] is not None]:
            steps, scores = zip(*((row["steps"], row[column]) for row in rows), strict=True)
            axes.plot(steps, scores, label=label)[0].set(**style)
    axes.set_title(textwrap.fill(protocol, 80), fontsize=9, parse_math=False)
    axes.set(xlabel="Agent steps", ylabel="Score")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    if axes.lines:
        figure.legend(loc="outside lower center", ncols=3, frameon=False)
    with replacing(run.path / "curve.png") as scratch:
        figure.savefig(scratch)
