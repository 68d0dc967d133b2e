"""Finds what a run learns from, and the trainer that suits its method."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from qventure.classics.matches import YARDSTICK, protocol_against
from qventure.classics.nfq import GrowingBatch, LoggedBatch
from qventure.classics.self_play import SelfPlay
from qventure.classics.transitions import read_transitions
from qventure.envs.interface import EnvBatch, Kind, Task
from qventure.envs.names import BACKGAMMON, NO_ENVIRONMENT, EnvLike, find_task
from qventure.envs.practice import PracticeBatch
from qventure.envs.world import WorldTask
from qventure.errors import QventureError
from qventure.learn import hardware
from qventure.learn.config import Config
from qventure.learn.loop import Tick, Training
from qventure.seeding import Stream, draw_seeds

AnyTrainer = Training | LoggedBatch | SelfPlay


class Subject(NamedTuple):
    """What a run is about. Self-play has no task, and logged transitions need none."""

    name: str
    protocol: str
    kind: Kind
    task: Task | None

    @property
    def label(self) -> str:
        """For the run's folder. A world on a map has no terrain to be named after."""
        plan = self.task.site.scenario.map if isinstance(self.task, WorldTask) else None
        return Path(plan).stem if plan else self.name

    @classmethod
    def of(cls, task: Task) -> Self:
        return cls(task.name, task.protocol, task.kind, task)

    @classmethod
    def without_task(cls, name: str) -> Self:
        if name == BACKGAMMON:
            return cls(name, protocol_against(YARDSTICK), "vectors", None)
        return cls(name, "Logged transitions, with no environment to play in", "vectors", None)


def choose_subject(env: EnvLike | None, chosen: Mapping[str, Any]) -> tuple[Subject, str]:
    """The subject of a new run, and its preset."""
    is_backgammon = isinstance(env, str) and env.strip().lower() == BACKGAMMON
    usual = "nfq" if chosen.get("data") else "td-gammon" if is_backgammon else "fast"
    preset = chosen.get("preset", usual)
    if preset == "td-gammon":
        if not is_backgammon:
            raise QventureError(f"The preset td-gammon learns only {BACKGAMMON}.")
        return Subject.without_task(BACKGAMMON), preset
    if env is not None:
        return Subject.of(find_task(env, chosen.get("env_args", {}))), preset
    if not chosen.get("data"):
        raise QventureError("Name an environment as ENV, or give logged transitions with --data.")
    return Subject.without_task(NO_ENVIRONMENT), preset


def make_trainer(subject: Subject, config: Config, *, may_shorten_replay: bool) -> AnyTrainer:
    if config.data:
        transitions = read_transitions(Path(config.data))
        if subject.task:
            transitions.require_fit(subject.task.spaces_for(config.frame_size), subject.name)
        return LoggedBatch(config, transitions.spaces, transitions.batch(config.gamma))
    if not subject.task:
        return SelfPlay(config)
    spaces = subject.task.spaces_for(config.frame_size)
    if config.preset == "nfq" and (spaces.has_images or subject.kind == "world"):
        raise QventureError(
            f"NFQ fits all transitions at once, which {subject.name} is too large for. "
            "Use the default preset."
        )
    if may_shorten_replay:
        config = hardware.limit_default_replay(config, spaces)
    hardware.check_replay_fits(config, spaces)
    return GrowingBatch(config, spaces) if config.preset == "nfq" else Training(config, spaces)


@contextmanager
def ticks_of(trainer: AnyTrainer, subject: Subject) -> Iterator[Iterator[Tick]]:
    """Opens whatever environments the trainer plays in."""
    if isinstance(trainer, Training):
        assert subject.task
        with closing(_open_envs(subject.task, trainer.config, trainer.steps)) as envs:
            yield trainer.play(envs)
    else:
        yield trainer.play()


def _open_envs(task: Task, config: Config, steps: int) -> EnvBatch:
    seeds = draw_seeds(config.seed, Stream.TRAINING_ENVS, config.envs, after_steps=steps)
    threads = hardware.plan_threads(config, task.kind).emulator
    practice_steps = int(config.practice_fraction * config.steps)
    if isinstance(task, WorldTask) and steps < practice_steps:
        return PracticeBatch(task.site, seeds, threads, steps, practice_steps)
    return task.open(seeds, frame_size=config.frame_size, threads=threads, workers=config.workers)
