"""How an env is brought to render pictures."""

import contextlib
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
from gymnasium.vector import SyncVectorEnv

from greenroom_core.envs.registry import Origin, factory_of

PICTURES = "rgb_array"  # The render mode.


def _render_modes(env: Any) -> Sequence[str]:
    metadata = getattr(env, "metadata", None)
    return (metadata.get("render_modes") or ()) if isinstance(metadata, Mapping) else ()


def takes_pictures_mode(origin: Origin) -> bool:
    try:
        if (factory := factory_of(origin)) is None:
            return False
        inspect.signature(factory).bind_partial(render_mode=PICTURES)
    except (TypeError, ValueError, ImportError, gym.error.DependencyNotInstalled):
        return False  # Making it will say what is missing.
    return PICTURES in (_render_modes(factory) or [PICTURES])


def switch_to_pictures(env: Any) -> None:
    """For an env whose factory gave it another render mode, or none. Most read theirs only in render()."""
    inner = getattr(env, "unwrapped", env)
    for each in inner.envs if isinstance(inner, SyncVectorEnv) else ():
        switch_to_pictures(each)
    if PICTURES in _render_modes(inner):
        with contextlib.suppress(AttributeError):  # It may be a property.
            inner.render_mode = PICTURES
