"""Between Gymnasium's spaces and ours."""

from typing import Any

import gymnasium as gym
import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.base.errors import UsageError
from greenroom_core.spaces.kinds import (
    Box,
    DictSpace,
    Discrete,
    MultiBinary,
    MultiDiscrete,
    Space,
    TupleSpace,
)


def from_gym(space: object, where: str) -> Space:
    try:
        match space:
            case gym.spaces.Discrete():
                return Discrete(int(space.n), int(space.start))
            case gym.spaces.Box():
                return Box(space.shape, _compact(space.low), _compact(space.high))
            case gym.spaces.MultiDiscrete():
                return MultiDiscrete(np.array(space.nvec), np.array(space.start))
            case gym.spaces.MultiBinary():
                return MultiBinary(tuple(map(int, space.shape)))
            case gym.spaces.Tuple():
                return TupleSpace(
                    tuple(from_gym(part, f"{where}[{i}]") for i, part in enumerate(space.spaces))
                )
            case gym.spaces.Dict():
                if odd := [key for key in space.spaces if not isinstance(key, str)]:
                    raise ValueError(f"its key {odd[0]!r} is not a string")
                return DictSpace.of({key: from_gym(part, f"{where}[{key!r}]") for key, part in space.items()})
    except UsageError:
        raise
    except ValueError as error:
        raise UsageError(f"The env's {where} cannot be used: {error}.") from None
    raise UsageError(
        f"The env's {where} is {space if isinstance(space, gym.Space) else type_name(space)}. Greenroom "
        "takes gymnasium's Box, Discrete, MultiDiscrete and MultiBinary, and Dicts and Tuples of them. A "
        "wrapper can turn it into those, or leave it out."
    )


def to_gym(space: Space) -> gym.Space[Any]:
    match space:
        case Discrete():
            return gym.spaces.Discrete(space.n, start=space.start)
        case MultiDiscrete():
            return gym.spaces.MultiDiscrete(space.nvec, space.dtype.type, start=space.start)
        case MultiBinary():
            return gym.spaces.MultiBinary(space.shape[0] if len(space.shape) == 1 else space.shape)
        case TupleSpace():
            return gym.spaces.Tuple(map(to_gym, space.parts))
        case DictSpace():
            return gym.spaces.Dict({key: to_gym(part) for key, part in space.items()})
    low, high = (np.broadcast_to(bound, space.shape).copy() for bound in (space.low, space.high))
    return gym.spaces.Box(low, high, space.shape, space.dtype.type)


def _compact(bound: Array) -> Array:
    return bound.ravel()[:1].reshape(()) if bound.size and (bound == bound.flat[0]).all() else bound


def type_name(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
