"""The wrappers that Greenroom itself puts on an env. Each goes only on one that needs it."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper

from greenroom_core.spaces.masks import KEY


def under_wrappers(env: Any) -> Any:
    """For an env that the user's wrappers are about to go on."""
    space = env.observation_space if isinstance(env, gym.Env) else None
    return _MaskInInfo(env) if isinstance(space, gym.spaces.Dict) and KEY in space.spaces else env


def over_wrappers(env: Any) -> Any:
    if isinstance(env, VectorEnv):
        inner = env.unwrapped
        if isinstance(inner, SyncVectorEnv) and inner.autoreset_mode is AutoresetMode.SAME_STEP:
            inner.envs = [
                _KeepsLastObservation(each) if isinstance(each, gym.Env) else each for each in inner.envs
            ]
        return _DeclaredVectorActions(env) if is_narrow(getattr(env, "single_action_space", None)) else env
    return _DeclaredActions(env) if is_narrow(getattr(env, "action_space", None)) else env


def is_narrow(space: object) -> bool:
    """Whether it has a Discrete part that does not contain an int64, which is what the policy gives."""
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        return any(map(is_narrow, space.values() if isinstance(space, gym.spaces.Dict) else space))
    return isinstance(space, gym.spaces.Discrete) and space.dtype != np.int64


def as_declared(space: Any, action: Any) -> Any:
    """One action or a batch, in the dtypes that the space declares."""
    if isinstance(space, gym.spaces.Dict):
        return {key: as_declared(part, action[key]) for key, part in space.items()}
    if isinstance(space, gym.spaces.Tuple):
        return tuple(map(as_declared, space.spaces, action))
    return np.asarray(action, space.dtype)[()] if isinstance(space, gym.spaces.Discrete) else action


class _DeclaredActions(gym.ActionWrapper[Any, Any, Any]):
    def action(self, action: Any) -> Any:
        return as_declared(self.action_space, action)


class _DeclaredVectorActions(VectorWrapper):
    def step(self, actions: Any) -> Any:
        return self.env.step(as_declared(self.single_action_space, actions))


class _KeepsLastObservation(gym.Wrapper[Any, Any, Any, Any]):
    """SyncVectorEnv keeps `final_obs` uncopied, so the reset overwrites it if the env reuses its buffer."""

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        seen, reward, terminated, truncated, info = self.env.step(action)
        return copy.deepcopy(seen) if truncated else seen, reward, terminated, truncated, info


class _MaskInInfo(gym.Wrapper[Any, Any, Any, Any]):
    """Wrappers flatten, stack and filter observations, and a mask that is in one must outlive that."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        seen, info = self.env.reset(seed=seed, options=options)
        return seen, {**info, KEY: seen[KEY]}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        seen, reward, terminated, truncated, info = self.env.step(action)
        return seen, reward, terminated, truncated, {**info, KEY: seen[KEY]}
