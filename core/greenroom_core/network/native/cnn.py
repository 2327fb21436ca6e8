"""The built-in CNN's arithmetic in C. Every size and layout is checked here, since nothing does there."""

from collections.abc import Mapping, Sequence

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.network.description import Cnn
from greenroom_core.network.native import library, winograd
from greenroom_core.network.native.buffers import ImageInputs, address, checked

_CACHE_LINE = 16  # Floats.


class _Layer:
    """`inputs` is one image's shape, and `window` the kernel's lines and columns."""

    def __init__(
        self,
        inputs: tuple[int, ...],
        window: Sequence[int],
        stride: int,
        weight: Array,
        bias: Array,
        wide: bool,
    ) -> None:
        code = library.load()
        assert code is not None
        self._code, self._inputs, filters = code, inputs, len(bias)
        sides = ((side - size) // stride + 1 for side, size in zip(inputs[:2], window, strict=True))
        self.outputs = (*sides, filters)
        self._weight = np.ascontiguousarray(weight, np.float32).reshape(filters, *window, inputs[2])
        self._taking = ImageInputs(inputs, filters, *window, stride, wide=wide and code.has_avx512() != 0)
        form, bias = self._taking.layers[np.dtype(np.float32)], np.ascontiguousarray(bias, np.float32)
        self._packed = np.empty(code.packed_layer_size(form), np.float32)
        code.pack_layer(form, address(self._weight), checked(bias, filters), address(self._packed))

    def forward(self, x: Array) -> Array:
        y = np.empty((len(x), *self.outputs), np.float32)
        if not self._code.convolve(*self._taking(x), address(self._packed), address(y)):
            raise MemoryError
        return y

    def backward(self, x: Array, y: Array, at_y: Array, at_x: Array | None) -> tuple[Array, Array]:
        """The gradients of the weight and the bias. It adds that of `x` to `at_x`."""
        if not len(x) or (at_x is not None and self._inputs[2] % _CACHE_LINE):
            raise ValueError(f"there is no gradient for inputs of {x.shape}")
        at_weight, at_bias = np.empty_like(self._weight), np.empty(len(self._weight), np.float32)
        results = (checked(each, len(x), *self.outputs) for each in (y, at_y))
        written = None if at_x is None else checked(at_x, *x.shape), address(at_weight), address(at_bias)
        if not self._code.convolve_back(*self._taking(x), address(self._weight), *results, *written):
            raise MemoryError
        return at_weight, at_bias


class NativeCnn:
    """The `tensors` must not change. Threads may share it.

    Pixels are [n, height, width, channels], not yet scaled. `wide` allows AVX-512, where there is that.
    """

    def __init__(self, cnn: Cnn, tensors: Mapping[str, Array], *, wide: bool = True) -> None:
        self._cnn, self._scale = cnn, np.float32(cnn.image.scale)
        self._layers: list[_Layer | winograd.WinogradLayer] = []
        shape: tuple[int, ...] = (cnn.image.height, cnn.image.width, cnn.image.channels)
        for layer in cnn.layers:
            weight, bias = layer.read(tensors)
            if not self._layers:  # The first weights take the pixels' scale, as there are far fewer of them.
                weight = weight * self._scale
            if layer is cnn.dense:  # It is a convolution whose one window is the whole map.
                self._layers.append(_Layer(shape, shape[:2], layer.stride, weight, bias, wide))
            elif winograd.suits(layer.shape, layer.stride):
                weight = weight.reshape(layer.shape)
                self._layers.append(winograd.WinogradLayer(shape, layer.stride, weight, bias, wide))
            else:
                self._layers.append(_Layer(shape, layer.shape[1:3], layer.stride, weight, bias, wide))
            shape = self._layers[-1].outputs

    def forward(self, pixels: Array) -> tuple[Array, list[Array]]:
        """[n, features], and what `backward` needs."""
        kept = [np.ascontiguousarray(pixels, np.uint8 if pixels.dtype == np.uint8 else np.float32)]
        for layer in self._layers:
            kept.append(layer.forward(kept[-1]))
        return kept[-1][:, 0, 0], kept

    def backward(self, kept: Sequence[Array], gradient: Array) -> list[Array]:
        """From the features' gradient to those of the parameters, in the order of `Cnn.shapes`."""
        at_y: Array = np.ascontiguousarray(gradient, np.float32)[:, None, None]
        found: list[Array] = []
        for i in range(len(self._layers) - 1, 0, -1):
            at_x = np.zeros_like(kept[i])
            found[:0] = self._layers[i].backward(kept[i], kept[i + 1], at_y, at_x)
            at_y = at_x
        found[:0] = self._layers[0].backward(kept[0], kept[1], at_y, None)
        found[0] *= self._scale
        return [each.reshape(shape) for each, shape in zip(found, self._cnn.shapes.values(), strict=True)]
