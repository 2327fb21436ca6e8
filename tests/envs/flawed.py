"""Envs with something for the doctor to find."""

import fcntl
import os
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np

from zoo import Counter


class Sloppy(gym.Env):
    """It trains, and gets everything else wrong."""

    observation_space = gym.spaces.Dict(arm=gym.spaces.Box(0, 1, (2,)))
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return {"arm": np.array([np.random.default_rng().random(), 0.0])}, {}

    def step(self, action):
        return {"arm": np.array([0.5, 7.0])}, 0, 0, False, {}


class Lazy(Counter):
    def step(self, action):
        self.think()
        return super().step(action)

    def think(self):
        threading.Event().wait(0.1)  # The wait itself is in the library's lines.


class Jealous(Lazy):
    """A second instance takes its process down."""

    def __init__(self, lock):
        super().__init__()
        self.lock = Path(lock).open("w")  # noqa: SIM115
        try:
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os._exit(3)


class Bulky(Counter):
    def __init__(self, megabytes):
        super().__init__()
        self.ballast = np.ones(megabytes * 10**6, np.uint8)

    def action_masks(self):
        return [False, True]


class Diverging(Counter):
    def step(self, action):
        seen, *rest = super().step(action)
        if self.t == 3:
            raise ArithmeticError("it diverged")
        return seen * (np.nan if self.t == 2 else 1), *rest
