"""A run's measurements, as JSON Lines and as TensorBoard events."""

import json
from typing import Any

from tensorboardX import SummaryWriter

from qventure.runs.folder import RunFolder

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
    def __init__(self, run: RunFolder) -> None:
        self._rows = run.metrics_file.open("a", encoding="utf-8", buffering=1)
        # Absolute, because tensorboardX reads what comes before a colon as a storage service.
        self._events = SummaryWriter(str((run.path / "tensorboard").absolute()), flush_secs=10)

    def write(self, kind: str, steps: int, **values: float | None) -> None:
        self._rows.write(json.dumps({"kind": kind, "steps": steps, **values}) + "\n")
        for name, value in values.items():
            if name in TENSORBOARD_TAGS and value is not None:
                self._events.add_scalar(TENSORBOARD_TAGS[name], value, steps)

    def close(self) -> None:
        self._rows.close()
        self._events.close()


def read_metrics(run: RunFolder, kind: str) -> list[dict[str, Any]]:
    with run.metrics_file.open(encoding="utf-8") as lines:
        return [row for row in map(json.loads, lines) if row["kind"] == kind]
