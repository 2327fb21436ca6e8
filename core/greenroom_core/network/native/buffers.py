"""Arrays as the C code takes them."""

import ctypes

import numpy as np

from greenroom_core.base.arrays import Array


def checked(array: Array, *shape: int, dtype: type = np.float32) -> int:
    if array.shape != shape or array.dtype != dtype:
        raise ValueError(f"expected {dtype.__name__}{shape}, not {array.dtype}{array.shape}")
    return address(array)


def address(array: Array) -> int:
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))  # Faster than `array.ctypes`.
    except (TypeError, ValueError):  # It is empty or read-only, or has gaps.
        if not array.flags.c_contiguous:
            raise
        return array.ctypes.data


class ImageInputs:
    """Gives a convolution its first three arguments: its `Layer`, the images, and their number.

    A `Layer` is one image's `shape`, the convolution's `sizes`, whether images are bytes, and `wide`.
    """

    def __init__(self, shape: tuple[int, ...], *sizes: int, wide: bool) -> None:
        self._shape, layer = shape, ctypes.c_int64 * (len(shape) + len(sizes) + 2)
        self.layers = {
            np.dtype(kind): layer(*shape, *sizes, kind is np.uint8, wide) for kind in (np.uint8, np.float32)
        }

    def __call__(self, images: Array) -> tuple[object, int, int]:
        if images.shape[1:] != self._shape:
            raise ValueError(f"expected images of {self._shape}, not {images.shape[1:]}")
        return self.layers[images.dtype], address(images), len(images)
