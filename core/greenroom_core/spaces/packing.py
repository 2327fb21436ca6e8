"""A member of any space as one array, so that nested spaces travel and are stored as plain ones are.

A Dict's or a Tuple's member is the bytes of its leaves, one after another. Each leaf keeps its own dtype.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.spaces.kinds import (
    Box,
    DictSpace,
    Discrete,
    Nested,
    Space,
    TupleSpace,
    leaves,
)


def views(space: Space, packed: Array) -> list[Array]:
    """Each leaf, with the leading axes of `packed`."""
    if not isinstance(space, Nested):
        return [packed]
    records = np.ascontiguousarray(packed).view(space.record)[..., 0]
    return [records[name] for name in space.record.names or ()]


def pack(space: Space, arrays: Sequence[Array]) -> Array:
    if not isinstance(space, Nested):
        return arrays[0]
    first = leaves(space)[0].space
    packed = np.empty((*arrays[0].shape[: arrays[0].ndim - len(first.shape)], *space.shape), np.uint8)
    for view, array in zip(views(space, packed), arrays, strict=True):
        view[...] = array
    return packed


def pick(space: Space, value: Any, path: str = "") -> list[Any]:
    """The leaves of a value that is nested as the space is. Raises ValueError, which begins with the path."""
    if isinstance(space, DictSpace):
        if not hasattr(value, "keys"):  # A row of a table has them too.
            raise ValueError(f"{path} must be a dict with the keys {list(space.keys)}, not {_kind(value)}")
        if missing := [key for key in space.keys if key not in value]:
            raise ValueError(f"{path} lacks the key {missing[0]!r}")
    elif not isinstance(space, TupleSpace):
        return [value]
    elif not (isinstance(value, tuple | list) or np.ndim(value)) or len(value) != len(space.parts):
        raise ValueError(f"{path} must be a tuple of {len(space.parts)}, not {_kind(value)}")
    return [leaf for key, part in space.items() for leaf in pick(part, value[key], f"{path}[{key!r}]")]


def nest(space: Space, values: Iterator[Any]) -> Any:
    """The reverse of `pick`."""
    if isinstance(space, DictSpace):
        return {key: nest(part, values) for key, part in space.items()}
    return (
        tuple(nest(part, values) for part in space.parts) if isinstance(space, TupleSpace) else next(values)
    )


def unpack(space: Space, packed: Array) -> Any:
    """As Gymnasium has it, for one member or for a batch. It shares no memory with `packed`."""
    if isinstance(space, Discrete):
        return packed.copy()[()]
    if not isinstance(space, Nested):
        return packed.copy()
    pairs = zip(leaves(space), views(space, packed), strict=True)
    return nest(
        space, (view.copy()[()] if isinstance(leaf.space, Discrete) else view.copy() for leaf, view in pairs)
    )


def outside_space(space: Space, packed: Array) -> str | None:
    """Says which whole number is outside its space, if one is. A Box's bounds are not checked."""
    for leaf, view in zip(leaves(space), views(space, packed), strict=True):
        if not (isinstance(leaf.space, Box) or leaf.space.holds(view)):
            return (
                f"{leaf.path} {np.array2string(view, threshold=20)}, which is not in its space, {leaf.space}"
            )
    return None


def sound(space: Space, packed: Array) -> bool:
    finite = all(np.isfinite(view).all() for view in views(space, packed) if view.dtype.kind == "f")
    return finite and outside_space(space, packed) is None


def any_member(space: Space) -> Array:
    def of(leaf: Any) -> Array:
        value = np.clip(0, leaf.low, leaf.high) if isinstance(leaf, Box) else leaf.start
        return np.full(leaf.shape, value, leaf.dtype)

    return pack(space, [of(leaf.space) for leaf in leaves(space)])


def _kind(value: Any) -> str:
    return f"a {type(value).__name__}" + (f" of {len(value)}" if isinstance(value, tuple | list) else "")
