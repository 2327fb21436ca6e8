"""Does a run's writing, in order, on a thread of its own. What a full disk refuses is written later."""

import logging
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from greenroom_core.base.timers import BackgroundTimers

_RETRY_SECONDS, _RETRY_SHARE = 1.0, 0.1
_MOST_QUEUED = 8  # Of one kind. On a disk that slow the oldest is skipped, since each holds memory.
_WARN_SECONDS = 600.0

log = logging.getLogger("greenroom")


class WriterThread:
    def __init__(self, folder: Path, background: BackgroundTimers) -> None:
        self._folder, self._background = folder, background
        self._thread = ThreadPoolExecutor(1, "writer")
        self._queued: defaultdict[str, deque[Callable[[], None]]] = defaultdict(
            lambda: deque(maxlen=_MOST_QUEUED)
        )
        self._owed: dict[str, Callable[[], None]] = {}
        self._retry_at = 0.0
        self._warned: float | None = None  # While anything is owed.

    def later(self, what: str, write: Callable[[], None]) -> None:
        """If it fails it is tried again, until a newer write of the same `what` takes its place."""
        self._queued[what].append(write)
        self._thread.submit(self._take, what)

    def now(self, what: str, write: Callable[[], None]) -> None:
        """Waits for it, and raises if it fails."""

        def replace() -> None:
            self._owed.pop(what, None)
            self._timed(what, write)

        self._thread.submit(replace).result()

    def close(self) -> None:
        self._thread.shutdown()
        self._retry()
        if self._owed:
            log.warning("%s lacks its newest %s.", self._folder, ", ".join(self._owed))

    def _take(self, what: str) -> None:
        if not self._queued[what]:
            return
        write = self._queued[what].popleft()
        if what in self._owed:
            self._owed[what] = write
        else:
            self._attempt(what, write)
        if self._owed and time.monotonic() >= self._retry_at:
            self._retry()

    def _retry(self) -> None:
        started = time.monotonic()
        for what, write in list(self._owed.items()):
            self._attempt(what, write)
        now = time.monotonic()
        self._retry_at = now + max(_RETRY_SECONDS, (now - started) / _RETRY_SHARE)
        if self._warned and not self._owed:
            self._warned = None
            log.info("The files in %s have caught up.", self._folder)

    def _attempt(self, what: str, write: Callable[[], None]) -> None:
        try:
            self._timed(what, write)
        except Exception as error:  # A run is worth more than a file.
            self._owed[what] = write
            if (now := time.monotonic()) - (self._warned or -math.inf) > _WARN_SECONDS:
                self._warned = now
                log.warning(
                    "Cannot write to %s: %s. Training goes on, and the files catch up once they can.",
                    self._folder,
                    getattr(error, "strerror", None) or error,
                )
        else:
            self._owed.pop(what, None)

    def _timed(self, what: str, write: Callable[[], None]) -> None:
        with self._background("checkpoint" if "checkpoint" in what else "metrics"):
            write()
