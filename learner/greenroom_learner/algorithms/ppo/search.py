"""The start of a run in which no step has yet turned out differently from any other.

Advantages are then only the critic's errors, and the policy drifts. A drift often reaches what pays sooner
than random actions would. But one that does not becomes a habit, so the policy starts anew now and then.
"""

from collections.abc import Mapping

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_learner.experience.batch import Batch

_UPDATES_PER_TRY = 16


class Search:
    def __init__(self) -> None:
        self.steps = 0  # Of the batches that told nothing.
        self._updates: int | None = 0  # None once the search is over.
        self._reward = 0.0  # What every step has given.

    def observe(self, batch: Batch) -> bool:
        """Whether the policy should start anew after this batch."""
        if self._updates is None:
            return False
        if not self._updates:
            self._reward = float(batch.rewards[0])
        # Where every step pays or costs the same, it is an episode's end that makes a difference.
        if (batch.rewards != self._reward).any() or (self._reward and batch.terminated.any()):
            self.end()
            return False
        self.steps, self._updates = self.steps + batch.steps, self._updates + 1
        return self._updates % _UPDATES_PER_TRY == 0

    def end(self) -> None:
        self._updates = None

    def state(self) -> dict[str, Array]:
        going_on = {} if self._updates is None else {"updates": self._updates, "reward": self._reward}
        return {
            f"search.{name}": np.array(float(value))
            for name, value in {"steps": self.steps, **going_on}.items()
        }

    def restore(self, state: Mapping[str, Array]) -> None:
        self.steps, self._reward = int(state.get("search.steps", 0)), float(state.get("search.reward", 0))
        self._updates = int(state["search.updates"]) if "search.updates" in state else None
