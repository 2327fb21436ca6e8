"""Stable-Baselines3's update alone, again and again on one batch of noise."""

from typing import Self
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import torch

from peers import sb3
from peers.job import Job, SetUp, Work
from peers.tasks import Array, Step


class _Noise:
    def __init__(self, envs: int, observation_space: gym.Space, action_space: gym.Space) -> None:
        self.envs, self.observation_space, self.action_space = envs, observation_space, action_space
        self._rng = np.random.default_rng(0)

    def reset(self) -> Array:
        space = self.observation_space
        return self._rng.uniform(space.low, space.high, (self.envs, *space.shape)).astype(space.dtype)

    def step(self, actions: Array) -> Step:
        seen, never = self.reset(), np.zeros(self.envs, bool)
        return Step(seen, self._rng.normal(size=self.envs), never, never, seen)


class Updates:
    def __init__(
        self, work: Work, set_up: SetUp, observation_space: gym.Space, action_space: gym.Space, device: str
    ) -> None:
        envs = sb3.ThinVecEnv(_Noise(work.envs, observation_space, action_space))
        torch.backends.cudnn.allow_tf32 = True  # torch's default, which a run of Greenroom may have changed.
        self._model = sb3.make_model(Job(work, set_up, 1, "", "", None, device), envs)
        assert self._model.device == torch.device(device), f"SB3 took {self._model.device}, and not {device}"
        with patch.object(self._model, "train"):
            self._model.learn(1, log_interval=None)
        self._collected = vars(self._model.rollout_buffer).copy()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        torch.backends.cudnn.benchmark = False  # Greenroom runs without it.

    @property
    def parameters(self) -> int:
        return sum(each.numel() for each in self._model.policy.parameters())

    @property
    def gradient_steps(self) -> int:
        return int(next(iter(self._model.policy.optimizer.state.values()))["step"])

    def update(self) -> None:
        """SB3 computes its values step by step as it collects. Here it may do so in one pass."""
        buffer, policy = self._model.rollout_buffer, self._model.policy
        vars(buffer).update(self._collected)  # Training has flattened its arrays.
        with torch.no_grad():
            seen = torch.from_numpy(buffer.observations).flatten(0, 1).to(policy.device)
            values = policy.predict_values(seen).view(buffer.values.shape)
        buffer.values = values.cpu().numpy()
        buffer.compute_returns_and_advantage(values[-1], np.zeros(buffer.n_envs, bool))
        self._model.train()
