"""The user's project in the cluster tests."""

import os
import socket
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

HURRY = Path(__file__).with_name("hurry")


class Slow(gym.Env):
    """It waits in each step until a file named `hurry` appears beside it. It tallies a byte for each step."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, delay=0.02, tally=True, size=1):
        self.observation_space = gym.spaces.Box(0, 1, (size,))
        self.delay, self.tally = delay, None
        if tally and os.access("/cache", os.W_OK):
            self.tally = Path("/cache", f"tally-{socket.gethostname()}").open("ab", buffering=0)  # noqa: SIM115

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.counted = 0, self.tally and not options
        return np.zeros(self.observation_space.shape, np.float32), {}

    def step(self, action):
        if not HURRY.exists():
            time.sleep(self.delay)
        if self.counted:
            self.tally.write(b".")
        self.t += 1
        return (
            np.full(self.observation_space.shape, self.t / 10, np.float32),
            float(action),
            self.t == 10,
            False,
            {},
        )
