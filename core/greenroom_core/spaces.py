"""Observation and action spaces as plain data, so that the learner needs no Gymnasium."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from greenroom_core.arrays import DTYPES, Array


@dataclass(frozen=True, eq=False)
class Box:
    """Arrays of one shape. A bound has that shape, or is a scalar that holds for every element."""

    shape: tuple[int, ...]
    low: Array
    high: Array

    def __post_init__(self) -> None:
        if self.low.dtype.name not in DTYPES or self.high.dtype != self.low.dtype:
            raise ValueError(f"a Box cannot have the dtype {self.high.dtype}")
        if not {self.low.shape, self.high.shape} <= {(), self.shape} or self.size == 0:
            raise ValueError(f"a Box of shape {self.shape} is empty, or has bounds of another shape")

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.low.dtype

    @property
    def size(self) -> int:
        """The inputs or outputs that a network has for this space."""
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

    def __post_init__(self) -> None:
        if self.n < 1:
            raise ValueError("a Discrete space needs at least one member")

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.int64)

    @property
    def size(self) -> int:
        return self.n

    def holds(self, values: Array) -> bool:
        if values.size == 1:  # The usual case, in a tenth of the time.
            return bool(self.start <= (value := values.item()) < self.start + self.n and value % 1 == 0)
        return bool(np.all((values >= self.start) & (values < self.start + self.n) & (values % 1 == 0)))

    def __str__(self) -> str:
        return f"Discrete({self.n}, start={self.start})" if self.start else f"Discrete({self.n})"


Space = Box | Discrete


@dataclass(frozen=True, eq=False)
class Spaces:
    observation: Space
    action: Space

    def difference(self, expected: "Spaces") -> str | None:
        """Why a policy for `expected` cannot run here, or None if it can.

        Observation bounds may differ: the policy never reads them, and envs often take them from data.
        """
        if not _same(self.observation, expected.observation, bounds=False):
            return f"its observations are {self.observation}, but the run's are {expected.observation}"
        if not _same(self.action, expected.action, bounds=True):
            return f"its actions are {self.action}, but the run's are {expected.action}"
        return None

    def to_json(self) -> dict[str, Any]:
        return {"observation": _to_json(self.observation), "action": _to_json(self.action)}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(_from_json(data["observation"]), _from_json(data["action"]))


def _same(a: Space, b: Space, *, bounds: bool) -> bool:
    if not (isinstance(a, Box) and isinstance(b, Box)):
        return a == b
    if (a.shape, a.dtype) != (b.shape, b.dtype):
        return False
    return not bounds or bool(np.all(a.low == b.low) and np.all(a.high == b.high))


def _to_json(space: Space) -> dict[str, Any]:
    if isinstance(space, Discrete):
        return {"type": "discrete", "n": space.n, "start": space.start}
    low, high = (np.where(np.isinf(b), np.array(None), b).tolist() for b in (space.low, space.high))
    return {"type": "box", "shape": list(space.shape), "dtype": space.dtype.name, "low": low, "high": high}


def _from_json(data: dict[str, Any]) -> Space:
    if data["type"] == "discrete":
        return Discrete(data["n"], data["start"])

    def bound(values: Any, unbounded: float) -> Array:
        cells = np.array(values, dtype=object)
        return np.where(np.equal(cells, np.array(None)), unbounded, cells).astype(data["dtype"])

    return Box(tuple(data["shape"]), bound(data["low"], -np.inf), bound(data["high"], np.inf))
