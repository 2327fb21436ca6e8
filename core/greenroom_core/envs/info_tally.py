"""Adds up the keys of `info` that `log_info` names."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from greenroom_core.base.arrays import Array


class InfoTally:
    """A key counts on the steps where it is a finite number. A dot reaches into a nested dict."""

    def __init__(self, keys: Sequence[str] = ()) -> None:
        self.keys = tuple(keys)
        self._totals = np.zeros((2, len(keys)))

    def add(self, info: Any) -> None:
        for column, key in enumerate(self.keys):
            value = _find(info, key)[0]
            if isinstance(value, np.ndarray | np.generic) and value.size == 1:
                value = value.item()
            if isinstance(value, int | float) and math.isfinite(value):
                self._totals[:, column] += value, 1

    def add_vector(self, info: Any, envs: Array) -> None:
        """For a vector env's info, where `_key` says which envs have `key`."""
        for column, key in enumerate(self.keys):
            values, present = _find(info, key)
            if isinstance(values, int | float | np.generic) or getattr(values, "shape", None) == ():
                values = np.full(envs.max(initial=0) + 1, values)  # One number holds for all the envs.
            if np.ndim(values) == 1 and np.asarray(values).dtype.kind in "biuf":
                chosen = np.asarray(values, np.float64)[envs if present is None else envs[present[envs]]]
                chosen = chosen[np.isfinite(chosen)]
                self._totals[:, column] += chosen.sum(), len(chosen)

    def take(self) -> Array | None:
        """[2, keys]: the sums and the counts since the last call."""
        totals, self._totals = self._totals, np.zeros_like(self._totals)
        return totals if self.keys else None


def means(keys: Sequence[str], tallies: Sequence[Array | None]) -> dict[str, float | None]:
    fitting = [tally for tally in tallies if tally is not None and tally.shape == (2, len(keys))]
    sums, counts = np.sum([np.zeros((2, len(keys))), *fitting], axis=0).tolist()
    return {
        key: total / count if count else None for key, total, count in zip(keys, sums, counts, strict=True)
    }


def _find(info: Any, key: str) -> tuple[Any, Any]:
    if not isinstance(info, Mapping):
        return None, None
    if key in info or "." not in key:
        return info.get(key), info.get(f"_{key}")
    outer, _, inner = key.partition(".")
    return _find(info.get(outer), inner)
