"""Calls into one env, watched by the pulse and held to Gymnasium's contract."""

from typing import Any

import numpy as np

from greenroom_core.arrays import Array
from greenroom_core.envs import AnyEnv
from greenroom_core.errors import GreenroomError
from greenroom_core.spaces import Discrete, Space
from greenroom_core.supervision.pulse import Call, Pulse


class BrokenContract(GreenroomError):
    pass


def reset(
    env: AnyEnv, seed: int | None, options: dict[str, Any] | None, pulse: Pulse, lane: int = 0
) -> tuple[Any, Any]:
    pulse.enter(Call.RESET, lane)
    result = env.reset(seed=seed, options=options)
    pulse.leave(lane)
    if not (isinstance(result, tuple) and len(result) == 2):
        raise BrokenContract(f"The env's reset() must return (observation, info), not {_brief(result)}.")
    return result


def step(env: AnyEnv, action: Any, pulse: Pulse, lane: int = 0) -> tuple[Any, Any, Any, Any, Any]:
    pulse.enter(Call.STEP, lane)
    result = env.step(action)
    pulse.leave(lane)
    if not (isinstance(result, tuple | list) and len(result) == 5):
        raise BrokenContract(
            "The env's step() must return (observation, reward, terminated, truncated, info), not "
            f"{_brief(result)}. The shimmy package adapts envs that were written for the old Gym."
        )
    return result


def close(env: AnyEnv, pulse: Pulse, lane: int = 0) -> None:
    pulse.enter(Call.CLOSE, lane)
    env.close()
    pulse.leave(lane)


def observation(value: Any, space: Space, rows: tuple[int, ...] = ()) -> Array:
    """`value` in the space's dtype. It may still be the env's own buffer."""
    array = shaped("observation", value, (*rows, *space.shape), space.dtype)
    if isinstance(space, Discrete) and not space.holds(array):
        raise BrokenContract(f"The env gave the observation {array}, which is not in its space, {space}.")
    return array


def reward(value: Any) -> float:
    return value if isinstance(value, float) else float(shaped("reward", np.squeeze(value), (), np.float64))


def shaped(what: str, value: Any, shape: tuple[int, ...], dtype: Any) -> Array:
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "biuf":
            raise ValueError
    except (TypeError, ValueError):
        raise BrokenContract(f"The env's {what} must be numeric, not {_brief(value)}.") from None
    if array.shape != shape:
        raise BrokenContract(f"The env's {what} has shape {array.shape}, but should have {shape}.")
    return array.astype(dtype, copy=False)


def _brief(value: object) -> str:
    return f"{len(value)} values" if isinstance(value, tuple) else repr(value)[:80]
