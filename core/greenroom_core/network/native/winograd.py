"""A convolution by Winograd's method, which winograd.c explains."""

import functools

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.network.native import library
from greenroom_core.network.native.buffers import ImageInputs, address, checked

_CACHE_LINE, _VECTOR = 16, 8  # Floats.
_POINTS = 16
# By the kernel's side in cells: from a line of its weights to four points, and then from all to 16.
_ONE_WAY = {
    2: np.array([[1, 0], [0.5, 0.5], [0.5, -0.5], [0, 1]], np.float32),
    3: np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]], np.float32),
}
_TO_POINTS: dict[int, Array] = {side: np.kron(each, each) for side, each in _ONE_WAY.items()}


def suits(weight: tuple[int, ...], stride: int) -> bool:
    """Whether it can take a weight of this shape: [filters, lines, columns, channels]."""
    filters, lines, columns, channels = weight
    in_cells = lines == columns and lines / stride in _TO_POINTS
    return in_cells and stride * channels % _VECTOR == 0 and filters % _CACHE_LINE == 0


class WinogradLayer:
    """As the direct layer of cnn.py. `inputs` is one image's shape."""

    def __init__(self, inputs: tuple[int, ...], stride: int, weight: Array, bias: Array, wide: bool) -> None:
        code = library.load()
        assert code is not None
        filters, side, _, channels = self._shape = weight.shape
        if not suits(weight.shape, stride) or inputs[2] != channels or min(inputs[:2]) < side:
            raise ValueError(f"a weight of {weight.shape} does not fit images of {inputs}")
        self._code, self._inputs, self._reach = code, inputs, side // stride
        self.outputs = (*((each - side) // stride + 1 for each in inputs[:2]), filters)
        self._taking = ImageInputs(inputs, filters, self._reach, stride, wide=wide and code.has_avx512() != 0)
        by_cell = weight.reshape(filters, self._reach, stride, self._reach, -1).transpose(1, 3, 2, 4, 0)
        self._cells = by_cell.shape
        flat = np.ascontiguousarray(by_cell, np.float32).reshape(self._reach**2, -1)
        self._weights: Array = (_TO_POINTS[self._reach] @ flat).reshape(_POINTS, -1, filters)
        self._bias = np.ascontiguousarray(bias, np.float32)
        self._bias_at = checked(self._bias, filters)

    @functools.cached_property
    def _transposed(self) -> Array:
        return np.ascontiguousarray(self._weights.swapaxes(1, 2))

    def forward(self, x: Array) -> Array:
        y = np.empty((len(x), *self.outputs), np.float32)
        if not self._code.winograd(*self._taking(x), address(self._weights), self._bias_at, address(y)):
            raise MemoryError
        return y

    def backward(self, x: Array, y: Array, at_y: Array, at_x: Array | None) -> tuple[Array, Array]:
        """The gradients of the weight and the bias. It adds that of `x` to `at_x`."""
        if not len(x) or (at_x is not None and self._inputs[2] % _CACHE_LINE):
            raise ValueError(f"there is no gradient for inputs of {x.shape}")
        at_points, at_bias = np.empty_like(self._weights), np.empty_like(self._bias)
        transposed = None if at_x is None else self._transposed  # Another thread may replace the cached one.
        given = None if transposed is None else address(transposed)
        results = (checked(each, len(x), *self.outputs) for each in (y, at_y))
        written = None if at_x is None else checked(at_x, *x.shape), address(at_points), address(at_bias)
        if not self._code.winograd_back(*self._taking(x), given, *results, *written):
            raise MemoryError
        by_cell = (_TO_POINTS[self._reach].T @ at_points.reshape(_POINTS, -1)).reshape(self._cells)
        return by_cell.transpose(4, 0, 2, 1, 3).reshape(self._shape), at_bias
