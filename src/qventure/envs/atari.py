"""Atari games, through ALE's native vector environment."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np
from ale_py.registration import rom_id_to_name
from ale_py.vector_env import AtariVectorEnv
from gymnasium.vector import AutoresetMode

from qventure.envs.interface import Actions, Kind, Picture, Step
from qventure.envs.spaces import Observations, Spaces
from qventure.seeding import Seeds

FRAMES_PER_STEP = 4
FRAMES_PER_SECOND = 60
STACKED_FRAMES = 4
MAX_NOOPS = 30
STICKY_PROBABILITY = 0.25
SCREEN_SHAPE = (210, 160)


@dataclass(frozen=True)
class AtariTask:
    game: str
    sticky: bool = False
    max_frames: int = 108_000

    @property
    def kind(self) -> Kind:
        return "atari"

    @property
    def name(self) -> str:
        return f"ALE/{rom_id_to_name(self.game)}-v5" if self.sticky else self.game

    @property
    def protocol(self) -> str:
        sticky = f"sticky actions {STICKY_PROBABILITY}" if self.sticky else "no sticky actions"
        return (
            f"{self.name}: raw score of whole games, {sticky}, {FRAMES_PER_STEP} frames a step, "
            f"up to {MAX_NOOPS} no-ops, minimal actions, at most {self.max_frames} frames"
        )

    def spaces_for(self, frame_size: int) -> Spaces:
        with closing(self.open(np.array([0]), frame_size=frame_size, threads=1)) as game:
            return game.spaces

    def open(self, seeds: Seeds, *, frame_size: int, threads: int, workers: int = 0) -> AtariBatch:
        return AtariBatch(self, seeds, frame_size, threads)

    def film(self, seed: int, *, frame_size: int) -> FilmedGame:
        return FilmedGame(self, seed, frame_size)

    def emulator(
        self,
        count: int,
        shape: tuple[int, int],
        *,
        threads: int = 1,
        colour: bool = False,
        frames_per_step: int = FRAMES_PER_STEP,
    ) -> AtariVectorEnv:
        """Every option is spelled out, because several of ALE's defaults change the score."""
        return AtariVectorEnv(
            self.game,
            count,
            batch_size=0,
            num_threads=min(threads, count),
            thread_affinity_offset=-1,
            max_num_frames_per_episode=self.max_frames,
            repeat_action_probability=STICKY_PROBABILITY if self.sticky else 0.0,
            full_action_space=False,
            continuous=False,
            autoreset_mode=AutoresetMode.SAME_STEP,
            img_height=shape[0],
            img_width=shape[1],
            grayscale=not colour,
            stack_num=1 if colour else STACKED_FRAMES,
            frameskip=frames_per_step,
            maxpool=True,
            noop_max=MAX_NOOPS,
            episodic_life=False,  # restarts the whole game at the first lost life
            life_loss_info=False,  # corrupts final_obs
            reward_clipping=False,
            use_fire_reset=False,  # neither protocol presses FIRE for the agent
        )


class AtariBatch:
    """Games that ALE's own threads advance between `send` and `receive`."""

    def __init__(self, task: AtariTask, seeds: Seeds, frame_size: int, threads: int) -> None:
        self._seeds = seeds
        self._emulator = task.emulator(len(seeds), (frame_size, frame_size), threads=threads)
        self._lives = np.zeros(len(seeds), np.int32)
        actions = len(self._emulator.ale.get_action_set())
        self.spaces = Spaces.of_frames(STACKED_FRAMES, frame_size, actions)

    def reset(self) -> Observations:
        observations, info = self._emulator.reset(seed=self._seeds)
        self._lives = info["lives"]
        return self.spaces.unmasked(observations)

    def send(self, actions: Actions) -> None:
        # ALE would wait for ever on an action that it does not have.
        if actions.min() < 0 or actions.max() >= self.spaces.actions:
            raise ValueError(f"Actions must be from 0 to {self.spaces.actions - 1}: {actions}")
        self._emulator.send(actions)

    def receive(self) -> Step:
        observations, rewards, terminated, truncated, info = self._emulator.recv()
        finished = terminated | truncated
        successors = observations
        if finished.any():
            # The other rows of final_obs are uninitialised memory.
            successors = np.where(finished[:, None, None, None], info["final_obs"], observations)
        # On a finished row the lives are already the next game's.
        life_lost = (info["lives"] < self._lives) & ~finished
        self._lives = info["lives"]
        return Step(
            self.spaces.unmasked(observations),
            self.spaces.unmasked(successors),
            rewards.astype(np.float64),
            terminated,
            truncated,
            life_lost,
        )

    def close(self) -> None:
        self._emulator.close()


class FilmedGame(AtariBatch):
    """ALE's batch cannot render, so a full-colour twin follows the same seed and actions."""

    # Merging pairs of frames keeps the sprites that games draw on every other frame.
    _FRAMES_PER_PICTURE = 2
    frames_per_second = FRAMES_PER_SECOND / _FRAMES_PER_PICTURE

    def __init__(self, task: AtariTask, seed: int, frame_size: int) -> None:
        super().__init__(task, np.array([seed]), frame_size, threads=1)
        self._twin = task.emulator(
            1, SCREEN_SHAPE, colour=True, frames_per_step=self._FRAMES_PER_PICTURE
        )
        self.action_names = [action.name for action in self._twin.ale.get_action_set()]
        self.pictures: list[Picture] = []

    def reset(self) -> Observations:
        self._twin.reset(seed=self._seeds)
        return super().reset()

    def send(self, actions: Actions) -> None:
        super().send(actions)
        self.pictures = []
        for _ in range(FRAMES_PER_STEP // self._FRAMES_PER_PICTURE):
            screens, _, terminated, truncated, info = self._twin.step(actions)
            if terminated[0] or truncated[0]:
                self.pictures.append(info["final_obs"][0, 0])
                return
            self.pictures.append(screens[0, 0])

    def close(self) -> None:
        self._twin.close()
        super().close()
