"""Does a run's writing, in order, on a thread of its own. What a full disk refuses is written later."""

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from greenroom_core.timers import Chores

_RETRY_SECONDS, _RETRY_SHARE = 1.0, 0.1
_WARN_SECONDS = 600.0

log = logging.getLogger("greenroom")


class Scribe:
    def __init__(self, folder: Path, chores: Chores) -> None:
        self._folder, self._chores = folder, chores
        self._thread = ThreadPoolExecutor(1, "records")
        self._owed: dict[str, Callable[[], None]] = {}
        self._retry_at = 0.0
        self._warned: float | None = None  # While anything is owed.

    def later(self, what: str, write: Callable[[], None]) -> None:
        """If it fails it is tried again, until a newer write of the same `what` takes its place."""
        self._thread.submit(self._take, what, write)

    def now(self, what: str, write: Callable[[], None]) -> None:
        """Also does all that is owed, and raises if any of it fails."""

        def finish() -> None:
            self._owed.pop(what, None)
            self._owed = {what: write} | self._owed
            if error := self._work_off():
                raise error

        self._thread.submit(finish).result()

    def soon(self, action: Callable[[], None]) -> None:
        """For what cannot fail, but must keep its place among the writes."""
        self._thread.submit(action)

    def close(self) -> None:
        self._thread.submit(self._work_off)
        self._thread.shutdown()

    def _take(self, what: str, write: Callable[[], None]) -> None:
        self._owed[what] = write
        if (started := time.monotonic()) < self._retry_at:
            return
        error, now = self._work_off(), time.monotonic()
        if error:
            self._retry_at = now + max(_RETRY_SECONDS, (now - started) / _RETRY_SHARE)
            if now - (self._warned or -math.inf) > _WARN_SECONDS:
                self._warned = now
                log.warning(
                    "Cannot write to %s: %s. Training goes on, and the files catch up once they can.",
                    self._folder,
                    error.strerror,
                )
        elif self._warned:
            self._warned = None
            log.info("The files in %s have caught up.", self._folder)

    def _work_off(self) -> OSError | None:
        first = None
        for what, write in list(self._owed.items()):
            try:
                with self._chores("checkpoint" if "checkpoint" in what else "metrics"):
                    write()
            except OSError as error:
                first = first or error
                continue
            except Exception:  # Trying again would not help, and a run is worth more than a file.
                log.exception("Cannot write the %s. Training goes on.", what)
            del self._owed[what]
        return first
