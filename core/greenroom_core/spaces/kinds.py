"""Observation and action spaces as plain data, so that the learner needs no Gymnasium.

`shape` and `dtype` are those of a member as it is stored. `packing` says how a nested one is. `size` is how
many numbers a network takes or gives for one: a Box's values, and each choice of a whole number. No space
can be made that is over the limits, wherever it is read from.
"""

import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from greenroom_core.base import limits
from greenroom_core.base.arrays import DTYPES, Array


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) > limits.SPACE_AXES:
        raise ValueError(f"a shape of {len(shape)} axes is over the limit of {limits.SPACE_AXES}")
    if min(shape, default=1) < 1:
        raise ValueError(f"the shape {list(shape)} is empty")
    _check_size(math.prod(shape), f"the shape {list(shape)}")


def _check_size(size: float, what: str) -> None:
    if size > limits.SPACE_VALUES:
        raise ValueError(f"{what} is over the limit of {limits.SPACE_VALUES:,} values in a space")


@dataclass(frozen=True, eq=False)
class Box:
    """Arrays of one shape. A bound has that shape, or is a scalar that holds for every element."""

    shape: tuple[int, ...]
    low: Array
    high: Array

    def __post_init__(self) -> None:
        if self.low.dtype.name not in DTYPES or self.high.dtype != self.low.dtype:
            raise ValueError(f"a Box cannot have the dtype {self.high.dtype}")
        check_shape(self.shape)
        if not {self.low.shape, self.high.shape} <= {(), self.shape}:
            raise ValueError(f"a Box of shape {self.shape} has bounds of another shape")
        if not np.all((self.low <= self.high) & (self.low < np.inf) & (self.high > -np.inf)):
            raise ValueError("a Box must have finite numbers between its bounds")

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.low.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        low, high = (
            np.array2string(bound, threshold=8, separator=", ", formatter={"float_kind": "{:g}".format})
            for bound in (self.low, self.high)
        )
        return f"Box({low}, {high}, {self.shape}, {self.dtype})".replace("\n", "")


@dataclass(frozen=True)
class Discrete:
    """The integers from `start` to `start + n - 1`."""

    n: int
    start: int = 0
    shape = ()
    dtype = np.dtype(np.int64)

    def __post_init__(self) -> None:
        if self.n < 1:
            raise ValueError("a Discrete space needs at least one member")
        _check_size(self.n, str(self))
        if not -(2**63) <= self.start <= 2**63 - self.n:
            raise ValueError(f"the members of {self} do not fit int64")

    @property
    def size(self) -> int:
        return self.n

    @property
    def counts(self) -> Array:
        """How many values each of its whole numbers can take."""
        return np.array([self.n])

    def holds(self, values: Array) -> bool:
        if values.size == 1:  # The usual case, in a tenth of the time.
            return bool(self.start <= (value := values.item()) < self.start + self.n and value % 1 == 0)
        return bool(np.all((values >= self.start) & (values < self.start + self.n) & (values % 1 == 0)))

    def __str__(self) -> str:
        return f"Discrete({self.n}, start={self.start})" if self.start else f"Discrete({self.n})"


@dataclass(frozen=True, eq=False)
class MultiDiscrete:
    """An array of integers, each from its `start` to `start + nvec - 1`."""

    nvec: Array
    start: Array

    def __post_init__(self) -> None:
        alike = (self.nvec.shape, self.nvec.dtype) == (self.start.shape, self.start.dtype)
        if not (alike and self.nvec.dtype.kind in "iu" and self.nvec.size and self.nvec.min() >= 1):
            raise ValueError("a MultiDiscrete space needs positive whole numbers, and a start for each")
        check_shape(self.shape)
        _check_size(self.nvec.sum(dtype=float), "a MultiDiscrete space")
        if (self.start > np.iinfo(self.dtype).max - (self.nvec - 1)).any():
            raise ValueError(f"the members of a MultiDiscrete space do not fit its {self.dtype}")

    @property
    def size(self) -> int:
        return int(self.nvec.sum())

    @property
    def shape(self) -> tuple[int, ...]:
        return self.nvec.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.nvec.dtype

    @property
    def counts(self) -> Array:
        return self.nvec.ravel().astype(np.int64)

    def holds(self, values: Array) -> bool:
        return bool(
            np.all((values >= self.start) & (values <= self.start + (self.nvec - 1)) & (values % 1 == 0))
        )

    def __str__(self) -> str:
        start = f", start={self.start.tolist()}" if self.start.any() else ""
        return f"MultiDiscrete({self.nvec.tolist()}{start})"


@dataclass(frozen=True)
class MultiBinary:
    shape: tuple[int, ...]
    start = 0
    dtype = np.dtype(np.int8)

    def __post_init__(self) -> None:
        check_shape(self.shape)
        _check_size(self.size, str(self))

    @property
    def size(self) -> int:
        return 2 * math.prod(self.shape)

    @property
    def counts(self) -> Array:
        return np.full(math.prod(self.shape), 2)

    def holds(self, values: Array) -> bool:
        return bool(np.all((values == 0) | (values == 1)))

    def __str__(self) -> str:
        return f"MultiBinary({list(self.shape)})"


