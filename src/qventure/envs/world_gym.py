"""The exploration world as Gymnasium environments, for other libraries."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from qventure.cores import usable_cores
from qventure.envs.interface import Step
from qventure.envs.spaces import Observations
from qventure.envs.world import DECISIONS_A_SECOND, LEAST_FOR_A_THREAD, SPACES, Camera, WorldBatch
from qventure.errors import QventureError, require_at_least
from qventure.seeding import Seeds
from qventure.world.choices import ACTIONS, LARGEST_MEASUREMENT, Choices, room_for_choices
from qventure.world.missions import coverages, following_seeds
from qventure.world.scenario import WorldLike, find_scenario
from qventure.world.site import Site

Observation = dict[str, NDArray[np.float32]]
Info = dict[str, Any]

_METADATA = {"render_modes": ["rgb_array"], "render_fps": DECISIONS_A_SECOND}
_LARGEST_PAYOFF = 1e30


def _observation_space() -> gymnasium.Space[Any]:
    limits = {"standing": _LARGEST_PAYOFF}
    boxes: dict[str, gymnasium.Space[Any]] = {}
    for part in SPACES.parts:
        limit = limits.get(part.kind, LARGEST_MEASUREMENT)
        boxes[str(part.path[0])] = Box(-limit, limit, part.shape, np.float32)
    return Dict(boxes)


def _named(observations: Observations, row: int | slice = slice(None)) -> Observation:
    pairs = zip(SPACES.parts, observations.parts, strict=True)
    return {str(part.path[0]): array[row] for part, array in pairs}


def _checked_mode(render_mode: str | None) -> str | None:
    if render_mode not in (None, "rgb_array"):
        raise QventureError(f"render_mode cannot be {render_mode!r}. Use 'rgb_array'.")
    return render_mode


class WorldEnv(gymnasium.Env[Observation, np.int64]):
    """`reset(seed=s)` begins the mission whose seed is s. `settings` are a scenario's."""

    metadata = _METADATA

    def __init__(
        self, world: WorldLike = "flat", render_mode: str | None = None, **settings: Any
    ) -> None:
        self.scenario, self.render_mode = find_scenario(world, settings), _checked_mode(render_mode)
        self.observation_space, self.action_space = _observation_space(), Discrete(ACTIONS)
        self._batch = WorldBatch(
            Site(self.scenario), np.zeros(1, np.int64), trails=bool(render_mode)
        )
        self._camera: Camera | None = None
        self._masks = np.ones(ACTIONS, np.bool_)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        super().reset(seed=seed)
        mission = self.np_random.integers(2**63) if seed is None else seed % 2**63
        observations = self._batch.restart(np.zeros(1, np.int64), np.array([mission]))
        self._camera = Camera(self._batch.missions) if self.render_mode else None
        return _named(observations, 0), self._info(observations)

    def step(self, action: np.int64) -> tuple[Observation, float, bool, bool, Info]:
        self._batch.send(np.reshape(action, -1))
        step = self._batch.advance()
        if self._camera:
            self._camera.follow()
        observation, info = _named(step.observations, 0), self._info(step.observations)
        return observation, float(step.rewards[0]), bool(step.terminated[0]), False, info

    def action_masks(self) -> NDArray[np.bool_]:
        """The name under which sb3-contrib's MaskablePPO looks for the mask."""
        return self._masks

    def render(self) -> Any:
        return self._camera.picture() if self._camera else None

    def _info(self, observations: Observations) -> Info:
        self._masks = observations.masks[0]
        return {key: values[0] for key, values in _infos(observations, self._batch).items()}


def _infos(observations: Observations, batch: WorldBatch) -> Info:
    robots = batch.missions.robots
    return {
        "action_mask": observations.masks.astype(np.int8),
        "coverage": coverages(robots),
        "battery": robots["battery"] * batch.missions.site.tile_size,
    }


