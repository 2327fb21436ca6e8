"""A clock that stands still while the process is frozen, as on a suspended or migrating machine."""

import functools
import threading
import time

_TICK_SECONDS, _FROZEN_SECONDS = 0.25, 1.0


class _Clock:
    def __init__(self) -> None:
        self._lock, self._frozen = threading.Lock(), 0.0
        self._wall, self._cpu = time.monotonic(), time.process_time()
        threading.Thread(target=self._tick, name="clock", daemon=True).start()

    def read(self) -> float:
        with self._lock:
            if (wall := time.monotonic()) - self._wall < _TICK_SECONDS:  # It cannot have been frozen.
                return wall - self._frozen
            cpu = time.process_time()
            # Native code that holds the GIL stops the ticks too, but it uses the CPU.
            if (unexplained := wall - self._wall - (cpu - self._cpu)) > _FROZEN_SECONDS:
                self._frozen += unexplained
            self._wall, self._cpu = wall, cpu
            return wall - self._frozen

    def _tick(self) -> None:
        while True:
            time.sleep(_TICK_SECONDS)
            self.read()


_clock = functools.cache(_Clock)


def awake() -> float:
    """Seconds, from any origin."""
    return _clock().read()
