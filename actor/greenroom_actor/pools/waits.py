"""Finds the envs whose calls mostly wait, and which so are worth a thread."""

import time

from greenroom_core.base.machine import times_blocked

WORTH_A_THREAD = 0.0005  # A wait shorter than this is cheaper than the handover to a thread and back.
# One wait may have been for the GIL. Over a long run, so may any few in a row.
_WAITS_IN_A_ROW, _WAITS_LATER, _EARLY_STEPS = 3, 10, 50
LONG_WAIT = 0.25

Clocks = tuple[float, int | None]  # The thread's time, and how often it has blocked.


def clocks() -> Clocks:
    return time.thread_time(), times_blocked()


def mostly_waited(seconds: float, thread_time: float, blocked: int | None) -> bool:
    """Of a call that has just taken `seconds`. The other two were read before it."""
    return (
        seconds >= WORTH_A_THREAD
        and time.thread_time() - thread_time < seconds / 2
        and (blocked is None or blocked != times_blocked())  # Else the machine is only crowded.
    )


class WaitWatch:
    """The clocks cost system calls, so they are read only before a call of one of the `suspects`.

    It need not hear of any other call that was shorter than WORTH_A_THREAD.
    """

    def __init__(self, envs: int, *, watching: bool) -> None:
        self.suspects = set(range(envs) if watching else ())
        self._watching, self._steps = watching, 0
        self._waits: dict[int, int] = {}  # In a row.
        self._stalled: set[int] = set()  # Each has had a long call, which may have been the machine's doing.
        self._found: set[int] = set()

    def next_step(self) -> None:
        self._steps += 1

    def called(self, env: int, seconds: float, before: Clocks | None) -> None:
        early = self._steps < _EARLY_STEPS
        if seconds < WORTH_A_THREAD:
            self._waits.pop(env, None)
            if not (early or env in self._stalled):
                self.suspects.discard(env)
        elif self._watching:
            self.suspects.add(env)
            waited = before is not None and mostly_waited(seconds, *before)
            self._waits[env] = self._waits.get(env, 0) + 1 if waited else 0
            if self._waits[env] >= (_WAITS_IN_A_ROW if early else _WAITS_LATER) or (
                waited and seconds > LONG_WAIT
            ):
                self._found.add(env)
            elif seconds > LONG_WAIT:
                self._stalled.add(env)

    def take_found(self) -> list[int]:
        found = sorted(self._found)
        self._found.clear()
        return found
