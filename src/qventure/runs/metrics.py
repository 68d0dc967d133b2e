"""A run's measurements, as JSON Lines and as TensorBoard events."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from tensorboardX import SummaryWriter

from qventure.runs.folder import RunFolder
from qventure.runs.formats import reading

Row = dict[str, Any]

# Stable-Baselines3's tags where it has one, so that existing dashboards work.
TENSORBOARD_TAGS = {
    "mean_score": "rollout/ep_rew_mean",
    "mean_length": "rollout/ep_len_mean",
    "epsilon": "rollout/exploration_rate",
    "steps_per_second": "time/fps",
    "loss": "train/loss",
    "learning_rate": "train/learning_rate",
    "updates": "train/n_updates",
    "mean_q": "train/mean_q",
    "evaluation_mean": "eval/mean_reward",
}


class MetricsWriter:
    def __init__(
        self, run: RunFolder, steps: int, callback: Callable[[Row], object] | None
    ) -> None:
        """Go on after `steps`. Later rows are of work that a kill has lost, and are dropped."""
        self._callback = callback
        self._rows = run.metrics_file.open("a", encoding="utf-8", buffering=1)
        self._rows.truncate(sum(size for row, size in _rows(run) if row["steps"] <= steps))
        self._events = SummaryWriter(
            # Absolute, because tensorboardX reads what comes before a colon as a storage service.
            str((run.path / "tensorboard").absolute()),
            purge_step=steps + 1 if steps else None,
            flush_secs=10,
            filename_suffix=f".{steps:012}",  # the rest of the name changes only once a second
        )

    def write(self, kind: str, steps: int, **values: float | None) -> None:
        row = {"kind": kind, "steps": steps, **values}
        self._rows.write(json.dumps(row) + "\n")
        for name, value in values.items():
            if name in TENSORBOARD_TAGS and value is not None:
                self._events.add_scalar(TENSORBOARD_TAGS[name], value, steps)
        if self._callback:
            self._callback(row)

    def sync(self) -> None:
        os.fsync(self._rows.fileno())
        self._events.flush()

    def close(self) -> None:
        # Each row was flushed, so a failure here only repeats that of a full disk.
        with suppress(OSError):
            self._rows.close()
        with suppress(OSError):
            self._events.close()


def read_metrics(run: RunFolder, kind: str) -> list[Row]:
    return [row for row, _ in _rows(run) if row["kind"] == kind]


def _rows(run: RunFolder) -> Iterator[tuple[Row, int]]:
    """Each row and its size in bytes, but for a last one that a kill has torn."""
    with reading(run.metrics_file), run.metrics_file.open("rb") as lines:
        for line in lines:
            if line.endswith(b"\n"):
                row = json.loads(line)
                yield row | {"steps": int(row["steps"]), "kind": str(row["kind"])}, len(line)
