"""Stable-Baselines3's DQN, on the same native emulator that qventure uses."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from qventure.envs.atari import AtariTask
from qventure.learn.config import Config
from qventure.learn.evaluation import Policy
from qventure.seeding import Stream, draw_seeds

ENVS = 16
TUNED_FRAME_SIZE = 42


class NativeAtari(VecEnv):
    """Much faster than the peer's own Python wrappers, so that only the learners differ."""

    def __init__(self, game: str, frame_size: int, seed: int, threads: int) -> None:
        seeds = draw_seeds(seed, Stream.TRAINING_ENVS, ENVS)
        self.batch = AtariTask(game).open(seeds, frame_size=frame_size, threads=threads)
        spaces = self.batch.spaces
        observations = gymnasium.spaces.Box(0, 255, spaces.parts[0].shape, np.uint8)
        super().__init__(ENVS, observations, gymnasium.spaces.Discrete(spaces.actions))

    def reset(self) -> np.ndarray:
        return self.batch.reset().parts[0]

    def step_async(self, actions: np.ndarray) -> None:
        self.batch.send(actions)

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        step = self.batch.receive()
        infos: list[dict[str, Any]] = [{} for _ in range(ENVS)]
        for env in step.finished.nonzero()[0]:
            infos[env]["terminal_observation"] = step.successors.parts[0][env]
            infos[env]["TimeLimit.truncated"] = bool(step.truncated[env])
        return step.observations.parts[0], np.sign(step.rewards), step.finished, infos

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


def greedy_policy(model: DQN) -> Policy:
    return lambda observations: model.predict(observations.parts[0], deterministic=True)[0]


def tuned_dqn(seed: int, total_steps: int, torch_threads: int, emulator_threads: int) -> DQN:
    """The peer with the settings that make it learn Pong soonest."""
    torch.set_num_threads(torch_threads)
    torch.set_flush_denormal(True)
    return DQN(
        "CnnPolicy",
        NativeAtari("pong", TUNED_FRAME_SIZE, seed, emulator_threads),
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
        exploration_fraction=21_000 / total_steps,
        exploration_final_eps=0.01,
        seed=seed,
        device="cpu",
    )


def plain_dqn(config: Config, torch_threads: int, emulator_threads: int) -> DQN:
    """The peer with the work of a `dqn` config. Its default network is that preset's."""
    torch.set_num_threads(torch_threads)
    torch.set_flush_denormal(True)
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
        device="cpu",
    )
