"""The MLP, the CNN and the recurrent cells, in NumPy, so that actors need no torch for them."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from greenroom_core.base.arrays import Array
from greenroom_core.network.description import Cnn, Memory, Mlp

_IN_PLACE: dict[str, Callable[[Array], Array]] = {
    "tanh": lambda x: np.tanh(x, out=x),
    "relu": lambda x: np.maximum(x, 0, out=x),
}


def mlp(description: Mlp, tensors: Mapping[str, Array]) -> Callable[[Array], Array]:
    """From features [n, inputs] to outputs [outputs, n]."""
    stack, activate = description.read(tensors), _IN_PLACE[description.activation]

    def outputs(x: Array) -> Array:
        for i, (weight, bias) in enumerate(stack):
            x = (activate(x) if i else x) @ weight.T
            x += bias
        return x.T

    return outputs


def cnn(description: Cnn, tensors: Mapping[str, Array], pixels: Array) -> Array:
    """[n, features], from [n, height, width, channels]. A convolution multiplies a copy of its windows."""
    x = np.multiply(pixels, description.image.scale, dtype=np.float32)
    for layer in description.convolutions:
        (filters, kernel, _, channels), stride = layer.shape, layer.stride
        windows = sliding_window_view(x, (kernel, kernel), axis=(1, 2))[:, ::stride, ::stride]
        rows = windows.transpose(0, 1, 2, 4, 5, 3).reshape(-1, kernel * kernel * channels)
        x = _dense(rows, *layer.read(tensors)).reshape(*windows.shape[:3], filters)
    return _dense(x.reshape(len(x), -1), *description.dense.read(tensors))


def _dense(x: Array, weight: Array, bias: Array) -> Array:
    x = x @ weight.reshape(len(weight), -1).T
    x += bias
    np.maximum(x, 0, out=x)
    return x


def recur(memory: Memory, tensors: Mapping[str, Array], x: Array, states: Array) -> tuple[Array, Array]:
    """One step of the cell: the outputs, and the next states."""
    size, of_input, of_state = memory.size, memory.of_input, memory.of_state
    h = states[:, :size]
    new = x @ tensors[of_input.weight].T + tensors[of_input.bias]
    old = h @ tensors[of_state.weight].T + tensors[of_state.bias]
    gates = (new + old).reshape(len(x), -1, size).swapaxes(0, 1)
    if memory.cell == "gru":
        reset, keep = _sigmoid(gates[:2])
        h = keep * h + (1 - keep) * np.tanh(new[:, 2 * size :] + reset * old[:, 2 * size :])
        return h, h
    write, keep, _, show = _sigmoid(gates)
    c = keep * states[:, size:] + write * np.tanh(gates[2])
    h = show * np.tanh(c)
    return h, np.concatenate([h, c], axis=1)


def _sigmoid(x: Array) -> Array:
    result: Array = 0.5 + 0.5 * np.tanh(0.5 * x)  # This form cannot overflow.
    return result
