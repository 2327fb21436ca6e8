"""How an observation's numbers are put on a unit scale: clip((x - mean) * scale, -limit, limit)."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from greenroom_core.base.arrays import Array

USUAL_LIMIT = 10.0
_USUAL_BOUNDS = np.array(-USUAL_LIMIT, np.float32), np.array(USUAL_LIMIT, np.float32)
# Formats 1 and 2 have no scale and no limit, and workers of their time read neither. They add this to the
# variance, and clip at the usual limit.
_VARIANCE_FLOOR = 1e-8
_FAR_FROM_ZERO = 1e4  # In deviations. Further out, float32's rounding is over a thousandth of one.


@dataclass(frozen=True, eq=False)
class Scaling:
    """Each has an entry for each number. `mean` is float64 only if float32 would lose the differences."""

    mean: Array
    scale: Array
    limit: Array

    @classmethod
    def of(cls, tensors: Mapping[str, Array], *, precise: bool) -> Self:
        """`precise` says that the observations have more digits than float32."""
        mean, scale = tensors["observation.mean"], tensors.get("observation.scale")
        if scale is None:
            scale, limit = (tensors["observation.variance"] + _VARIANCE_FLOOR) ** -0.5, USUAL_LIMIT + 0 * mean
            precise = False
        else:
            limit = tensors["observation.limit"]
        wide = precise and bool((np.abs(mean) * scale > _FAR_FROM_ZERO).any())
        return cls(mean.astype("f8" if wide else "f4"), scale.astype("f4"), limit.astype("f4"))

    def apply(self, numbers: Array) -> Array:
        """float32 [n, numbers]"""
        x: Array = np.subtract(numbers, self.mean, dtype=self.mean.dtype).astype(np.float32, copy=False)
        x *= self.scale
        lowest, highest = self._bounds
        np.minimum(np.maximum(x, lowest, out=x), highest, out=x)
        return x

    @cached_property
    def _bounds(self) -> tuple[Array, Array]:
        """NumPy clips to one number several times as fast as to a row."""
        return _USUAL_BOUNDS if (self.limit == USUAL_LIMIT).all() else (-self.limit, self.limit)

    def part(self, columns: slice) -> Self:
        return type(self)(self.mean[columns], self.scale[columns], self.limit[columns])

    @property
    def suits_older_workers(self) -> bool:
        """Whether they compute the same from `variance_for_older_workers`."""
        usual = (self.scale <= _VARIANCE_FLOOR**-0.5) & (self.limit == USUAL_LIMIT)
        return self.mean.dtype == np.float32 and bool(usual.all())


def variance_for_older_workers(scale: Array) -> Array:
    variance: Array = np.maximum(np.maximum(scale, 1e-50) ** -2 - _VARIANCE_FLOOR, 0)
    return variance
