"""Envs written for an earlier interface: a `reset` without `seed` or `options`, and the old Gym's classes."""

import contextlib
import inspect
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import SyncVectorEnv, VectorWrapper

from greenroom_core.base.errors import UsageError

_BOTH = {"seed", "options"}


def adapted(env: Any) -> Any:
    """The env itself, unless it is the old Gym's."""
    old = any((kind.__module__, kind.__name__) == ("gym.core", "Env") for kind in type(env).__mro__)
    _fit_resets(env, old=old)
    return _OldGym(env) if old else env


def _fit_resets(layer: Any, *, old: bool) -> None:
    """On each instance, since Gymnasium's own wrappers pass both arguments down."""
    with contextlib.suppress(AttributeError, TypeError, ValueError):  # Native code need have no signature.
        takes = inspect.signature(layer.reset).parameters
        named = set(takes)
        anything = any(each.kind is each.VAR_KEYWORD for each in takes.values())
        # One that has a method `seed` may well take any argument, and heed none.
        by_method = layer is getattr(layer, "unwrapped", layer) and callable(getattr(layer, "seed", None))
        if not (named >= _BOTH or (anything and (not by_method or "seed" in named))):
            layer.reset = _fitted(layer, layer.reset, _BOTH if anything else named, "seed" in named)
    if isinstance(layer, SyncVectorEnv):
        for each in layer.envs:
            _fit_resets(each, old=False)
    elif isinstance(layer, gym.Wrapper | VectorWrapper) or (old and layer is not layer.unwrapped):
        _fit_resets(layer.env, old=old)


def _fitted(env: Any, reset: Any, takes: set[str], heeds_seed: bool) -> Any:
    def fitted(seed: int | None = None, options: Any = None) -> Any:
        if options and "options" not in takes:
            raise UsageError(f"There are reset options, but {type(env).__name__}.reset() takes no `options`.")
        if seed is not None and not heeds_seed:
            inner = getattr(env, "unwrapped", env)
            if callable(getattr(inner, "seed", None)):
                inner.seed(seed)
            elif isinstance(inner, gym.Env):
                inner.np_random = np.random.default_rng(seed)
        return reset(
            **{name: value for name, value in (("seed", seed), ("options", options)) if name in takes}
        )

    return fitted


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
