"""Stacked frames on the wire. Where a stack is the last one moved on a frame, only the new one is sent."""

import dataclasses

import numpy as np

from greenroom_core.errors import ProtocolError
from greenroom_core.messages import Fragment
from greenroom_core.spaces import Space

_LEAST_FRAME_BYTES = 256
_DEEPEST = 64
_MOST_BYTES = 2**30  # Of a fragment once it is whole again.


def shrink(fragment: Fragment) -> Fragment:
    """Finds the repeats by their bytes, so it is exact for any env, whoever stacked its frames."""
    seen = fragment.observations
    if seen.ndim < 3 or not 2 <= seen.shape[1] <= _DEEPEST or seen.nbytes > _MOST_BYTES:
        return fragment
    rows, depth = seen.shape[:2]
    if rows < 2 or seen[0, 0].nbytes < _LEAST_FRAME_BYTES:
        return fragment
    frames = np.ascontiguousarray(seen).reshape(rows, depth, -1).view(np.uint8)
    shifted = np.zeros(rows, bool)
    for row in range(1, rows):
        shifted[row] = frames[row, :-1].tobytes() == frames[row - 1, 1:].tobytes()
        if row == 16 and not shifted.any():  # These are not stacks.
            break
    if not shifted.any():
        return fragment
    sent = ~shifted[:, None] | (np.arange(depth) == depth - 1)
    return dataclasses.replace(fragment, observations=seen[sent], shifted=shifted)


def restore(fragment: Fragment, space: Space) -> Fragment:
    shifted, frames = fragment.shifted, fragment.observations
    if shifted is None:
        return fragment
    if not space.shape or shifted.dtype != bool or shifted.ndim != 1 or not len(shifted) or shifted[0]:
        raise ProtocolError("Fragment.shifted is malformed, or the observations are no stacks")
    depth = space.shape[0]
    ends = np.cumsum(np.where(shifted, 1, depth))
    if (frames.dtype, frames.shape) != (space.dtype, (ends[-1], *space.shape[1:])):
        raise ProtocolError("Fragment.observations are not the frames that Fragment.shifted calls for")
    if depth > _DEEPEST or len(shifted) * depth * frames[:1].nbytes > _MOST_BYTES:
        raise ProtocolError("a Fragment's stacks would be too large")
    whole = frames.take(ends[:, None] + np.arange(-depth, 0), 0)
    return dataclasses.replace(fragment, observations=whole, shifted=None)
