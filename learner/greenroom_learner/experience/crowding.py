"""Tells when the learner and its actors are both short of cores. A state machine: it does no I/O.

Collecting during an update then gains little time, since the one only takes CPU from the other. And it costs
more learning than usual: the update lasts longer, and each thread that carries new weights waits for a core.
"""

from collections import deque
from typing import NamedTuple

_STARVED = 0.4  # The share of its working time that a process waits for a core.
_PAUSE_SECONDS, _REMEMBERED = 0.5, 8  # That spans several reports of each actor.


class Effort(NamedTuple):
    """Seconds since the start."""

    working: float = 0.0
    starved: float = 0.0  # Waiting for a core.

    def plus(self, working: float, starved: float) -> "Effort":
        return Effort(self.working + working, self.starved + starved)

    def starved_since(self, before: "Effort") -> bool:
        return self.starved - before.starved > _STARVED * (self.working - before.working)


class Crowding:
    def __init__(self) -> None:
        self._crowded = False
        self._before: deque[tuple[Effort, Effort]] = deque(maxlen=_REMEMBERED)
        self.due = 0.0  # When to `observe` next.

    def observe(self, learner: Effort, actors: Effort, now: float) -> bool:
        """Once they take turns, the learner may no longer starve. So only the actors can end the crowding."""
        if self._before:
            learner_then, actors_then = self._before[0]
            learner_starved = self._crowded or learner.starved_since(learner_then)
            self._crowded = learner_starved and actors.starved_since(actors_then)
        self._before.append((learner, actors))
        self.due = now + _PAUSE_SECONDS
        return self._crowded
