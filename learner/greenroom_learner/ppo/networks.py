"""The policy and the critic: two MLPs whose parameters are views into one flat buffer."""

import itertools
import math

import numpy as np
import torch
from torch import Tensor

from greenroom_core.arrays import Array
from greenroom_core.policy import Architecture
from greenroom_core.spaces import Box

_INITIAL_LOG_STD = -0.5
_tanh_backward = torch.ops.aten.tanh_backward.default
_relu_backward = torch.ops.aten.threshold_backward.default


class Mlp:
    """Its outputs are [outputs, n], because torch is slow to work along a short last axis."""

    def __init__(
        self,
        name: str,
        architecture: Architecture,
        parameters: dict[str, Tensor],
        gradients: dict[str, Tensor],
    ) -> None:
        names = [(f"{name}.{i}.weight", f"{name}.{i}.bias") for i in range(len(architecture.hidden) + 1)]
        self.layers = [(parameters[weight], parameters[bias]) for weight, bias in names]
        self._gradients = [(gradients[weight], gradients[bias]) for weight, bias in names]
        self._tanh = architecture.activation == "tanh"

    def forward(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The outputs for `x` [n, inputs], and what each layer took in."""
        inputs = [x]
        *hidden, (head, head_bias) = self.layers
        for weight, bias in hidden:
            if self._tanh:  # As 2 sigmoid(2z) - 1, which on a CPU is over three times as fast.
                x = torch.addmm(bias, x, weight.T, beta=2, alpha=2).sigmoid_().mul_(2).sub_(1)
            else:
                x = torch.addmm(bias, x, weight.T).relu_()
            inputs.append(x)
        return torch.addmm(head_bias[:, None], head, x.T), inputs

    def backward(self, inputs: list[Tensor], output_gradient: Tensor) -> None:
        """Overwrites this network's part of the flat gradient."""
        gradient = output_gradient.T
        for i in reversed(range(len(self.layers))):
            x, (weight_gradient, bias_gradient) = inputs[i], self._gradients[i]
            torch.sum(gradient, 0, out=bias_gradient)
            if x.shape[1] < min(16, gradient.shape[1]):  # BLAS is slow to write short rows.
                weight_gradient.copy_((x.T @ gradient).T)
            else:
                torch.mm(gradient.T, x, out=weight_gradient)
            if i:
                gradient = gradient @ self.layers[i][0]
                gradient = _tanh_backward(gradient, x) if self._tanh else _relu_backward(gradient, x, 0)


class Networks:
    def __init__(self, architecture: Architecture, seed: int, device: torch.device) -> None:
        initial = _initial(architecture, np.random.default_rng(seed))
        self._shapes = {name: array.shape for name, array in initial.items()}
        self.parameters = torch.from_numpy(self.flatten(initial)).to(device)
        self.gradients = torch.zeros_like(self.parameters)
        self.policy_size = sum(array.size for name, array in initial.items() if name.startswith("policy."))
        parameters, gradients = self.named(self.parameters), self.named(self.gradients)
        self.policy = Mlp("policy", architecture, parameters, gradients)
        self.critic = Mlp("critic", architecture, parameters, gradients)
        self.log_std, self.log_std_gradient = (
            parameters.get("policy.log_std"),
            gradients.get("policy.log_std"),
        )

    def named(self, flat: Tensor) -> dict[str, Tensor]:
        """Views into a buffer laid out like the parameters, or like their first part, the policy's."""
        views, start = {}, 0
        for name, shape in self._shapes.items():
            if start < len(flat):
                views[name] = flat[start : (start := start + math.prod(shape))].view(shape)
        return views

    def flatten(self, tensors: dict[str, Array], prefix: str = "") -> Array:
        return np.concatenate([tensors[prefix + name].ravel() for name in self._shapes]).astype(np.float32)


def _initial(architecture: Architecture, rng: np.random.Generator) -> dict[str, Array]:
    inputs, action = architecture.spaces.observation.size, architecture.spaces.action
    tensors: dict[str, Array] = {}
    if isinstance(action, Box):
        tensors["policy.log_std"] = np.full(action.size, _INITIAL_LOG_STD)
    # The critic starts at exactly zero, so that the scale of the rewards makes no difference.
    for name, outputs, head_gain in (("policy", action.size, 0.01), ("critic", 1, 0.0)):
        for i, (before, after) in enumerate(itertools.pairwise([inputs, *architecture.hidden, outputs])):
            gain = head_gain if i == len(architecture.hidden) else math.sqrt(2)
            tensors[f"{name}.{i}.weight"] = gain * _orthogonal(after, before, rng)
            tensors[f"{name}.{i}.bias"] = np.zeros(after)
    return tensors


def _orthogonal(rows: int, columns: int, rng: np.random.Generator) -> Array:
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    q *= np.sign(np.diag(r))
    return q if rows >= columns else q.T
