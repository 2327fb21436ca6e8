"""The wrappers that the user names."""

import inspect
import tomllib
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv

from greenroom_core.base.errors import UsageError
from greenroom_core.envs.adapters import table
from greenroom_core.protocol.messages import EnvRecipe
from greenroom_core.spaces.masks import KEY
from greenroom_core.user_code import importing


class Wrappers:
    """Imports those of the recipe."""

    def __init__(self, recipe: EnvRecipe, folders: Sequence[str]) -> None:
        self._env_name = recipe.name
        self._wrappers = [
            (each.name, importing.load_callable(each.name, folders), tomllib.loads(each.args))
            for each in recipe.wrappers
        ]

    def put_on(self, env: object) -> object:
        if self._wrappers and isinstance(env, gym.Env) and _holds_mask(env.observation_space):
            env = _MaskInInfo(env)
        for name, wrapper, args in self._wrappers:
            try:
                inspect.signature(wrapper).bind(env, **args)
            except TypeError as error:
                raise UsageError(f"The arguments of the wrapper {name} do not fit it: {error}.") from None
            if isinstance(env, VectorEnv) and isinstance(wrapper, type) and issubclass(wrapper, gym.Wrapper):
                raise UsageError(
                    f"{self._env_name} is a vector env, and the wrapper {name} is for single envs."
                )
            wrapped = wrapper(env, **args)
            env = table.adapter_for(wrapped, f"The wrapper {name}").convert(wrapped)
        return env


def _holds_mask(space: object) -> bool:
    return isinstance(space, gym.spaces.Dict) and KEY in space.spaces


class _MaskInInfo(gym.Wrapper[Any, Any, Any, Any]):
    """Wrappers flatten, stack and filter observations, and a mask that is in one must outlive that."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        seen, info = self.env.reset(seed=seed, options=options)
        return seen, {**info, KEY: seen[KEY]}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        seen, reward, terminated, truncated, info = self.env.step(action)
        return seen, reward, terminated, truncated, {**info, KEY: seen[KEY]}
