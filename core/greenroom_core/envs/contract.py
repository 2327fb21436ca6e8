"""Calls into one env. The parent process can see each, and its result is held to Gymnasium's contract."""

import copy
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.base.errors import BrokenContract
from greenroom_core.envs import bad_seeds, global_generators, lost_changes, unread_options
from greenroom_core.spaces import packing
from greenroom_core.spaces.kinds import Box, Space, leaves
from greenroom_core.spaces.masks import KEY
from greenroom_core.supervision.activity import Activity, Call
from greenroom_core.user_code import env_warnings

_NUMBERS = (float, np.floating, np.integer)


def reset(
    env: Any, seed: int | None, options: dict[str, Any] | None, activity: Activity, slot: int = 0
) -> tuple[Any, Any]:
    """A seed also seeds the global generators. `info["replaced_seed"]` is one that took its place."""

    def attempt(seed: int | None) -> Any:
        if seed is not None:
            global_generators.seed(seed)
        activity.enter(Call.RESET, slot)
        try:
            return unread_options.reset(lambda given: env.reset(seed=seed, options=given), options)
        finally:
            activity.leave(slot)

    result, used = bad_seeds.reset(attempt, seed)
    if not (isinstance(result, tuple) and len(result) == 2):
        raise BrokenContract(f"The env's reset() must return (observation, info), not {_brief(result)}.")
    if used != seed and isinstance(result[1], Mapping):
        return result[0], {**result[1], "replaced_seed": used}
    return result


def step(env: Any, action: Any, activity: Activity, slot: int = 0) -> tuple[Any, Any, Any, Any, Any]:
    activity.enter(Call.STEP, slot)
    result: Any = env.step(action)
    activity.leave(slot)
    return result if type(result) is tuple and len(result) == 5 else step_result(result)


def step_result(result: Any) -> tuple[Any, Any, Any, Any, Any]:
    if not (isinstance(result, (tuple, list)) and len(result) == 5):
        raise BrokenContract(
            "The env's step() must return (observation, reward, terminated, truncated, info), not "
            f"{_brief(result)}. The shimmy package adapts envs that were written for the old Gym."
        )
    return tuple(result)


def mask_method(env: Any) -> Any:
    """The env's `action_masks`, through any wrappers, or None."""
    while env is not None and not callable(method := getattr(env, "action_masks", None)):
        env = env.env if isinstance(env, gym.Wrapper | gym.vector.VectorWrapper) else None
    return None if env is None else method


def with_mask(info: Any, method: Any) -> Any:
    """A copy, since envs reuse their info, with the mask in it wherever the env keeps that."""
    if not isinstance(info, Mapping):
        info = {}
    mask = method() if method else info.get(KEY)
    return {**info, KEY: copy.copy(mask)} if mask is not None else dict(info)


def close(env: Any, activity: Activity, slot: int = 0) -> None:
    activity.enter(Call.CLOSE, slot)
    env.close()
    activity.leave(slot)


def observation(value: Any, space: Space, rows: tuple[int, ...] = (), what: str = "observation") -> Array:
    """`value` as it is stored. It may still be the env's own buffer."""
    if isinstance(space, Box):
        if type(value) is np.ndarray and value.dtype == space.dtype and value.shape == rows + space.shape:
            return value
        return _cast(what, shaped(what, value, (*rows, *space.shape), None), space.dtype)
    try:
        values = packing.pick(space, value)
    except ValueError as error:
        raise BrokenContract(f"The env's {what}{error}.") from None
    arrays = []
    for (path, leaf), each in zip(leaves(space), values, strict=True):
        array = shaped(what + path, each, (*rows, *leaf.shape), None)
        # Before a cast can hide it.
        if not isinstance(leaf, Box) and (odd := packing.outside_space(leaf, array)):
            raise BrokenContract(f"The env gave the {what}{path}{odd}.")
        arrays.append(_cast(what + path, array, leaf.dtype))
    return packing.pack(space, arrays)


def _cast(what: str, array: Array, dtype: np.dtype[Any]) -> Array:
    cast = array.astype(dtype, copy=False)
    if array.dtype.kind == dtype.kind == "f" and array.dtype.itemsize > dtype.itemsize:
        lost_changes.see(what, array, dtype)
    elif array.dtype.kind == "f" and dtype.kind != "f" and (lost := cast != array).any():
        env_warnings.warn(
            f"dtype of {what}",
            f"The env's {what} holds {array[lost].flat[0]:g}, which its space's dtype, {dtype}, turns into "
            f"{cast[lost].flat[0]}. Declare the dtype that it has.",
        )
    return cast


def reward(value: Any) -> float:
    if isinstance(value, _NUMBERS) or (type(value) is int and value.bit_length() < 64):
        return float(value)
    return float(shaped("reward", np.squeeze(value), (), np.float64))


def shaped(what: str, value: Any, shape: tuple[int, ...], dtype: Any) -> Array:
    if type(value) is np.ndarray and value.shape == shape and value.dtype.kind in "biuf":
        return value if dtype is None else value.astype(dtype, copy=False)
    try:
        array = np.asarray(value)
        if array.dtype.kind in "OU":  # As a row of a table is, if the table also has dates or text.
            array = np.fromiter(map(float, array.flat), np.float64, array.size).reshape(array.shape)
        if array.dtype.kind not in "biuf":
            raise ValueError
    except (TypeError, ValueError, OverflowError):
        raise BrokenContract(f"The env's {what} must be numeric, not {_brief(value)}.") from None
    if array.shape != shape:
        raise BrokenContract(f"The env's {what} has shape {array.shape}, but should have {shape}.")
    return array.astype(array.dtype if dtype is None else dtype, copy=False)


def _brief(value: object) -> str:
    return f"{len(value)} values" if isinstance(value, tuple) else repr(value)[:80]
