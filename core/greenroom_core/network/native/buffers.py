"""Arrays as the C code takes them."""

import ctypes

from greenroom_core.base.arrays import Array


def checked(array: Array, *shape: int) -> int:
    if array.shape != shape or array.dtype.char != "f":
        raise ValueError(f"expected float32{shape}, not {array.dtype}{array.shape}")
    return address(array)


def address(array: Array) -> int:
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))  # Faster than `array.ctypes`.
    except (TypeError, ValueError):  # It is empty or read-only, or has gaps.
        if not array.flags.c_contiguous:
            raise
        return array.ctypes.data
