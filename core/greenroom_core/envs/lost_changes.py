"""Notices a number that varies, but is always the same once it has its space's narrower dtype."""

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.user_code import env_warnings

_CASTS = 200  # Only the first are looked at.
_NOISE = 1e-12  # Of a number's size.


class _Range:
    def __init__(self, first: Array) -> None:
        self.low, self.high, self.casts = first.copy(), first.copy(), 0


_ranges: dict[tuple[str, tuple[int, ...]], _Range] = {}


def see(what: str, given: Array, dtype: np.dtype[np.floating]) -> None:
    seen = _ranges.get((what, given.shape)) or _ranges.setdefault((what, given.shape), _Range(given))
    if seen.casts >= _CASTS:
        return
    seen.low, seen.high, seen.casts = np.fmin(seen.low, given), np.fmax(seen.high, given), seen.casts + 1
    if seen.casts == _CASTS:
        with np.errstate(all="ignore"):
            varies = seen.high - seen.low > _NOISE * np.maximum(np.abs(seen.high), 1)
            lost = varies & (seen.low.astype(dtype) == seen.high.astype(dtype))
        if lost.any():
            low, high = (float(each[lost].flat[0]) for each in (seen.low, seen.high))
            env_warnings.warn(
                f"dtype of {what}",
                f"A number in the env's {what} varies from {low!r} to {high!r}, which its space's dtype, "
                f"{dtype}, cannot tell apart. Declare the space as {given.dtype}.",
            )
