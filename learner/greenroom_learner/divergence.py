"""Keeps what is not finite out of the weights, and ends a run that can no longer learn for it."""

import logging

from greenroom_core.errors import GreenroomError
from greenroom_learner.algorithm import Algorithm, Tensors
from greenroom_learner.publisher import finite

_MOST_SPOILT = 3  # Updates in a row.
_MOST_SKIPPED = 0.5  # With more of its steps skipped, an update is spoilt too.

log = logging.getLogger("greenroom")


class Guard:
    def __init__(self, algorithm: Algorithm) -> None:
        self._algorithm, self._spoilt, self._warned = algorithm, 0, False

    def sound_state(self, before: Tensors) -> Tensors:
        """The state after an update, or `before` if the update had to be undone."""
        tensors, skipped = self._algorithm.state(), self._algorithm.skipped
        sound = finite(tensors)
        self._spoilt = 0 if sound and skipped <= _MOST_SKIPPED else self._spoilt + 1
        if self._spoilt == _MOST_SPOILT:
            raise GreenroomError(
                f"Updates keep making the {'gradients' if sound else 'weights'} infinite or NaN. Lower "
                "ppo.learning_rate, and check model.module if you have one."
            )
        if not sound:
            log.warning("An update made the weights infinite or NaN, and was undone.")
            self._algorithm.restore(before)
            return before
        if skipped and not self._warned:
            self._warned = True
            log.warning(
                "%.0f%% of an update's gradients were infinite or NaN, and were left out.", 100 * skipped
            )
        return tensors
