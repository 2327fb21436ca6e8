"""An MLP's forward and backward passes. Activations are [units, n], so that every row is long."""

import numpy as np

from greenroom_core.arrays import Array

Layers = list[tuple[Array, Array]]


class Mlp:
    def __init__(self, layers: Layers, activation: str) -> None:
        self._layers = [(weight, bias[:, None]) for weight, bias in layers]
        self._tanh = activation == "tanh"

    def forward(self, features: Array) -> tuple[Array, list[Array]]:
        """The outputs [outputs, n] for `features` [n, inputs], and what each layer took in."""
        x, inputs = features.T, [features.T]
        *hidden, (head, head_bias) = self._layers
        for weight, bias in hidden:
            if self._tanh:  # As 1 - 2 / (exp(2z) + 1), which without AVX-512 takes two thirds of the time.
                x = _product(weight + weight, x)
                x += bias + bias
                np.exp(x, out=x)
                x += 1
                np.subtract(1, np.divide(2, x, out=x), out=x)
            else:
                x = _product(weight, x)
                x += bias
                np.maximum(x, 0, out=x)
            inputs.append(x)
        x = _product(head, x)
        x += head_bias
        return x, inputs

    def backward(self, inputs: list[Array], gradient: Array, into: Layers) -> None:
        """From the outputs' `gradient` to the layers'. It uses `inputs` up."""
        ones = np.ones(gradient.shape[1], np.float32)
        for i in reversed(range(len(inputs))):
            x, (weight_gradient, bias_gradient) = inputs[i], into[i]
            np.matmul(gradient, ones, out=bias_gradient)
            np.matmul(gradient, x.T, out=weight_gradient)
            if i:
                gradient = _product(self._layers[i][0].T, gradient)
                gradient *= np.subtract(1, np.multiply(x, x, out=x), out=x) if self._tanh else x > 0


def _product(a: Array, b: Array) -> Array:
    """Over a single column, only `dot` uses BLAS. Otherwise it is slower, as it first zeroes its result."""
    result: Array = a.dot(b) if len(b) == 1 else a @ b
    return result
