"""Lets an env whose `reset` lacks `seed` or `options` be called with both."""

import contextlib
import inspect
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import SyncVectorEnv, VectorWrapper

from greenroom_core.base.errors import UsageError

_BOTH = {"seed", "options"}


def fit_resets(layer: Any, *, old_gym: bool = False) -> None:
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
            fit_resets(each)
    elif isinstance(layer, gym.Wrapper | VectorWrapper) or (old_gym and layer is not layer.unwrapped):
        fit_resets(layer.env, old_gym=old_gym)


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
