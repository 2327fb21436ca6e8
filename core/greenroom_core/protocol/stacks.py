"""Stacked frames on the wire. Where a stack is the last one moved on a frame, only the new one is sent."""

import dataclasses
import math

import numpy as np

from greenroom_core.base import limits
from greenroom_core.base.errors import ProtocolError
from greenroom_core.protocol.messages import Fragment
from greenroom_core.spaces.kinds import Space

_LEAST_FRAME_BYTES = 256


def shrink(fragment: Fragment) -> Fragment:
    """Finds the repeats by their bytes, so it is exact for any env, whoever stacked its frames."""
    seen = fragment.observations
    if seen.ndim < 3 or not 2 <= seen.shape[1] <= limits.STACK_FRAMES or seen.nbytes > limits.FRAGMENT_BYTES:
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
    rows, depth = len(shifted), space.shape[0]
    if depth > limits.STACK_FRAMES:
        raise ProtocolError(
            f"Fragment.shifted is for stacks within the limit of {limits.STACK_FRAMES} frames"
        )
    if (size := rows * math.prod(space.shape) * space.dtype.itemsize) > limits.FRAGMENT_BYTES:
        raise ProtocolError(
            f"a Fragment's whole stacks would take {limits.mib(size)}, which is over the limit of "
            f"{limits.mib(limits.FRAGMENT_BYTES)}"
        )
    sent = rows * depth - np.count_nonzero(shifted) * (depth - 1)
    if (frames.dtype, frames.shape, fragment.steps) != (space.dtype, (sent, *space.shape[1:]), rows):
        raise ProtocolError("Fragment.observations are not the frames that Fragment.shifted calls for")
    ends = np.cumsum(np.where(shifted, 1, depth))
    whole = frames.take(ends[:, None] + np.arange(-depth, 0), 0)
    return dataclasses.replace(fragment, observations=whole, shifted=None)
