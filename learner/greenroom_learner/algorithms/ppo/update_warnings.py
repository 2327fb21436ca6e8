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
_UPDATES_IN_A_ROW = {"entropy": 5, "kl": 3, "critic": 30, "rewards": 5, "returns": 20}
_LEAST_PERSISTENCE = 0.3
_FEWEST_EPISODES = 50

_TEXTS = {
    "entropy": "The policy has stopped exploring: its entropy is down to {entropy:.3g} with over half of the "
    "run to go. If the return is not yet what you want, set ppo.entropy = 0.01 or lower ppo.learning_rate.",
    "kl": "Updates are changing the policy too much: their KL is {kl:.3g}, where 0.01 to 0.1 is usual, and "
    "that can undo what it has learnt. Lower ppo.learning_rate or ppo.epochs, or make ppo.schedule adaptive.",
    "critic": "The critic explains nothing of the returns, although each reward tells much about the next. "
    "So the observation may lack what the reward depends on: add that, or try model.memory = lstm.",
    "returns": "The return has never varied: all {episodes:,} episodes gave {train_return:.6g}. If that is "
    "not the best, the policy has not found what pays: reward progress towards it, or set ppo.entropy = "
    "0.01.",
    "rewards": "Every reward so far has been zero, so there is nothing to learn from. Check the env's "
    "reward; if it is only rare, add smaller ones on the way to it.",
}


class Symptoms:
    """The past of a `resumed` run is not known here, so nothing is said to have never happened in it."""

    def __init__(self, action: ActionLayout, *, resumed: bool) -> None:
        per_normal = math.log(_LEAST_STD) + HALF_LOG_2PI + 0.5
        self._least_entropy = _NATS_PER_CHOICE * len(action.counts) + per_normal * action.means
        self._streaks: Counter[str] = Counter()
        self._closed = {"critic", "rewards", "returns"} if resumed else set()  # Said, or shown to be false.
        self._explored = self._rewarded = False
        self._return: float | None = None
        self._episodes = 0

    def read(self, figures: Mapping[str, float], batch: Batch, run_fraction: float) -> list[str]:
        """What this update newly shows."""
        rewarded, self._episodes = bool(batch.rewards.any()), self._episodes + len(batch.episode_returns)
        if len(batch.episode_returns) and "returns" not in self._closed:
            self._return = batch.episode_returns[0] if self._return is None else self._return
            if (batch.episode_returns != self._return).any():
                self._closed.add("returns")
        unexplained = "critic" not in self._closed and figures["explained_variance"] < _LEAST_EXPLAINED
        collapsed = figures["entropy"] < self._least_entropy
        self._explored |= not collapsed  # Masks may never have left it a choice.
        self._rewarded |= rewarded
        present = {
            "entropy": collapsed and self._explored and run_fraction < 0.5,
            "kl": figures["kl"] > _MOST_KL,
            "critic": unexplained and _persistence(batch) > _LEAST_PERSISTENCE,
            "returns": self._rewarded and self._episodes >= _FEWEST_EPISODES,
            "rewards": not self._rewarded,
        }
        if figures["explained_variance"] >= 2 * _LEAST_EXPLAINED:
            self._closed.add("critic")  # Later it falls whenever a task is solved, and returns stop varying.
        new = []
        for name, holds in present.items():
            self._streaks[name] = self._streaks[name] + 1 if holds else 0
            lasting = self._streaks[name] >= _UPDATES_IN_A_ROW[name]
            # A short run must hear these too.
            lasting |= holds and name in ("rewards", "returns") and run_fraction >= 0.3
            if lasting and name not in self._closed:
                self._closed.add(name)
                new.append(_TEXTS[name].format(**figures, episodes=self._episodes, train_return=self._return))
        return new


def _persistence(batch: Batch) -> float:
    """The size of the correlation between neighbouring rewards of an episode. Mere noise has none."""
    follows = ~batch.terminated
    follows[batch.final_rows] = False
    pairs = np.array(
        [batch.rewards[(rows := follows[:-1].nonzero()[0])], batch.rewards[rows + 1]], np.float64
    )
    return abs(float(np.ravel(np.corrcoef(pairs))[1])) if len(rows) > 2 and pairs.std(1).all() else 0.0
