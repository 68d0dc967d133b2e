"""Turns the training loop's ticks into a run's metrics and stored agents."""

import math
import time
from collections import deque
from collections.abc import Iterable
from statistics import fmean

from qventure.api.agent import to_stored
from qventure.api.progress import Report
from qventure.envs.scores import Episode
from qventure.learn.config import Config
from qventure.learn.learner import Learner
from qventure.learn.loop import Tick
from qventure.runs.folder import RunFolder
from qventure.runs.metrics import MetricsWriter

RECENT_EPISODES = 16
PROGRESS_ROWS = 100


class Recorder:
    def __init__(
        self,
        run: RunFolder,
        metrics: MetricsWriter,
        learner: Learner,
        config: Config,
        started: float,
    ) -> None:
        self._run, self._metrics, self._learner, self._config = run, metrics, learner, config
        self._started = started
        self._recent: deque[Episode] = deque(maxlen=RECENT_EPISODES)
        self._best_score = -math.inf
        self._steps = 0
        self._mean_score: float | None = None

    def follow(self, ticks: Iterable[Tick], show: Report) -> None:
        try:
            for tick in ticks:
                self._record(tick)
                show(min(tick.steps, self._config.steps), self._mean_score)
        except KeyboardInterrupt as interruption:
            self._finish()
            interruption.add_note(f"The agent so far is saved in {self._run.path}.")
            raise
        self._finish()

    def _record(self, tick: Tick) -> None:
        self._steps = tick.steps
        for episode in tick.episodes:
            self._recent.append(episode)
            self._metrics.write(
                "episode",
                tick.steps,
                seconds=self._seconds(),
                score=episode.score,
                length=episode.length,
            )
        if tick.episodes:
            self._mean_score = fmean(episode.score for episode in self._recent)
        if self._ends_one_of(PROGRESS_ROWS):
            self._write_progress(tick)
            self._keep_if_best()
        if self._ends_one_of(self._config.snapshots):
            self._save(str(tick.steps), "latest")

    def _save(self, *names: str) -> None:
        agent = to_stored(self._learner.network, self._steps, self._seconds())
        for name in names:
            self._run.save_agent(name, agent)

    def _finish(self) -> None:
        # With too few episodes to judge by, the latest agent is the best guess.
        self._save("latest", *(["best"] if self._best_score == -math.inf else []))

    def _seconds(self) -> float:
        return round(time.perf_counter() - self._started, 3)

    def _ends_one_of(self, parts: int) -> bool:
        """Whether the last tick ended one of this many equal parts of the run."""
        total, before = self._config.steps, self._steps - self._config.envs
        return min(self._steps, total) * parts // total > before * parts // total

    def _keep_if_best(self) -> None:
        # A mean of the first few episodes could be luck that no later mean would beat.
        if self._mean_score is None or len(self._recent) < RECENT_EPISODES:
            return
        if self._mean_score >= self._best_score:
            self._best_score = self._mean_score
            self._save("best")

    def _write_progress(self, tick: Tick) -> None:
        learner, seconds = self._learner, self._seconds()
        self._metrics.write(
            "progress",
            tick.steps,
            seconds=seconds,
            steps_per_second=tick.steps / seconds,
            mean_score=self._mean_score,
            mean_length=fmean(episode.length for episode in self._recent) if self._recent else None,
            epsilon=tick.epsilon,
            learning_rate=tick.learning_rate,
            updates=learner.updates,
            loss=learner.loss if learner.updates else None,
            mean_q=learner.mean_q if learner.updates else None,
        )
