"""An MLP's passes where the compiled ones do not serve. Activations are [units, n], so every row is long."""

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.network.description import Mlp
from greenroom_core.network.native.mlp import Slopes

_IS_TANH = {"tanh": True, "relu": False}


class NumpyMlp:
    """As `NativeMlp`."""

    def __init__(self, mlp: Mlp, parameters: Array) -> None:
        self._mlp, self._tanh = mlp, _IS_TANH[mlp.activation]
        self._layers = [(weight, bias[:, None]) for weight, bias in mlp.views(parameters)]

    def refresh(self) -> None:
        """It reads the parameters where they are."""

    def outputs(self, features: Array) -> Array:
        return self._forward(features)[0]

    def gradient(self, features: Array, rows: Array, loss: Slopes, into: Array) -> None:
        outputs, inputs = self._forward(features.take(rows, 0))
        self._backward(inputs, loss(outputs), into)

    def _forward(self, features: Array) -> tuple[Array, list[Array]]:
        """Also gives what each layer took in."""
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

    def _backward(self, inputs: list[Array], gradient: Array, into: Array) -> None:
        ones, gradients = np.ones(gradient.shape[1], np.float32), self._mlp.views(into)
        for i in reversed(range(len(inputs))):
            x, (weight_gradient, bias_gradient) = inputs[i], gradients[i]
            np.matmul(gradient, ones, out=bias_gradient)
            np.matmul(gradient, x.T, out=weight_gradient)
            if i:
                gradient = _product(self._layers[i][0].T, gradient)
                gradient *= np.subtract(1, np.multiply(x, x, out=x), out=x) if self._tanh else x > 0


def _product(a: Array, b: Array) -> Array:
    """Over a single column, only `dot` uses BLAS. Otherwise it is slower, as it first zeroes its result."""
    result: Array = a.dot(b) if len(b) == 1 else a @ b
    return result
