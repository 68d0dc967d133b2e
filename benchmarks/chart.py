"""Draws score against time from the JSON lines of `pong.py`."""

import argparse
import json
from pathlib import Path

from matplotlib.figure import Figure

SIDES = {
    "qventure": ("qventure", "#08519c"),
    "tianshou": ("Tianshou, our recipe", "#1b9e77"),
    "tuned": ("Stable-Baselines3 DQN, tuned", "#d95f02"),
    "ppo": ("Stable-Baselines3 PPO", "#7570b3"),
    "zoo": ("Stable-Baselines3 DQN, zoo", "#666666"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--out", type=Path, default=Path("docs/pong.png"))
    args = parser.parse_args()
    runs = [json.loads(line) for line in args.results.read_text().splitlines()]
    figure = Figure(figsize=(7, 3.6), dpi=130, layout="constrained")
    axes = figure.subplots()
    for side, (label, colour) in SIDES.items():
        for index, run in enumerate(run for run in runs if run["side"] == side):
            axes.plot(*zip(*run["curve"], strict=True), color=colour, lw=1, alpha=0.7)
            axes.plot(
                run["seconds"], run["mean"], "D", color=colour, label=None if index else label
            )
    axes.set(xlabel="Seconds on two CPU cores", ylabel="Pong score", ylim=(-22, 22))
    axes.set_title("Lines: the last 16 training games. Diamonds: 30 evaluation games", fontsize=9)
    axes.set_xlim(left=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=8)
    figure.savefig(args.out)


if __name__ == "__main__":
    main()