Plain = Box | Discrete | MultiDiscrete | MultiBinary


class Leaf(NamedTuple):
    path: str  # Such as ['arm'][0]. It is empty in a space that is not nested.
    space: Plain


@dataclass(frozen=True, eq=False)
class Nested:
    parts: tuple["Space", ...]
    dtype = np.dtype(np.uint8)

    def __post_init__(self) -> None:
        if not self.parts:
            raise ValueError("a Dict or Tuple cannot be empty")
        if self.depth > limits.SPACE_NESTING:
            raise ValueError(f"it is nested beyond the limit of {limits.SPACE_NESTING} levels")
        _check_size(self.size, "a Dict or Tuple")

    @functools.cached_property
    def depth(self) -> int:
        return 1 + max((part.depth for part in self.parts if isinstance(part, Nested)), default=0)

    @functools.cached_property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def items(self) -> list[tuple[Any, "Space"]]:
        return list(enumerate(self.parts))

    @functools.cached_property
    def leaves(self) -> tuple[Leaf, ...]:
        return tuple(
            Leaf(f"[{key!r}]{path}", leaf) for key, part in self.items() for path, leaf in leaves(part)
        )

    @functools.cached_property
    def record(self) -> np.dtype[Any]:
        return np.dtype([(str(i), leaf.dtype, leaf.shape) for i, (_, leaf) in enumerate(self.leaves)])

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.record.itemsize,)


@dataclass(frozen=True, eq=False)
class TupleSpace(Nested):
    def __str__(self) -> str:
        return f"Tuple({', '.join(map(str, self.parts))})"


@dataclass(frozen=True, eq=False)
class DictSpace(Nested):
    """Its keys are sorted, because two of Gymnasium's Dicts are equal whatever their order."""

    keys: tuple[str, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        if list(self.keys) != sorted(set(self.keys)) or len(self.keys) != len(self.parts):
            raise ValueError("a Dict needs a key for each part, in sorted order")
        if any(key.encode(errors="replace").decode() != key for key in self.keys):
            raise ValueError("a Dict's keys must be valid Unicode")

    @classmethod
    def of(cls, parts: dict[str, "Space"]) -> Self:
        return cls(tuple(parts[key] for key in sorted(parts)), tuple(sorted(parts)))

    def items(self) -> list[tuple[Any, "Space"]]:
        return list(zip(self.keys, self.parts, strict=True))

    def __str__(self) -> str:
        return f"Dict({', '.join(f'{key!r}: {part}' for key, part in self.items())})"


Space = Box | Discrete | MultiDiscrete | MultiBinary | TupleSpace | DictSpace


def leaves(space: Space) -> tuple[Leaf, ...]:
    return space.leaves if isinstance(space, Nested) else (Leaf("", space),)


def counts(space: Space) -> Array:
    """How many values each of its whole numbers can take, over all of its leaves."""
    each = [leaf.counts for _, leaf in leaves(space) if not isinstance(leaf, Box)]
    return np.concatenate([np.zeros(0, np.int64), *each])


@dataclass(frozen=True, eq=False)
class Spaces:
    observation: Space
    action: Space

    def __post_init__(self) -> None:
        # A policy pads each whole number's choices to the most that any has.
        wholes = [leaf for _, leaf in leaves(self.action) if not isinstance(leaf, Box)]
        padded = sum(math.prod(leaf.shape) for leaf in wholes) * max(map(_most_choices, wholes), default=0)
        _check_size(padded, "the action's count of whole numbers, times the most choices of one,")

    def difference(self, expected: "Spaces") -> str | None:
        """Why a policy for `expected` cannot run here, or None if it can.

        Observation bounds may differ: the policy never reads them, and envs often take them from data.
        """
        if not _same(self.observation, expected.observation, bounds=False):
            return f"its observations are {self.observation}, but the run's are {expected.observation}"
        if not _same(self.action, expected.action, bounds=True):
            return f"its actions are {self.action}, but the run's are {expected.action}"
        return None


def _most_choices(space: Plain) -> int:
    if isinstance(space, MultiDiscrete):
        return int(space.nvec.max())
    return space.n if isinstance(space, Discrete) else 2


def _same(a: Space, b: Space, *, bounds: bool) -> bool:
    if isinstance(a, Nested) and isinstance(b, Nested):
        return [leaf.path for leaf in a.leaves] == [leaf.path for leaf in b.leaves] and all(
            _same(ours.space, theirs.space, bounds=bounds)
            for ours, theirs in zip(a.leaves, b.leaves, strict=True)
        )
    if isinstance(a, MultiDiscrete) and isinstance(b, MultiDiscrete):
        return a.dtype == b.dtype and np.array_equal(a.nvec, b.nvec) and np.array_equal(a.start, b.start)
    if not (isinstance(a, Box) and isinstance(b, Box)):
        return a == b
    if (a.shape, a.dtype) != (b.shape, b.dtype):
        return False
    return not bounds or bool(np.all(a.low == b.low) and np.all(a.high == b.high))
