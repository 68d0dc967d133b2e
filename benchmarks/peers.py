"""Stable-Baselines3's agents, on the same native emulator that qventure uses."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from qventure.envs.atari import AtariTask
from qventure.envs.interface import Step
from qventure.envs.scores import Scorekeeper
from qventure.learn.config import Config
from qventure.learn.evaluation import Policy
from qventure.seeding import Stream, draw_seeds

ENVS = 16
TUNED_FRAME_SIZE = 42
ZOO_STEPS = 10_000_000


class Peer(NamedTuple):
    learn: Callable[[Callable[[int], bool]], object]
    """Trains for as long as its argument, which is given the steps so far, returns true."""
    policy: Policy
    games: NativeAtari


class NativeAtari(VecEnv):
    """Much faster than the peer's own Python wrappers, so that only the learners differ."""

    def __init__(self, game: str, frame_size: int, seed: int, threads: int) -> None:
        seeds = draw_seeds(seed, Stream.TRAINING_ENVS, ENVS)
        self.batch = AtariTask(game).open(seeds, frame_size=frame_size, threads=threads)
        spaces = self.batch.spaces
        self.scores: list[float] = []
        self._scorekeeper = Scorekeeper(ENVS)
        observations = gymnasium.spaces.Box(0, 255, spaces.parts[0].shape, np.uint8)
        super().__init__(ENVS, observations, gymnasium.spaces.Discrete(spaces.actions))

    def reset(self) -> np.ndarray:
        self._scorekeeper = Scorekeeper(ENVS)
        return self.batch.reset().parts[0]

    def step_async(self, actions: np.ndarray) -> None:
        self.batch.send(actions)

    def receive(self) -> Step:
        step = self.batch.receive()
        self.scores += [episode.score for episode in self._scorekeeper.record(step)]
        return step

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        step = self.receive()
        infos: list[dict[str, Any]] = [{} for _ in range(ENVS)]
        for env in step.finished.nonzero()[0]:
            infos[env]["terminal_observation"] = step.successors.parts[0][env]
            infos[env]["TimeLimit.truncated"] = bool(step.truncated[env])
        # As in the peer's own Atari wrappers, a lost life ends the return.
        ended = step.finished | step.life_lost
        return step.observations.parts[0], np.sign(step.rewards), ended, infos

    def close(self) -> None:
        self.batch.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [None] * ENVS

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> Sequence[bool]:
        return [False] * ENVS

    def set_attr(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError

    def env_method(self, *args: Any, **kwargs: Any) -> list[Any]:
        raise NotImplementedError


class SmallNetwork(BaseFeaturesExtractor):
    def __init__(self, observation_space: gymnasium.spaces.Box) -> None:
        super().__init__(observation_space, features_dim=256)
        self.layers = nn.Sequential(
            *(nn.Conv2d(4, 16, 4, stride=2), nn.ReLU()),
            *(nn.Conv2d(16, 32, 4, stride=2), nn.ReLU()),
            *(nn.Conv2d(32, 32, 3), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(32 * 7 * 7, 256), nn.LayerNorm(256), nn.ReLU()),
        )

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.layers(observations)


def as_peer(model: BaseAlgorithm) -> Peer:
    return Peer(
        lambda keep_going: model.learn(ZOO_STEPS, lambda *_: keep_going(model.num_timesteps)),
        lambda observations: model.predict(observations.parts[0], deterministic=True)[0],
        model.env,
    )


def use_threads(threads: int) -> None:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)


def tuned_dqn(game: str, seed: int, emulator_threads: int) -> DQN:
    """The settings that make it learn Pong soonest."""
    return DQN(
        "CnnPolicy",
        NativeAtari(game, TUNED_FRAME_SIZE, seed, emulator_threads),
        policy_kwargs={"features_extractor_class": SmallNetwork, "net_arch": []},
        n_steps=5,
        gamma=0.97,
        learning_rate=1e-3,
        batch_size=64,
        train_freq=4,
        gradient_steps=3,
        buffer_size=50_000,
        learning_starts=5_000,
        target_update_interval=1_000,
        exploration_fraction=21_000 / ZOO_STEPS,
        exploration_final_eps=0.01,
        seed=seed,
        device="cpu",
    )


def zoo_dqn(game: str, seed: int, emulator_threads: int) -> DQN:
    """RL Baselines3 Zoo's settings, which make one update for every four steps."""
    return DQN(
        "CnnPolicy",
        NativeAtari(game, 84, seed, emulator_threads),
        learning_rate=1e-4,
        batch_size=32,
        train_freq=1,
        gradient_steps=ENVS // 4,
        buffer_size=100_000,
        learning_starts=100_000,
        target_update_interval=1_000,
        exploration_fraction=0.1,
        exploration_final_eps=0.01,
        seed=seed,
        device="cpu",
    )


def small_ppo(game: str, seed: int, emulator_threads: int) -> PPO:
    """The zoo's PPO, with the tuned DQN's small frames, network, discount and learning rate."""
    return PPO(
        "CnnPolicy",
        NativeAtari(game, TUNED_FRAME_SIZE, seed, emulator_threads),
        policy_kwargs={"features_extractor_class": SmallNetwork, "net_arch": []},
        n_steps=64,
        n_epochs=4,
        batch_size=256,
        gamma=0.97,
        learning_rate=1e-3,
        clip_range=0.1,
        ent_coef=0.01,
        seed=seed,
        device="cpu",
    )


def plain_dqn(config: Config, emulator_threads: int) -> DQN:
    """The peer with the work of a `dqn` config. Its default network is that preset's."""
    return DQN(
        "CnnPolicy",
        NativeAtari("pong", config.frame_size, config.seed, emulator_threads),
        learning_rate=config.learning_rate,
        batch_size=config.batch_size,
        train_freq=1,
        gradient_steps=round(ENVS / config.update_every),
        buffer_size=config.replay_size,
        learning_starts=config.warmup_steps,
        target_update_interval=round(config.target_every * config.update_every),
        exploration_fraction=config.exploration_steps / config.steps,
        exploration_final_eps=config.final_epsilon,
        seed=config.seed,
        device=config.device,
    )
