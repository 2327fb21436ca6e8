"""The MLP, the CNN and the recurrent cells, in NumPy, so that actors need no torch for them.

Property tests hold these to the learner's.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from greenroom_core.base.arrays import Array
from greenroom_core.network.inputs import Image


def mlp(stack: Sequence[tuple[Array, Array]], activation: str, x: Array) -> Array:
    """[outputs, n], from each layer's weight and bias."""
    for i, (weight, bias) in enumerate(stack):
        if i:
            x = np.tanh(x, out=x) if activation == "tanh" else np.maximum(x, 0, out=x)
        x = x @ weight.T
        x += bias
    return x.T


def cnn(image: Image, parameters: Sequence[Array], pixels: Array) -> Array:
    """[n, features], from each layer's weight and bias. A convolution multiplies a copy of its windows."""
    x = np.multiply(pixels, image.scale, dtype=np.float32)
    for i, (filters, kernel, stride) in enumerate(image.layers()[0]):
        windows = sliding_window_view(x, (kernel, kernel), axis=(1, 2))[:, ::stride, ::stride]
        rows = windows.transpose(0, 1, 2, 4, 5, 3).reshape(-1, kernel * kernel * x.shape[3])
        x = _dense(rows, *parameters[2 * i : 2 * i + 2]).reshape(*windows.shape[:3], filters)
    return _dense(x.reshape(len(x), -1), *parameters[-2:])


def _dense(x: Array, weight: Array, bias: Array) -> Array:
    x = x @ weight.reshape(len(weight), -1).T
    x += bias
    np.maximum(x, 0, out=x)
    return x


def recur(kind: str, tensors: Mapping[str, Array], x: Array, states: Array) -> tuple[Array, Array]:
    """One step of torch's LSTM or GRU: the outputs, and the next states. An LSTM's state is h, then c."""
    size = tensors["memory.weight_hh_l0"].shape[1]
    h = states[:, :size]
    new = x @ tensors["memory.weight_ih_l0"].T + tensors["memory.bias_ih_l0"]
    old = h @ tensors["memory.weight_hh_l0"].T + tensors["memory.bias_hh_l0"]
    gates = (new + old).reshape(len(x), -1, size).swapaxes(0, 1)
    if kind == "gru":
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
