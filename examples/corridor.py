"""The least that an env needs. Train on it with:

greenroom train examples/corridor.py:Corridor --target-return 0.9
"""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

Position = NDArray[np.float32]


class Corridor(gym.Env[Position, np.int64]):
    """Walk to the far end. `--set env_args.length=20` makes it longer."""

    def __init__(self, length: int = 8) -> None:
        self.length = length
        self.observation_space = gym.spaces.Box(0, length, (1,))
        self.action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Position, dict[str, Any]]:
        super().reset(seed=seed)
        self.position = self.steps = 0
        return np.array([self.position], np.float32), {}

    def step(self, action: np.int64) -> tuple[Position, float, bool, bool, dict[str, Any]]:
        self.position = max(0, self.position + (1 if action else -1))
        self.steps += 1
        arrived, out_of_time = self.position == self.length, self.steps == 200
        return np.array([self.position], np.float32), 1.0 if arrived else -0.01, arrived, out_of_time, {}
