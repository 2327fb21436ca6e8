"""Arrays as the protocol's Tensor messages."""

import math
from typing import Any

import numpy as np

from greenroom_core.base.arrays import LITTLE_ENDIAN, Array, dtype_name


def write(array: Array, target: Any) -> None:
    target.dtype = name = dtype_name(array.dtype)
    target.shape.extend(array.shape)
    target.data = array.astype(LITTLE_ENDIAN[name], copy=False).tobytes()


def read(proto: Any) -> Array:
    if (dtype := LITTLE_ENDIAN.get(proto.dtype)) is None:
        raise ValueError(f"{proto.dtype[:40]!r} is not a dtype that the protocol allows")
    shape, data = tuple(proto.shape[:]), proto.data  # A slice is several times faster than iterating.
    if len(shape) > 32 or math.prod(shape) * dtype.itemsize != len(data):
        raise ValueError(f"{len(data)} bytes are not an array of {proto.dtype} with shape {shape[:32]}")
    if dtype.kind == "b":  # NumPy's logic assumes that a bool's byte is 0 or 1.
        return np.ndarray(shape, np.uint8, data).astype(bool)
    return np.ndarray(shape, dtype, data)
