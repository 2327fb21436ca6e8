"""The learning rate."""

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.settings.ppo import PpoSettings

_FACTOR, _LEAST, _MOST = 1.5, 0.01, 10.0


class Schedule:
    def __init__(self) -> None:
        self._scale = 1.0

    def rate(self, settings: PpoSettings, run_fraction: float) -> float:
        scales = {"linear": 1 - run_fraction, "constant": 1.0, "adaptive": self._scale}
        return settings.learning_rate * scales[settings.schedule]

    def observe(self, settings: PpoSettings, kl: float) -> None:
        """An update whose KL is over twice the desired one, or under half, changes the next."""
        if settings.schedule == "adaptive" and not settings.desired_kl / 2 <= kl <= 2 * settings.desired_kl:
            scale = self._scale * _FACTOR if kl < settings.desired_kl else self._scale / _FACTOR
            self._scale = min(max(scale, _LEAST), _MOST)

    def state(self) -> dict[str, Array]:
        return {"schedule.scale": np.array(self._scale)}

    def restore(self, state: dict[str, Array]) -> None:
        self._scale = float(state.get("schedule.scale", 1.0))
