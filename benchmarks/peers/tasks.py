"""The peers' vector envs, in a form that needs no particular Gymnasium: each peer pins its own."""

from typing import Any, NamedTuple, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from numpy.typing import NDArray

Array = NDArray[Any]


class Step(NamedTuple):
    observations: Array  # Where an episode has ended, the first of the next.
    rewards: Array
    terminated: Array
    truncated: Array
    final: Array  # Where an episode has ended, its last observation.


class Task(Protocol):
    envs: int
    observation_space: gym.spaces.Box
    action_space: gym.spaces.Discrete

    def reset(self) -> Array: ...
    def step(self, actions: Array) -> Step: ...


class CartPoles:
    """Gymnasium's native vector form of CartPole-v1, which Greenroom uses too."""

    def __init__(self, envs: int, seed: int) -> None:
        self.envs, self._seed = envs, seed
        self._env = CartPoleVectorEnv(envs, max_episode_steps=gym.spec("CartPole-v1").max_episode_steps)
        self.observation_space = self._env.single_observation_space
        self.action_space = self._env.single_action_space

    def reset(self) -> Array:
        return self._env.reset(seed=self._seed)[0].astype(np.float32)

    def step(self, actions: Array) -> Step:
        env = self._env
        final, rewards, terminated, truncated, _ = env.step(actions)
        # Since Gymnasium 1.0 it spends the next step on the reset, which these peers would train on.
        if hasattr(env, "prev_done") and (ended := env.prev_done).any():
            env.state[:, ended] = env.np_random.uniform(env.low, env.high, (4, ended.sum()))
            env.steps[ended] = 0
            env.prev_done = np.zeros_like(ended)
        return Step(env.state.T.astype(np.float32), rewards, terminated, truncated, final)


class Table:
    """The task of examples/table_env.py with its defaults. That file needs Greenroom and Gymnasium 1.1."""

    EPISODE_STEPS, HELD_OUT, COST = 128, 0.1, 0.1

    def __init__(self, envs: int, seed: int, path: str) -> None:
        values = np.load(path, mmap_mode="r")
        self._rows = np.asarray(values[: round(len(values) * (1 - self.HELD_OUT))])
        self.envs, self._random = envs, np.random.default_rng(seed)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, values.shape[1:])
        self.action_space = gym.spaces.Discrete(3)

    def reset(self) -> Array:
        self._at = self._random.integers(len(self._rows) - self.EPISODE_STEPS, size=self.envs)
        self._steps = 0
        return self._rows[self._at]

    def step(self, actions: Array) -> Step:
        self._at += 1
        self._steps += 1
        seen, positions = self._rows[self._at], actions - 1
        rewards = (positions * seen[:, 0] - self.COST * np.abs(positions)).astype(np.float32)
        truncated = np.full(self.envs, self._steps == self.EPISODE_STEPS)
        return Step(
            self.reset() if truncated[0] else seen, rewards, np.zeros_like(truncated), truncated, seen
        )


class Pong:
    """ale-py's native vector env, whose defaults are DeepMind's preprocessing."""

    def __init__(self, envs: int, seed: int, threads: int) -> None:
        from ale_py.vector_env import AtariVectorEnv  # Only this task needs it installed.

        sticky = gym.spec("ALE/Pong-v5").kwargs["repeat_action_probability"]
        self._env = AtariVectorEnv(
            "pong", envs, num_threads=threads, repeat_action_probability=sticky, autoreset_mode="SameStep"
        )
        self.envs, self._seed = envs, seed
        self.observation_space = self._env.single_observation_space
        self.action_space = self._env.single_action_space

    def reset(self) -> Array:
        return self._env.reset(seed=self._seed)[0]

    def step(self, actions: Array) -> Step:
        seen, rewards, terminated, truncated, info = self._env.step(actions)
        return Step(seen, rewards.astype(np.float32), terminated, truncated, info.get("final_obs", seen))


def make(name: str, envs: int, seed: int, table: str, threads: int = 1) -> Task:
    if name == "pong":
        return Pong(envs, seed, threads)
    return Table(envs, seed, table) if name == "table" else CartPoles(envs, seed)
