"""An env of the old Gym, and an id in its registry."""

import inspect
import sys
from collections.abc import Sequence
from typing import Any

import gymnasium as gym

from greenroom_core.envs.adapters.adapter import Adapter, Builder
from greenroom_core.envs.adapters.factory import FactoryBuilder
from greenroom_core.envs.forms import Env
from greenroom_core.envs.older_resets import fit_resets
from greenroom_core.protocol.messages import EnvRecipe
from greenroom_core.user_code import importing


class OldGymAdapter(Adapter):
    def find(self, recipe: EnvRecipe, folders: Sequence[str]) -> Builder | None:
        """Only module:Id-v0, where the module has imported the old Gym and registered the id."""
        where, _, env_id = recipe.name.rpartition(":")
        if not where:
            return None
        importing.load_module(where, folders)
        if (old := sys.modules.get("gym")) is None or env_id in gym.registry:
            return None
        if env_id not in getattr(old.envs.registry, "env_specs", old.envs.registry):
            return None
        # Gym 0.24 brought a checker that fails under NumPy 2.
        unchecked = {"disable_env_checker": True} if hasattr(old.wrappers, "env_checker") else {}
        return FactoryBuilder(recipe.name, lambda **arguments: old.make(env_id, **unchecked, **arguments))

    def takes(self, built: object) -> bool:
        return any((kind.__module__, kind.__name__) == ("gym.core", "Env") for kind in type(built).__mro__)

    def convert(self, built: Any) -> Env:
        fit_resets(built, old_gym=True)
        return _OldGym(built)


class _OldGym(gym.Env[Any, Any]):
    def __init__(self, env: Any) -> None:
        self.old, self.render_mode = env, getattr(env, "render_mode", None)
        self.observation_space, self.action_space = _space(env.observation_space), _space(env.action_space)
        self.metadata = {
            "render_modes": env.metadata.get("render_modes") or env.metadata.get("render.modes", [])
        }
        self.action_masks = getattr(env.unwrapped, "action_masks", None)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        result = self.old.reset(seed=seed, options=options)
        pair = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
        return result if pair else (result, {})

    def step(self, action: Any) -> Any:
        if len(result := self.old.step(action)) != 4:
            return result
        seen, reward, done, info = result
        truncated = bool(done and isinstance(info, dict) and info.get("TimeLimit.truncated"))
        return seen, reward, done and not truncated, truncated, info

    def render(self) -> Any:
        if self.render_mode and "mode" in inspect.signature(self.old.unwrapped.render).parameters:
            return self.old.render(mode=self.render_mode)
        if self.render_mode != getattr(self.old, "render_mode", None):
            self.old.unwrapped.render_mode = self.render_mode
        return self.old.render() if self.render_mode else None

    def close(self) -> None:
        self.old.close()


def _space(space: Any) -> Any:
    """One of another kind stays as it is, and is refused by name."""
    kinds = {kind.__name__ for kind in type(space).__mro__ if kind.__module__.startswith("gym.")}
    if "Box" in kinds:
        return gym.spaces.Box(space.low, space.high, space.shape, space.dtype)
    if "Discrete" in kinds:
        return gym.spaces.Discrete(space.n, start=getattr(space, "start", 0))
    if "MultiDiscrete" in kinds:
        return gym.spaces.MultiDiscrete(space.nvec, space.dtype)
    if "MultiBinary" in kinds:
        return gym.spaces.MultiBinary(space.n)
    if "Tuple" in kinds:
        return gym.spaces.Tuple(map(_space, space.spaces))
    if "Dict" in kinds:
        return gym.spaces.Dict({key: _space(part) for key, part in space.spaces.items()})
    return space
