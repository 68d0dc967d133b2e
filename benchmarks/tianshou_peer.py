"""Tianshou's DQN, on the same native emulator that qventure uses."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from tianshou.algorithm.modelfree.c51 import C51, C51Policy
from tianshou.algorithm.modelfree.dqn import DQN, DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Batch, Collector, PrioritizedVectorReplayBuffer, VectorReplayBuffer
from tianshou.utils.torch_utils import policy_within_training_step
from torch import Tensor, nn

from peers import ENVS, NativeAtari, Peer
from qventure.envs.spaces import Observations
from qventure.learn.config import Config
from qventure.learn.encoder import choose_convolutions
from qventure.learn.exploration import epsilon_at
from qventure.learn.loop import learning_rate_at
from qventure.learn.peaks import Peaks


class Games:
    """As much of Tianshou's vector environment as its collector uses."""

    is_async = False

    def __init__(self, native: NativeAtari) -> None:
        self._native, self._frames = native, native.reset()
        self.action_space = [native.action_space] * ENVS

    def __len__(self) -> int:
        return ENVS

    def reset(self, env_id: Any = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """A finished game has restarted itself, and one that lost a life goes on."""
        frames = self._frames[env_id]
        return frames, np.array([{}] * len(frames))

    def step(self, actions: np.ndarray, env_id: np.ndarray) -> tuple[np.ndarray, ...]:
        self._native.step_async(actions)
        step = self._native.receive()
        self._frames, infos = step.observations.parts[0], np.array([{}] * ENVS)
        rewards = np.sign(step.rewards)
        return (
            step.successors.parts[0],
            rewards,
            step.terminated | step.life_lost,
            step.truncated,
            infos,
        )


class Network(nn.Module):
    """The network of a config, in plain PyTorch with channels last."""

    def __init__(self, config: Config, actions: int, random_frames: np.ndarray) -> None:
        super().__init__()
        self.centre, self.scale = torch.zeros(()), 1 / 255
        if config.standardise:
            self.centre = (frames := torch.tensor(random_frames).float()).mean(0)
            self.scale = 1 / (4 * (frames - self.centre).std().item())
        self.convolutions, channels, side = nn.Sequential(), 4, config.frame_size
        for layer in choose_convolutions(config.encoder, side, side):
            self.convolutions.extend([nn.Conv2d(channels, *layer), nn.ReLU(inplace=True)])
            channels, side = layer.channels, layer.output_side(side)
        self.convolutions.to(memory_format=torch.channels_last)
        units, self.config = config.hidden_units, config
        if config.peaks:
            self.peaks = Peaks(side, side, channels, config.peaks)
        self.first = nn.Linear(3 * config.peaks or channels * side**2, units)
        self.hidden = nn.Sequential(*[nn.LayerNorm(units)] * config.layer_norm, nn.ReLU())
        self.atoms = config.atoms if config.head == "categorical" else 1
        self.output = nn.Linear(units, (actions + config.dueling) * self.atoms)

    def forward(
        self, frames: np.ndarray, state: Any = None, info: Any = None
    ) -> tuple[Tensor, None]:
        x = (torch.as_tensor(frames).float() - self.centre) * self.scale
        x = self.convolutions(x.contiguous(memory_format=torch.channels_last))
        x = x.permute(0, 2, 3, 1).flatten(1, 2)
        read = self.first(self.peaks.plainly(x) if self.config.peaks else x.flatten(1))
        outputs = self.output(self.hidden(read)).unflatten(1, (-1, self.atoms))
        if self.config.dueling:
            outputs = outputs[:, :1] + outputs[:, 1:] - outputs[:, 1:].mean(1, keepdim=True)
        return outputs.softmax(2) if self.atoms > 1 else outputs.squeeze(2), None


class TianshouDQN:
    """Takes from a qventure config all that Tianshou has an option for."""

    def __init__(self, game: str, config: Config, emulator_threads: int) -> None:
        torch.manual_seed(config.seed)
        np.random.seed(config.seed)  # noqa: NPY002 (Tianshou draws from the global generator)
        native = NativeAtari(game, config.frame_size, config.seed, emulator_threads)
        space, rng = native.action_space, np.random.default_rng(config.seed)
        native.reset()
        frames = [native.step(rng.integers(space.n, size=ENVS))[0] for _ in range(64)]
        model = Network(config, int(space.n), np.concatenate(frames))

        adam = AdamOptimizerFactory(config.learning_rate, (0.9, config.adam_beta2))
        shared = {"optim": adam, "gamma": config.gamma, "n_step_return_horizon": config.n_step}
        shared["target_update_freq"] = config.target_every
        if config.head == "categorical":
            support = config.atoms, config.value_min, config.value_max
            self.algorithm = C51(policy=C51Policy(model, space, None, *support), **shared)
        else:
            policy = DiscreteQLearningPolicy(model=model, action_space=space)
            huber = 1.0 if config.loss == "huber" else None
            self.algorithm = DQN(policy=policy, is_double=False, huber_loss_delta=huber, **shared)

        exponents = {"alpha": config.priority_exponent, "beta": config.importance_exponent}
        self.replay = (
            PrioritizedVectorReplayBuffer(config.replay_size, ENVS, **exponents)
            if config.prioritized
            else VectorReplayBuffer(config.replay_size, ENVS)
        )
        self.collector = Collector(self.algorithm, Games(native), self.replay, True)
        self.collector.reset()
        self.config, self.num_timesteps, self.updates = config, 0, 0
        self.peer = Peer(self.learn, self.greedy_actions, native)

    def learn(self, keep_going: Callable[[int], bool]) -> None:
        config, algorithm = self.config, self.algorithm
        while self.num_timesteps < config.steps and keep_going(self.num_timesteps):
            algorithm.policy.set_eps_training(epsilon_at(self.num_timesteps, config))
            (group,) = algorithm.optim._optim.param_groups
            group["lr"] = learning_rate_at(self.num_timesteps, config)
            with policy_within_training_step(algorithm.policy):
                self.collector.collect(n_step=ENVS)
                self.num_timesteps += ENVS
                while (
                    self.updates < (self.num_timesteps - config.warmup_steps) // config.update_every
                ):
                    algorithm.update(self.replay, config.batch_size)
                    self.updates += 1

    @torch.no_grad()
    def greedy_actions(self, observations: Observations) -> np.ndarray:
        return self.algorithm.policy(Batch(obs=observations.parts[0], info={})).act
