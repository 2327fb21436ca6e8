"""Running statistics that put observations and value targets on a unit scale."""

import math

import numpy as np
import torch
from torch import Tensor

from greenroom_core.arrays import Array
from greenroom_core.policy import OBSERVATION_CLIP, VARIANCE_FLOOR
from greenroom_core.spaces import Discrete, Space

_VALUE_MEMORY = 0.9  # Per update. Returns grow as the policy learns, so old ones must fade.


class ObservationNormaliser:
    """The mean and variance of every observation so far. `update` replaces the arrays, never edits them."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._count = 0.0
        self._mean: Array = np.zeros(space.size)
        self._variance: Array = np.ones(space.size)

    def update(self, raw: Tensor) -> None:
        if isinstance(self._space, Discrete):
            return
        rows = raw.reshape(len(raw), -1).float()
        centre = rows.mean(0)
        moments = torch.stack([centre, (rows - centre).square_().mean(0)])
        mean, variance = moments.cpu().numpy().astype(np.float64)
        self._count += len(rows)
        new, shift = len(rows) / self._count, mean - self._mean
        self._variance = (1 - new) * self._variance + new * variance + new * (1 - new) * shift**2
        self._mean = self._mean + new * shift

    def features(self, raw: Tensor) -> Tensor:
        """The networks' inputs, [n, size]."""
        if isinstance(self._space, Discrete):
            one_hot = torch.zeros(len(raw), self._space.n, device=raw.device)
            return one_hot.scatter_(1, (raw - self._space.start)[:, None], 1.0)
        scale = (self._variance + VARIANCE_FLOOR) ** -0.5
        mean, factor = torch.from_numpy(np.array([self._mean, scale], np.float32)).to(raw.device)
        rows = raw.reshape(len(raw), self._space.size).float()
        return rows.sub(mean).mul_(factor).clamp_(-OBSERVATION_CLIP, OBSERVATION_CLIP)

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
