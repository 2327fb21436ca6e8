"""Steps a second, lately."""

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
        older = [mark for mark in self._marks if mark[0] <= now - _WINDOW_SECONDS]
        since, before = older[-1] if older else self._marks[0]
        return (self._total - before) / max(now - since, _MARK_SECONDS)
