"""The policy's MLP, the critic's, and perhaps a trunk. Their parameters are views into one flat buffer."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from greenroom_core.architecture import Architecture
from greenroom_core.arrays import Array
from greenroom_core.errors import UsageError
from greenroom_core.sampling import ActionLayout
from greenroom_core.spaces import Box, Discrete
from greenroom_learner.ppo.loss import Parts
from greenroom_learner.ppo.trunk import Trunk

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

    def backward(self, inputs: list[Tensor], output_gradient: Tensor, *, to_inputs: bool) -> Tensor:
        """Overwrites this network's part of the flat gradient. With `to_inputs`, returns its input's."""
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
        return gradient @ self.layers[0][0] if to_inputs else gradient


class Networks:
    """The buffer holds the trunk, the policy and the critic, in that order."""

    def __init__(
        self, architecture: Architecture, seed: int, device: torch.device, folders: Sequence[str] = ()
    ) -> None:
        torch.default_generator.manual_seed(seed)
        self.trunk = None if architecture.plain else Trunk(architecture, folders)
        shared = dict(self.trunk.named_parameters()) if self.trunk else {}
        layout = ActionLayout(architecture.spaces.action)
        self.parts = None if isinstance(architecture.spaces.action, Box | Discrete) else Parts(layout, device)
        inputs = self.trunk.size if self.trunk else architecture.inputs.size
        initial = {name: parameter.detach().numpy() for name, parameter in shared.items()}
        initial |= _initial(inputs, architecture.hidden, layout, np.random.default_rng(seed))
        self._shapes = {name: array.shape for name, array in initial.items()}
        self.parameters = torch.from_numpy(self.flatten(initial)).to(device)
        self.gradients = torch.zeros_like(self.parameters)
        self.trunk_size = sum(parameter.numel() for parameter in shared.values())
        self.acting_size = sum(
            array.size for name, array in initial.items() if not name.startswith("critic.")
        )
        parameters, gradients = self.named(self.parameters), self.named(self.gradients)
        if self.trunk:
            for name, parameter in self.trunk.to(device).named_parameters():
                parameter.data, parameter.grad = parameters[name], gradients[name]
        # What the user's module holds besides its parameters. Training never changes it.
        self.buffers = dict(self.trunk.named_buffers()) if self.trunk else {}
        self.policy = Mlp("policy", architecture, parameters, gradients)
        self.critic = Mlp("critic", architecture, parameters, gradients)
        self.log_std, self.log_std_gradient = (
            parameters.get("policy.log_std"),
            gradients.get("policy.log_std"),
        )

    def named(self, flat: Tensor) -> dict[str, Tensor]:
        """Views into a buffer laid out like the parameters, or like their first part."""
        views, start = {}, 0
        for name, shape in self._shapes.items():
            if start < len(flat):
                views[name] = flat[start : (start := start + math.prod(shape))].view(shape)
        return views

    def load(self, tensors: dict[str, Array]) -> None:
        wanted = self._shapes | {name: tuple(buffer.shape) for name, buffer in self.buffers.items()}
        for name, shape in wanted.items():
            if name not in tensors or tensors[name].shape != shape:
                raise UsageError(f"model.module is not the module that was trained: they differ in {name}.")
        self.parameters.copy_(torch.from_numpy(self.flatten(tensors)))
        for name, buffer in self.buffers.items():
            buffer.copy_(torch.tensor(tensors[name]))

    def flatten(self, tensors: dict[str, Array], prefix: str = "") -> Array:
        return np.concatenate([tensors[prefix + name].ravel() for name in self._shapes]).astype(np.float32)


def _initial(
    inputs: int, hidden: tuple[int, ...], action: ActionLayout, rng: np.random.Generator
) -> dict[str, Array]:
    tensors: dict[str, Array] = {}
    if action.means:
        tensors["policy.log_std"] = np.full(action.means, _INITIAL_LOG_STD)
    # The critic starts at exactly zero, so that the scale of the rewards makes no difference.
    for name, outputs, head_gain in (("policy", action.logits + action.means, 0.01), ("critic", 1, 0.0)):
        for i, (before, after) in enumerate(itertools.pairwise([inputs, *hidden, outputs])):
            gain = head_gain if i == len(hidden) else math.sqrt(2)
            tensors[f"{name}.{i}.weight"] = gain * _orthogonal(after, before, rng)
            tensors[f"{name}.{i}.bias"] = np.zeros(after)
    return tensors


def _orthogonal(rows: int, columns: int, rng: np.random.Generator) -> Array:
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    q *= np.sign(np.diag(r))
    return q if rows >= columns else q.T
