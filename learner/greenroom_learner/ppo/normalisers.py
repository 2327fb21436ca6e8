"""Running statistics that put observations and value targets on a unit scale."""

import math

import numpy as np

from greenroom_core.arrays import Array
from greenroom_core.inputs import scaling

_VALUE_MEMORY = 0.9  # Per update. Returns grow as the policy learns, so old ones must fade.


class ObservationNormaliser:
    """The mean and variance of all but the images. `update` replaces the arrays, never edits them."""

    def __init__(self, numbers: int) -> None:
        self._count = 0.0
        self._mean: Array = np.zeros(numbers)
        self._variance: Array = np.ones(numbers)

    def update(self, rows: int, mean: Array, variance: Array) -> None:
        """Takes the moments of further rows."""
        self._count += rows
        new, shift = rows / self._count, mean - self._mean
        self._variance = (1 - new) * self._variance + new * variance + new * (1 - new) * shift**2
        self._mean = self._mean + new * shift

    def scaling(self) -> Array:
        return scaling(self._mean, self._variance)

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

    def __init__(self) -> None:
        self.mean, self.std, self._mass = 0.0, 1.0, 0.0

    def update(self, mean: float, variance: float, error: float) -> tuple[float, float]:
        """Takes the statistics of one batch's targets. Returns a factor and a shift for the critic's head.

        The shift also raises every estimate by the critic's mean `error`, which is the best fit for its last
        bias. Adam moves that by a small part of `std` a step. Where returns hardly vary, that is nothing.
        """
        old_mean, old_std = self.mean, self.std
        self._mass = _VALUE_MEMORY * self._mass + 1
        new, shift = 1 / self._mass, mean - old_mean
        self.mean += new * shift
        blended = (1 - new) * old_std**2 + new * variance + new * (1 - new) * shift**2
        # Where every return is the same, float32's rounding must not be magnified into a signal.
        self.std = max(math.sqrt(blended), 1e-3 * abs(self.mean), 1e-6)
        return old_std / self.std, (old_mean - self.mean + error) / self.std

    def state(self) -> dict[str, Array]:
        return {
            "value.mean": np.array(self.mean),
            "value.std": np.array(self.std),
            "value.mass": np.array(self._mass),
        }

    def restore(self, state: dict[str, Array]) -> None:
        self.mean, self.std, self._mass = (float(state[f"value.{name}"]) for name in ("mean", "std", "mass"))
