"""Says in plain words, once each, when the updates' figures show that learning has gone wrong."""

import math
from collections import Counter
from collections.abc import Mapping

from greenroom_core.sampling import HALF_LOG_2PI, ActionLayout

_NATS_PER_CHOICE = 0.02  # One action then has over 99.7% of the probability.
_LEAST_STD = 0.02
_MOST_KL = 0.5
_LEAST_EXPLAINED = 0.05
_UPDATES_IN_A_ROW = {"entropy": 5, "kl": 3, "critic": 30, "rewards": 5}

_TEXTS = {
    "entropy": "The policy has stopped exploring: its entropy is down to {entropy:.3g} with over half of the "
    "run to go. If the return is not yet what you want, set ppo.entropy = 0.01 or lower ppo.learning_rate.",
    "kl": "Updates are changing the policy too much: their KL is {kl:.3g}, where 0.01 to 0.1 is usual, and "
    "that can undo what it has learnt. Lower ppo.learning_rate or ppo.epochs, or make ppo.schedule adaptive.",
    "critic": "The critic explains nothing of the returns, so the policy learns from noise. The observation "
    "may lack what the reward depends on: add that, or try model.memory = lstm, or a lower ppo.gamma.",
    "rewards": "Every reward so far has been zero, so there is nothing to learn from. Check the env's "
    "reward; if it is only rare, add smaller ones on the way to it.",
}


class Symptoms:
    """The past of a `resumed` run is not known here, so nothing is said to have never happened in it."""

    def __init__(self, action: ActionLayout, *, resumed: bool) -> None:
        self.found: list[str] = []
        per_normal = math.log(_LEAST_STD) + HALF_LOG_2PI + 0.5
        self._least_entropy = _NATS_PER_CHOICE * len(action.counts) + per_normal * action.means
        self._streaks: Counter[str] = Counter()
        self._closed = {"critic", "rewards"} if resumed else set()  # Said, or shown to be false.
        self._explored = self._rewarded = False

    def read(self, figures: Mapping[str, float], *, rewarded: bool, run_fraction: float) -> list[str]:
        """What this update newly shows."""
        collapsed = figures["entropy"] < self._least_entropy
        self._explored |= not collapsed  # Masks may never have left it a choice.
        self._rewarded |= rewarded
        present = {
            "entropy": collapsed and self._explored and run_fraction < 0.5,
            "kl": figures["kl"] > _MOST_KL,
            "critic": self._rewarded and figures["explained_variance"] < _LEAST_EXPLAINED,
            "rewards": not self._rewarded,
        }
        if figures["explained_variance"] >= 2 * _LEAST_EXPLAINED:
            self._closed.add("critic")  # Later it falls whenever a task is solved, and returns stop varying.
        new = []
        for name, holds in present.items():
            self._streaks[name] = self._streaks[name] + 1 if holds else 0
            lasting = self._streaks[name] >= _UPDATES_IN_A_ROW[name]
            lasting |= holds and name == "rewards" and run_fraction >= 0.3  # A short run must hear it too.
            if lasting and name not in self._closed:
                self._closed.add(name)
                new.append(_TEXTS[name].format(**figures))
        self.found += new
        return new
