"""Keeps what is not finite out of the weights, and ends a run that can no longer learn for it."""

import logging

import numpy as np

from greenroom_core.base.errors import GreenroomError
from greenroom_learner.algorithms.algorithm import Tensors, Updater

_MOST_UNDONE = 3  # Updates in a row.
_MOST_SKIPPED = 0.5  # If more of an update's steps overflow, its first ones have ruined the weights.
_LARGEST_LOG_STD = 30  # Beyond it, actions and their gradients overflow.

log = logging.getLogger("greenroom")


def sound(tensors: Tensors) -> bool:
    finite = all(np.isfinite(array).all() for array in tensors.values() if array.dtype.kind == "f")
    return finite and bool(np.all(np.abs(tensors.get("policy.log_std", 0)) <= _LARGEST_LOG_STD))


class DivergenceGuard:
    """`steadier` is the algorithm's advice for such a run."""

    def __init__(self, updater: Updater, steadier: str) -> None:
        self._updater, self._steadier, self._undone, self._warned = updater, steadier, 0, False

    def sound_state(self, before: Tensors) -> Tensors:
        """The state after an update, or `before` if the update had to be undone."""
        tensors, skipped = self._updater.state(), self._updater.skipped
        if skipped > _MOST_SKIPPED or not sound(tensors):
            self._undone += 1
            if self._undone == _MOST_UNDONE:
                raise GreenroomError(
                    f"Updates keep making the weights or their gradients overflow. {self._steadier}, "
                    "and check model.module if you have one."
                )
            log.warning("An update made the weights or their gradients overflow, and was undone.")
            self._updater.restore(before)
            return before
        self._undone = 0
        if skipped and not self._warned:
            self._warned = True
            log.warning(
                "%.0f%% of an update's gradients were infinite or NaN, and were left out.", 100 * skipped
            )
        return tensors
