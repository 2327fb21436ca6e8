"""Envs that render, or fail to, in the ways that users' envs do."""

import os
import signal

import gymnasium as gym
import numpy as np

import exotic
import zoo


class Lamp(zoo.Counter):
    """Its picture, of odd sides, is 40 redder with each step."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode=None, crash_at=None, **counter):
        super().__init__(**counter)
        self.render_mode, self.crash_at = render_mode, crash_at

    def render(self):
        if self.t == self.crash_at:
            os.kill(os.getpid(), signal.SIGKILL)
        return glow(self.t) if self.render_mode == "rgb_array" else None


def glow(steps):
    return np.full((101, 203, 3), (40 * steps % 256, 100, 0), np.uint8)


def bare():
    return gym.wrappers.TimeLimit(Lamp(), 10)


def for_humans():
    return Lamp("human")


def passing_on(**arguments):
    return Lamp(**arguments)


def passing_on_in_vain(**arguments):
    return (lambda: Lamp())(**arguments)


def vector(mode):
    makers = [lambda length=length: zoo.Copying(Lamp(length=length)) for length in (3, 2)]
    return gym.vector.SyncVectorEnv(makers, autoreset_mode=gym.vector.AutoresetMode[mode])


class Broken(Lamp):
    def render(self):
        raise RuntimeError("no OpenGL")


class Race(exotic.Relay):
    def __init__(self, render_mode=None):
        super().__init__(runners=3)
        self.render_mode = render_mode

    def render(self):
        return glow(self.t) if self.render_mode == "rgb_array" else None


gym.register("Catch-v0", exotic.Catch)
