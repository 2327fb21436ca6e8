"""Gives an env its discrete actions in the dtype that its space declares."""

from typing import Any

import gymnasium as gym
import numpy as np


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
