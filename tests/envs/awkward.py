"""Envs that keep to Gymnasium's contract only just, or are very large, or get stuck."""

import threading
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import exotic


class Untidy(gym.Env):
    """It declares float32, and gives float64 and a list."""

    observation_space = spaces.Dict(
        dial=spaces.Box(0, 1, (1,)), eye=spaces.Box(0, 255, (8, 8, 1), np.uint8), knob=spaces.Box(0, 1, (1,))
    )
    action_space = spaces.Box(np.float32([0, 10]), np.float32([1, 100]))

    def reset(self, *, seed=None, options=None):
        return {"dial": np.float64([0.1]), "eye": np.full((8, 8, 1), 200, np.uint8), "knob": [0.3]}, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.reset()[0], float(action[0]), True, False, {}


class Lock(gym.Env):
    """Pays 1 for each part of its combination."""

    observation_space = spaces.Discrete(1)

    def __init__(self, kind):
        self.kind = kind
        self.action_space = {
            "tuple": spaces.Tuple([spaces.Discrete(3), spaces.Box(0, 4, (1,))]),
            "grid": spaces.MultiDiscrete([[2, 3], [4, 2]]),
        }[kind]

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        assert self.action_space.contains(action)
        right = [action[0] == 2, action[1][0] > 3] if self.kind == "tuple" else action == [[1, 0], [3, 1]]
        return 0, float(np.sum(right)), True, False, {}


class Glitchy(gym.Env):
    """It pays 1 a step. `glitches` says what it gives instead, once each, by the steps of its life."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)

    def __init__(self, glitches, length=10):
        self.glitches, self.length, self.steps = glitches, length, 0

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return [0.5], {}

    def step(self, action):
        self.t, self.steps = self.t + 1, self.steps + 1
        seen, reward = map(float, self.glitches.get(str(self.steps), "0.5 1").split())
        return [seen], reward, self.t == self.length, False, {}


class Sticky(Glitchy):
    """Each of its calls blocks for ever the first time, as the files in `marks` remember."""

    def __init__(self, marks):
        super().__init__({})
        self.marks = Path(marks)
        self.stick("constructor")

    def reset(self, **arguments):
        self.stick("reset")
        return super().reset(**arguments)

    def step(self, action):
        self.stick("step")
        return super().step(action)

    def stick(self, call):
        if not (self.marks / call).exists():
            (self.marks / call).touch()
            threading.Event().wait()


class Cornered(exotic.Picky):
    """One step leaves it with no legal action."""

    def reset(self, **arguments):
        if self.steps == self.empty_at:
            self.empty_at = None
        return super().reset(**arguments)

    def step(self, action):
        seen, reward, over, cut, info = super().step(action)
        return seen, reward, over and self.steps != self.empty_at, cut, info


class Vast(gym.Env):
    """It never ends, and each observation is new. A step lasts for as long as the file `gate-INDEX` does."""

    action_space = spaces.Discrete(2)

    def __init__(self, index, size):
        self.observation_space, self.gate, self.t = spaces.Box(0, 1, (size,)), Path(f"gate-{index}"), 0

    def reset(self, *, seed=None, options=None):
        return np.zeros(self.observation_space.shape, np.float32), {}

    def step(self, action):
        while self.gate.exists():
            self.gate.with_suffix(".reached").touch()
            time.sleep(0.05)
        self.t += 1
        return np.full(self.observation_space.shape, self.t % 7 / 7, np.float32), 1.0, False, False, {}
