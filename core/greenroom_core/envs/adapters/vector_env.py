"""A Gymnasium vector env."""

import copy
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper

from greenroom_core.envs.action_dtypes import as_declared, is_narrow
from greenroom_core.envs.adapters.adapter import Adapter
from greenroom_core.envs.forms import Vector


class VectorAdapter(Adapter):
    def takes(self, built: object) -> bool:
        return isinstance(built, VectorEnv)

    def finish(self, wrapped: Vector, time_limit: int | None) -> Vector:
        inner = wrapped.unwrapped
        if isinstance(inner, SyncVectorEnv) and inner.autoreset_mode is AutoresetMode.SAME_STEP:
            inner.envs = [
                _KeepsLastObservation(each) if isinstance(each, gym.Env) else each for each in inner.envs
            ]
        narrow = is_narrow(getattr(wrapped, "single_action_space", None))
        return _DeclaredActions(wrapped) if narrow else wrapped


class _DeclaredActions(VectorWrapper):
    def step(self, actions: Any) -> Any:
        return self.env.step(as_declared(self.single_action_space, actions))


class _KeepsLastObservation(gym.Wrapper[Any, Any, Any, Any]):
    """SyncVectorEnv keeps `final_obs` uncopied, so the reset overwrites it if the env reuses its buffer."""

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        seen, reward, terminated, truncated, info = self.env.step(action)
        return copy.deepcopy(seen) if truncated else seen, reward, terminated, truncated, info
