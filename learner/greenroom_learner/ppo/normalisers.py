"""Running statistics that put observations and value targets on a unit scale."""

import math

import numpy as np
import torch
from torch import Tensor

from greenroom_core.arrays import Array
from greenroom_core.inputs import Inputs
from greenroom_core.policy import OBSERVATION_CLIP, VARIANCE_FLOOR

_VALUE_MEMORY = 0.9  # Per update. Returns grow as the policy learns, so old ones must fade.


class ObservationNormaliser:
    """The mean and variance of all but the images. `update` replaces the arrays, never edits them."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._count = 0.0
        self._mean: Array = np.zeros(inputs.numbers)
        self._variance: Array = np.ones(inputs.numbers)

    def update(self, rows: Tensor) -> None:
        if not self._inputs.numbers:
            return
        centre = rows.mean(0)
        moments = torch.stack([centre, (rows - centre).square_().mean(0)])
        mean, variance = moments.cpu().numpy().astype(np.float64)
        self._count += len(rows)
        new, shift = len(rows) / self._count, mean - self._mean
        self._variance = (1 - new) * self._variance + new * variance + new * (1 - new) * shift**2
        self._mean = self._mean + new * shift

    def features(self, numbers: Tensor, ones: Tensor) -> Tensor:
        """[n, inputs.size], from the first two of `inputs.split`."""
        if self._inputs.numbers:
            scale = (self._variance + VARIANCE_FLOOR) ** -0.5
            mean, factor = torch.from_numpy(np.array([self._mean, scale], np.float32)).to(numbers.device)
            numbers = numbers.sub(mean).mul_(factor).clamp_(-OBSERVATION_CLIP, OBSERVATION_CLIP)
        if self._inputs.size == self._inputs.numbers:
            return numbers
        zeros = numbers.new_zeros(len(numbers), self._inputs.size - self._inputs.numbers)
        return torch.cat([numbers, zeros], 1).scatter_(1, ones, 1.0)

    def state(self) -> dict[str, Array]:
        count = np.array(self._count)
        return {
            "observation.count": count,
            "observation.mean": self._mean,
            "observation.variance": self._variance,
        }

    def restore(self, state: dict[str, Array]) -> None:
        self._count = float(state["observation.count"])
        self._mean, self._variance = state["observation.mean"], state["observation.variance"]


class PopArt:
    """Normalises value targets, and rescales the critic's head so that its estimates stay put."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._weight, self._bias = weight, bias
        self.mean, self.std, self._mass = 0.0, 1.0, 0.0

    def update(self, mean: float, variance: float) -> None:
        """Takes the statistics of one batch's targets."""
        old_mean, old_std = self.mean, self.std
        self._mass = _VALUE_MEMORY * self._mass + 1
        new, shift = 1 / self._mass, mean - old_mean
        self.mean += new * shift
        blended = (1 - new) * old_std**2 + new * variance + new * (1 - new) * shift**2
        # Where every return is the same, float32's rounding must not be magnified into a signal.
        self.std = max(math.sqrt(blended), 1e-3 * abs(self.mean), 1e-6)
        self._weight.mul_(old_std / self.std)
        self._bias.mul_(old_std / self.std).add_((old_mean - self.mean) / self.std)

    def shift(self, error: float) -> None:
        """Raises every estimate by the critic's mean error, which is the best fit for its last bias.

        Adam moves that bias by a small part of `std` a step. Where returns hardly vary, that is nothing.
        """
        self._bias.add_(error / self.std)

    def state(self) -> dict[str, Array]:
        return {
            "value.mean": np.array(self.mean),
            "value.std": np.array(self.std),
            "value.mass": np.array(self._mass),
        }

    def restore(self, state: dict[str, Array]) -> None:
        self.mean, self.std, self._mass = (float(state[f"value.{name}"]) for name in ("mean", "std", "mass"))
