"""Turns the training loop's ticks into a run's metrics, stored agents and checkpoints."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable
from statistics import fmean

from qventure.api.agent import to_stored
from qventure.api.progress import Report
from qventure.envs.scores import Episode
from qventure.errors import QventureError
from qventure.learn.loop import Tick, Trainer
from qventure.runs.checkpoint import State
from qventure.runs.folder import RunFolder
from qventure.runs.metrics import MetricsWriter

RECENT_EPISODES = 16
PROGRESS_ROWS = 100
SOONEST_CHECKPOINT_SECONDS = 30.0
CHECKPOINT_SHARE_OF_TIME = 0.02
FINALISTS_FROM_LAST_OF = 4  # equal parts of the run


class Recorder:
    def __init__(self, run: RunFolder, training: Trainer, started: float) -> None:
        self._run, self._training, self._config = run, training, training.config
        self._started = started
        self._seconds = 0.0  # of training, at the last tick
        self._recent: deque[Episode] = deque(maxlen=RECENT_EPISODES)
        self._best_score: float | None = None
        self._checkpoint_due = -math.inf
        self._steps_before = 0  # the last tick
        self.saved_steps = 0
        self.finalists: list[int] = []

    def restore(self) -> None:
        """Put the training and its records back as they were at the checkpoint."""
        run = self._run
        if not run.checkpoint.exists:
            if run.agent_names():
                raise QventureError(f"{run.path} cannot be resumed: its checkpoint is missing.")
            return  # it was stopped before its first step
        states = run.checkpoint.load(self._states())
        self._training.restore(states)
        self._seconds = states["records"]["seconds"]
        self._started -= self._seconds
        self._recent.extend(Episode(*episode) for episode in states["records"]["recent"])
        self._best_score = states["records"]["best_score"]
        # A larger total moves the last quarter.
        self.finalists = list(filter(self._is_late, states["records"]["finalists"]))
        self.saved_steps = self._steps_before = self._training.steps
        run.remove_leftovers(self.saved_steps)

    def follow(
        self, ticks: Iterable[Tick], metrics: MetricsWriter, show: Report, stop: Callable[[], bool]
    ) -> None:
        self._checkpoint(metrics)
        score = self._mean_score()
        for tick in ticks:
            self._record(tick, metrics)
            score = self._mean_score() if tick.episodes else score
            show(min(tick.steps, self._config.steps), score)
            if stop():
                break
            if time.perf_counter() >= self._checkpoint_due:
                self._checkpoint(metrics)
        if self.saved_steps < self._training.steps:
            self._checkpoint(metrics)

    def _record(self, tick: Tick, metrics: MetricsWriter) -> None:
        self._seconds = round(time.perf_counter() - self._started, 3)
        for episode in tick.episodes:
            self._recent.append(episode)
            metrics.write(
                "episode",
                tick.steps,
                seconds=self._seconds,
                env=episode.env,
                score=episode.score,
                length=episode.length,
            )
        if self._ends_one_of(PROGRESS_ROWS):
            self._write_progress(tick, metrics)
            self._keep_if_best()
        gaps = (self._config.finalists - 1) * FINALISTS_FROM_LAST_OF
        if finalist := self._is_late(tick.steps) and self._ends_one_of(gaps):
            self.finalists.append(tick.steps)
        if finalist or self._ends_one_of(self._config.snapshots):
            self._save_agent(str(tick.steps))
        self._steps_before = tick.steps

    def _checkpoint(self, metrics: MetricsWriter) -> None:
        began = time.perf_counter()
        self._training.policy.require_finite()
        metrics.sync()  # a checkpoint must never be ahead of the rows on disk
        self._run.checkpoint.save(self._states())
        self.saved_steps = self._training.steps
        # With too few episodes to judge by, the latest agent is the best guess.
        self._save_agent("latest", "chosen", *(["best"] if self._best_score is None else []))
        cost = time.perf_counter() - began
        wait = max(SOONEST_CHECKPOINT_SECONDS, cost / CHECKPOINT_SHARE_OF_TIME)
        self._checkpoint_due = began + cost + min(wait, self._config.checkpoint_seconds)

    def _states(self) -> dict[str, State]:
        records = {
            "seconds": self._seconds,
            "recent": list(self._recent),
            "best_score": self._best_score,
            "finalists": self.finalists,
        }
        return {"records": records, **self._training.states()}

    def _save_agent(self, *names: str) -> None:
        self._training.policy.require_finite()
        agent = to_stored(self._training.policy, self._training.steps, self._seconds)
        for name in names:
            self._run.save_agent(name, agent)

    def _mean_score(self) -> float | None:
        return fmean(episode.score for episode in self._recent) if self._recent else None

    def _is_late(self, steps: int) -> bool:
        return (self._config.steps - steps) * FINALISTS_FROM_LAST_OF <= self._config.steps

    def _ends_one_of(self, parts: int) -> bool:
        """Whether the last tick ended one of this many equal parts of the run."""
        total, steps = self._config.steps, self._training.steps
        return min(steps, total) * parts // total > self._steps_before * parts // total

    def _keep_if_best(self) -> None:
        score = self._mean_score()
        # A mean of the first few episodes could be luck that no later mean would beat.
        if score is None or len(self._recent) < RECENT_EPISODES:
            return
        if self._best_score is None or score >= self._best_score:
            self._best_score = score
            self._save_agent("best")

    def _write_progress(self, tick: Tick, metrics: MetricsWriter) -> None:
        metrics.write(
            "progress",
            tick.steps,
            seconds=self._seconds,
            steps_per_second=tick.steps / self._seconds,
            mean_score=self._mean_score(),
            mean_length=fmean(episode.length for episode in self._recent) if self._recent else None,
            epsilon=tick.epsilon,
            learning_rate=tick.learning_rate,
            **self._training.figures()._asdict(),
        )
