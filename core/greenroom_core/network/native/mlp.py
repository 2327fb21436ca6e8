"""An MLP's arithmetic in C. Every size and layout is checked here, since nothing checks them there."""

import ctypes
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.network.description import Mlp
from greenroom_core.network.native import library
from greenroom_core.network.native.buffers import address, checked
from greenroom_core.network.scaling import Scaling

_MOST_WEIGHTS = 2**17  # In one layer. Beyond it nearly all is products, at which a BLAS is better.
_IS_TANH = {"tanh": True, "relu": False}


class _Net(ctypes.Structure):
    _fields_ = (
        ("layers", ctypes.c_int64),
        ("is_tanh", ctypes.c_int64),
        ("is_wide", ctypes.c_int64),
        ("widths", ctypes.POINTER(ctypes.c_int64)),
        ("scaling", ctypes.c_void_p),
        ("packed", ctypes.c_void_p),
    )


class _GivenSlopes(ctypes.Structure):
    _fields_ = (("slopes", ctypes.c_void_p), ("outputs", ctypes.c_int64), ("n", ctypes.c_int64))


class Loss(NamedTuple):
    """A loss in C, which takes each block of rows while that is in the cache."""

    function: str
    given: ctypes.Structure
    outputs: int
    rows: int  # Of the batch.
    kept: object  # The arrays that `given` points into.


# Any other loss: from the outputs [outputs, n], which it may overwrite, to its gradient at them.
Slopes = Callable[[Array], Array]


def suits(mlp: Mlp) -> bool:
    if library.load() is None or not min(mlp.widths):
        return False
    return max(inputs * outputs for inputs, outputs in itertools.pairwise(mlp.widths)) <= _MOST_WEIGHTS


class NativeMlp:
    """`parameters` is the MLP's flat buffer. Threads may share it."""

    def __init__(
        self, mlp: Mlp, parameters: Array, scaling: Scaling | None = None, *, wide: bool = True
    ) -> None:
        """A `scaling` is applied to the features first. `wide` allows AVX-512, where the processor has it."""
        code, widths = library.load(), mlp.widths
        assert code is not None
        self._code, self._inputs, self._outputs = code, widths[0], widths[-1]
        self._size = sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(widths))
        self._parameters = parameters
        flags = _IS_TANH[mlp.activation], wide and code.has_avx512() != 0
        self._net = _Net(len(widths) - 1, *flags, (ctypes.c_int64 * len(widths))(*widths))
        if scaling:
            self._scaling = np.array([scaling.mean, scaling.scale, scaling.limit])
            self._net.scaling = checked(self._scaling, 3, self._inputs)
        self._at = ctypes.addressof(self._net)
        self._packed = np.zeros(code.packed_size(self._at), np.float32)
        self._net.packed = self._packed.ctypes.data
        self.refresh()

    def refresh(self) -> None:
        """Call it when the parameters have changed."""
        self._code.pack(self._at, checked(self._parameters, self._size))

    def outputs(self, features: Array) -> Array:
        """[outputs, n] for `features` [n, inputs]."""
        features, n = np.ascontiguousarray(features, np.float32), len(features)
        results = np.empty((self._outputs, n), np.float32)
        if not self._code.forward(self._at, checked(features, n, self._inputs), n, address(results)):
            raise MemoryError
        return results

    def gradient(self, features: Array, rows: Array, loss: Loss | Slopes, into: Array) -> None:
        """That of the parameters, for a loss over those `rows` of `features`."""
        rows = np.ascontiguousarray(rows, np.int64)
        if not isinstance(loss, Loss):
            features, rows = features[rows], np.arange(len(rows))
            slopes = np.ascontiguousarray(loss(self.outputs(features)), np.float32)
            given = _GivenSlopes(checked(slopes, self._outputs, len(rows)), self._outputs, len(rows))
            loss = Loss("given_slopes", given, self._outputs, len(rows), slopes)
        if rows.view(np.uint64).max() >= loss.rows or loss.outputs != self._outputs:
            raise ValueError("the loss is for other rows or outputs")
        taken = checked(features, loss.rows, self._inputs), address(rows), len(rows)
        function = getattr(self._code, loss.function), ctypes.addressof(loss.given)
        if not self._code.gradient(self._at, *taken, *function, checked(into, self._size)):
            raise MemoryError


def adam(gradient: Array, state: Array | Sequence[Array], *scalars: float) -> None:
    """`state` is the parameters and their two moments, as [3, n]. mlp.c names the scalars."""
    code, n = library.load(), len(gradient)
    assert code is not None
    code.adam(n, *(checked(each, n) for each in (gradient, state[0], state[1], state[2])), *scalars)
