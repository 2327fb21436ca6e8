"""An env that mostly sleeps. Each observation names its step, and each step is written down."""

import os
import secrets
import subprocess
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

_EPISODE_STEPS, _SCORED_STEPS = 10, 2


class Tallied(gym.Env):
    observation_space = gym.spaces.Box(0, 2**40, (2,), np.float64)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, seconds=0.06):
        evidence, self._service = Path(os.environ["CAMPAIGN_EVIDENCE"]), os.environ["CAMPAIGN_SERVICE"]
        self._tally = (evidence / "taken.log").open("ab", buffering=0)
        self._seconds, self._hurry = seconds, evidence / "hurry"
        self._name, self._steps = secrets.randbits(40), 0
        self._helper = subprocess.Popen(["sleep", "infinity"])  # Left for Greenroom to end.

    def reset(self, *, seed=None, options=None):
        self._scoring = bool(options) or self._service == "evaluator"  # It also times a few steps.
        self._end = self._steps + (_SCORED_STEPS if self._scoring else _EPISODE_STEPS)
        return self._observation(), {}

    def step(self, action):
        if not self._hurry.exists():
            time.sleep(self._seconds)
        line = f"{self._name} {self._steps} {time.monotonic()} {self._service} {self._scoring:d}\n"
        self._tally.write(line.encode())
        self._steps += 1
        return self._observation(), float(action), self._steps == self._end, False, {}

    def _observation(self):
        return np.array([self._name, self._steps], np.float64)
