"""Says in plain words, once each, when the updates' figures show that learning has gone wrong."""

import math
from collections import Counter
from collections.abc import Mapping

import numpy as np

from greenroom_core.network.sampling import HALF_LOG_2PI, ActionLayout
from greenroom_learner.experience.batch import Batch

_NATS_PER_CHOICE = 0.02  # One action then has over 99.7% of the probability.
_LEAST_STD = 0.02
_MOST_KL = 0.5
_LEAST_EXPLAINED = 0.05
_UPDATES_IN_A_ROW = {"entropy": 5, "kl": 3, "critic": 30}
_LEAST_PERSISTENCE = 0.3

_TEXTS = {
    "entropy": "The policy has stopped exploring: its entropy is down to {entropy:.3g} with over half of the "
    "run to go. If the return is not yet what you want, set ppo.entropy = 0.01 or lower ppo.learning_rate.",
    "kl": "Updates are changing the policy too much: their KL is {kl:.3g}, where 0.01 to 0.1 is usual, and "
    "that can undo what it has learnt. Lower ppo.learning_rate or ppo.epochs, or make ppo.schedule adaptive.",
    "critic": "The critic explains nothing of the returns, although each reward tells much about the next. "
    "So the observation may lack what the reward depends on: add that, or try model.memory = lstm.",
}


class PpoWarnings:
    """The past of a `resumed` run is not known here, so nothing is said to have never happened in it."""

    def __init__(self, action: ActionLayout, *, resumed: bool) -> None:
        per_normal = math.log(_LEAST_STD) + HALF_LOG_2PI + 0.5
        self._least_entropy = _NATS_PER_CHOICE * len(action.counts) + per_normal * action.means
        self._streaks: Counter[str] = Counter()
        self._closed = {"critic"} if resumed else set()  # Said, or shown to be false.
        self._explored = False

    def read(self, figures: Mapping[str, float], batch: Batch, run_fraction: float) -> list[str]:
        unexplained = "critic" not in self._closed and figures["explained_variance"] < _LEAST_EXPLAINED
        collapsed = figures["entropy"] < self._least_entropy
        self._explored |= not collapsed  # Masks may never have left it a choice.
        present = {
            "entropy": collapsed and self._explored and run_fraction < 0.5,
            "kl": figures["kl"] > _MOST_KL,
            "critic": unexplained and _persistence(batch) > _LEAST_PERSISTENCE,
        }
        if figures["explained_variance"] >= 2 * _LEAST_EXPLAINED:
            self._closed.add("critic")  # Later it falls whenever a task is solved, and returns stop varying.
        new = []
        for name, holds in present.items():
            self._streaks[name] = self._streaks[name] + 1 if holds else 0
            if self._streaks[name] >= _UPDATES_IN_A_ROW[name] and name not in self._closed:
                self._closed.add(name)
                new.append(_TEXTS[name].format(**figures))
        return new


def _persistence(batch: Batch) -> float:
    """The size of the correlation between neighbouring rewards of an episode. Mere noise has none."""
    follows = ~batch.terminated
    follows[batch.final_rows] = False
    pairs = np.array(
        [batch.rewards[(rows := follows[:-1].nonzero()[0])], batch.rewards[rows + 1]], np.float64
    )
    return abs(float(np.ravel(np.corrcoef(pairs))[1])) if len(rows) > 2 and pairs.std(1).all() else 0.0
