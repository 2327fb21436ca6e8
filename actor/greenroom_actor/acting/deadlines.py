"""Counts the deadlines that an actor misses in an env that runs in real time."""

import statistics
from collections import deque

from greenroom_core.base.arrays import Array

_FEWEST_INTERVALS = 8


class Deadlines:
    """The env's period is taken to be the usual time between two actions in one episode."""

    def __init__(self) -> None:
        self._acted: dict[int, float] = {}
        self._intervals: deque[float] = deque(maxlen=64)

    def acted(self, envs: Array, now: float) -> int:
        """The periods that have passed without an action in these envs."""
        before = [self._acted[env] for env in envs.tolist() if env in self._acted]
        self._acted.update(dict.fromkeys(envs.tolist(), now))
        if not before:
            return 0
        period = statistics.median(self._intervals) if len(self._intervals) >= _FEWEST_INTERVALS else 0
        self._intervals.append(now - max(before))
        return sum(max(0, round((now - then) / period) - 1) for then in before) if period else 0

    def ended(self, envs: list[int]) -> None:
        for env in envs:
            self._acted.pop(env, None)
