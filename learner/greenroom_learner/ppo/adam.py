"""Adam over flat buffers: a handful of kernels whatever the number of layers.

torch.optim is avoided also because its first use imports torch's compiler, which takes over a second.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

BETAS = (0.9, 0.999)
EPSILON = 1e-5


class Adam:
    def __init__(self, parameters: Tensor, gradients: Tensor) -> None:
        self._parameters, self._gradients = parameters, gradients
        self.mean = torch.zeros_like(parameters)
        self.square = torch.zeros_like(parameters)
        self.steps = 0

    def step(self, learning_rate: float) -> None:
        self.steps += 1
        self.mean.lerp_(self._gradients, 1 - BETAS[0])
        self.square.mul_(BETAS[1]).addcmul_(self._gradients, self._gradients, value=1 - BETAS[1])
        correction = math.sqrt(1 - BETAS[1] ** self.steps)
        step_size = learning_rate * correction / (1 - BETAS[0] ** self.steps)
        self._parameters.addcdiv_(self.mean, self.square.sqrt().add_(EPSILON * correction), value=-step_size)


def clip_each(gradients: Sequence[Tensor], max_norm: float) -> None:
    """Scales each down to `max_norm`, and zeroes one that is not finite, without asking the device which."""
    for gradient in gradients:
        shrink = torch.linalg.vector_norm(gradient).div_(max_norm).clamp_(min=1)
        gradient.div_(shrink).nan_to_num_(0, 0, 0)
