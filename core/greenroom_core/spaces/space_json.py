"""Spaces as the JSON that checkpoints and weights hold."""

from typing import Any

import numpy as np

from greenroom_core.base.arrays import DTYPES, Array
from greenroom_core.spaces.kinds import (
    Box,
    DictSpace,
    Discrete,
    MultiBinary,
    MultiDiscrete,
    Space,
    Spaces,
    TupleSpace,
)


def to_json(spaces: Spaces) -> dict[str, Any]:
    return {"observation": _written(spaces.observation), "action": _written(spaces.action)}


def from_json(data: Any) -> Spaces:
    """Raises ValueError for anything that `to_json` did not write."""
    try:
        with np.errstate(all="ignore"):
            return Spaces(_read(data["observation"]), _read(data["action"]))
    except (KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"its spaces are malformed: {type(error).__name__}: {error}") from None


def _written(space: Space) -> dict[str, Any]:
    if isinstance(space, Discrete):
        return {"type": "discrete", "n": space.n, "start": space.start}
    if isinstance(space, MultiDiscrete):
        numbers = {"nvec": space.nvec.tolist(), "start": space.start.tolist()}
        return {"type": "multi_discrete", **numbers, "dtype": space.dtype.name}
    if isinstance(space, MultiBinary):
        return {"type": "multi_binary", "shape": list(space.shape)}
    if isinstance(space, TupleSpace):
        return {"type": "tuple", "spaces": [_written(part) for part in space.parts]}
    if isinstance(space, DictSpace):
        return {"type": "dict", "spaces": {key: _written(part) for key, part in space.items()}}
    low, high = (np.where(np.isinf(b), np.array(None), b).tolist() for b in (space.low, space.high))
    return {"type": "box", "shape": list(space.shape), "dtype": space.dtype.name, "low": low, "high": high}


def _read(data: dict[str, Any]) -> Space:
    match data["type"]:
        case "discrete":
            return Discrete(*_whole([data["n"], data["start"]]))
        case "multi_discrete":
            return MultiDiscrete(np.array(data["nvec"], _dtype(data)), np.array(data["start"], _dtype(data)))
        case "multi_binary":
            return MultiBinary(_whole(data["shape"]))
        case "tuple":
            return TupleSpace(tuple(map(_read, data["spaces"])))
        case "dict":
            return DictSpace.of({key: _read(part) for key, part in data["spaces"].items()})

    def bound(values: Any, unbounded: float) -> Array:
        cells = np.array(values, dtype=object)
        return np.where(np.equal(cells, np.array(None)), unbounded, cells).astype(_dtype(data))

    return Box(_whole(data["shape"]), bound(data["low"], -np.inf), bound(data["high"], np.inf))


def _whole(numbers: Any) -> tuple[int, ...]:
    if not all(type(number) is int for number in numbers):
        raise TypeError("a size is not a whole number")
    return tuple(numbers)


def _dtype(data: dict[str, Any]) -> Any:
    if data["dtype"] not in DTYPES:  # NumPy would take "(99999,99999)f8", and allocate it.
        raise TypeError(f"{data['dtype']!r:.40} is not a dtype")
    return data["dtype"]
