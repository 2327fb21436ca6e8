"""Steps a second, lately."""

import bisect
import math
from collections import deque

_WINDOW_SECONDS = 10.0
_MARK_SECONDS = 0.25


class Rate:
    def __init__(self, now: float) -> None:
        self._total = 0
        self._marks = deque([(now, 0)], maxlen=int(_WINDOW_SECONDS / _MARK_SECONDS) + 1)

    def add(self, steps: int, now: float) -> None:
        self._total += steps
        if now - self._marks[-1][0] >= _MARK_SECONDS:
            self._marks.append((now, self._total))

    def at(self, now: float) -> float:
        older = bisect.bisect(self._marks, (now - _WINDOW_SECONDS, math.inf))
        since, before = self._marks[max(0, older - 1)]
        return (self._total - before) / max(now - since, _MARK_SECONDS)