class WorldVectorEnv(VectorEnv[Observation, NDArray[np.int64], NDArray[Any]]):
    """A finished mission restarts on the next step, as is Gymnasium's default."""

    metadata = _METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        world: WorldLike = "flat",
        render_mode: str | None = None,
        threads: int | None = None,
        **settings: Any,
    ) -> None:
        require_at_least(1, num_envs=num_envs, threads=threads)
        self.scenario, self.render_mode = find_scenario(world, settings), _checked_mode(render_mode)
        self.num_envs, self._site = num_envs, Site(self.scenario)
        self.single_observation_space = _observation_space()
        self.single_action_space = Discrete(ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        threads = threads or min(usable_cores(), max(num_envs // LEAST_FOR_A_THREAD, 1))
        self._rows = np.array_split(np.arange(num_envs), min(threads, num_envs))
        self._pool = ThreadPoolExecutor(len(self._rows))
        self._shards: list[_Shard] = []

    def reset(
        self, *, seed: int | Sequence[int] | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        """One seed s begins the missions s, s + 1 and so on, as in Gymnasium's own vectors."""
        if seed is None:
            seeds = self.np_random.integers(2**63, size=self.num_envs)
        else:
            seeds = np.array(seed, np.int64) + (0 if np.ndim(seed) else np.arange(self.num_envs))
            if seeds.shape != (self.num_envs,):
                raise QventureError(f"Give one seed, or {self.num_envs}.")
            super().reset(seed=int(seeds[0]))
        filmed = bool(self.render_mode)
        self._shards = [_Shard(self._site, seeds[rows], filmed) for rows in self._rows]
        observations, infos = zip(*(shard.first() for shard in self._shards), strict=True)
        return _joined(observations), self._marked(_joined(infos))

    def step(
        self, actions: NDArray[np.int64]
    ) -> tuple[Observation, NDArray[Any], NDArray[Any], NDArray[Any], Info]:
        if not self._shards:
            raise ResetNeeded("Call reset before step.")
        actions = np.asarray(actions)
        if actions.shape != (self.num_envs,):
            raise QventureError(
                f"Give {self.num_envs} actions, not an array shaped {actions.shape}."
            )
        for shard, rows in zip(self._shards, self._rows, strict=True):
            shard.send(actions[rows])
        # Each thread writes its own part of the observations, since joining them would take long.
        choices = room_for_choices(self.num_envs)
        rooms = [choices.part(slice(rows[0], rows[-1] + 1)) for rows in self._rows]
        others = [self._pool.submit(self._shards[n].step, rooms[n]) for n in range(1, len(rooms))]
        results = [self._shards[0].step(rooms[0]), *(other.result() for other in others)]
        steps, infos = zip(*results, strict=True)
        return (
            choices.measurements,
            np.concatenate([step.rewards for step in steps]),
            np.concatenate([step.terminated for step in steps]),
            np.zeros(self.num_envs, np.bool_),
            self._marked(_joined(infos)),
        )

    def render(self) -> Any:
        return tuple(camera.picture() for shard in self._shards for camera in shard.cameras) or None

    def close_extras(self, **options: Any) -> None:
        self._pool.shutdown()

    def _marked(self, infos: Info) -> Info:
        return infos | {f"_{key}": np.ones(self.num_envs, np.bool_) for key in infos}


class _Shard(WorldBatch):
    """The missions of one thread."""

    def __init__(self, site: Site, seeds: Seeds, filmed: bool) -> None:
        super().__init__(site, seeds, trails=filmed)
        self.cameras = [Camera(self.missions, row) for row in range(len(seeds)) if filmed]
        self._ended = np.zeros(0, np.int64)

    def first(self) -> tuple[Observation, Info]:
        observations = self.reset()
        return _named(observations), _infos(observations, self)

    def step(self, room: Choices) -> tuple[Step, Info]:
        rewards, ended = self._drive(), self._ended
        self._begin(ended, following_seeds(self.missions.seeds[ended]))
        step = self._outcome(rewards, room)
        for row, camera in enumerate(self.cameras):
            self.cameras[row] = Camera(self.missions, row) if row in ended else camera
            self.cameras[row].follow()
        self._ended = step.terminated.nonzero()[0]
        return step, _infos(step.observations, self)


def _joined(shards: Sequence[dict[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    return {key: np.concatenate([shard[key] for shard in shards]) for key in shards[0]}
