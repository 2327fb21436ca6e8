"""An env that mostly sleeps. Each observation names its step, and each step is written down.

A file `trouble-SERVICE` among the evidence makes that service's envs go wrong in the way that it names.
"""

import contextlib
import os
import secrets
import subprocess
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

_EPISODE_STEPS, _SCORED_STEPS, _WARM_UP_STEPS = 10, 2, 3

if "CAMPAIGN_LACKS_A_PACKAGE" in os.environ:
    import a_package_that_this_machine_lacks  # noqa: F401


class RecordingEnv(gym.Env):
    observation_space = gym.spaces.Box(0, 2**40, (2,), np.float64)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, seconds=0.06):
        evidence, self._service = Path(os.environ["CAMPAIGN_EVIDENCE"]), os.environ["CAMPAIGN_SERVICE"]
        self._log = (evidence / "taken.log").open("ab", buffering=0)
        self._seconds, self._hurry = seconds, evidence / "hurry"
        self._trouble = evidence / f"trouble-{self._service}"
        self._name, self._steps = secrets.randbits(40), 0
        self._helper = subprocess.Popen(["sleep", "infinity"])  # Left for Greenroom to end.

    def reset(self, *, seed=None, options=None):
        self._fault = ""
        with contextlib.suppress(FileNotFoundError):
            self._fault = self._trouble.read_text()
        if self._fault == "bad seed" and options and seed is not None:
            first = self._trouble.with_suffix(".seed")
            if not first.exists():
                first.write_text(str(seed))
            if first.read_text() == str(seed):
                raise ValueError("no room \x1b]0;title\x07 for the layout")
        self._scoring, self._start = bool(options), self._steps
        self._end = self._steps + (_SCORED_STEPS if self._scoring else _EPISODE_STEPS)
        return self._observation(), {}

    def step(self, action):
        if not self._hurry.exists():
            time.sleep(self._seconds)
        line = f"{self._name} {self._steps} {time.monotonic()} {self._service} {self._scoring:d}\n"
        self._log.write(line.encode())
        self._steps += 1
        return (
            self._observation(),
            float(action),
            self._steps == self._end and not self._blown_up(),
            False,
            {},
        )

    def _blown_up(self):
        """Then the episode never ends by itself."""
        return self._fault == "blow up" and not self._scoring and self._steps - self._start >= _WARM_UP_STEPS

    def _observation(self):
        warming = (
            self._fault == "warm up" and not self._scoring and self._steps - self._start < _WARM_UP_STEPS
        )
        return np.array([self._name, np.nan if warming or self._blown_up() else self._steps], np.float64)
