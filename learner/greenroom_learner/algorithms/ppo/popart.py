"""PopArt: running statistics that put value targets on a unit scale."""

import math

import numpy as np

from greenroom_core.base.arrays import Array

_VALUE_MEMORY = 0.9  # Per update. Returns grow as the policy learns, so old ones must fade.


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
