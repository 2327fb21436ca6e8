"""How an env is brought to render pictures, and how they are got from it."""

import contextlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gymnasium.vector import SyncVectorEnv, VectorEnv

from greenroom_core.envs.forms import AnyEnv, simulator_of

PICTURES = "rgb_array"  # The render mode.


def _render_modes(env: Any) -> Sequence[str]:
    metadata = getattr(env, "metadata", None)
    return (metadata.get("render_modes") or ()) if isinstance(metadata, Mapping) else ()


def takes_pictures_mode(factory: Callable[..., Any]) -> bool:
    try:
        inspect.signature(factory).bind_partial(render_mode=PICTURES)
    except (TypeError, ValueError):
        return False
    return PICTURES in (_render_modes(factory) or [PICTURES])


def switch_to_pictures(env: Any) -> None:
    """For an env whose factory gave it another render mode, or none. Most read theirs only in render()."""
    inner = getattr(env, "unwrapped", env)
    for each in inner.envs if isinstance(inner, SyncVectorEnv) else ():
        switch_to_pictures(each)
    if PICTURES in _render_modes(inner):
        with contextlib.suppress(AttributeError):  # It may be a property.
            inner.render_mode = PICTURES


def renderer_of(env: AnyEnv) -> Callable[[], Any] | None:
    """Of a vector, that of its first env."""
    if isinstance(env, SyncVectorEnv):
        return env.envs[0].render
    if isinstance(env, VectorEnv):
        return lambda: _first(env.render())
    return getattr(simulator_of(env), "render", None)


def declared_fps(env: AnyEnv) -> Any:
    return (getattr(simulator_of(env), "metadata", None) or {}).get("render_fps")


def _first(frames: Any) -> Any:
    batch = isinstance(frames, list | tuple) or getattr(frames, "ndim", 0) == 4
    return next(iter(frames), None) if batch else frames
