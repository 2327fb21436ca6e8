"""The hub's lock. What its holder logs is written after it lets go, so a slow log holds nobody else up."""

import logging
import threading

log = logging.getLogger("greenroom")


class _Deferred(threading.local):
    records: list[logging.LogRecord] | None = None  # A list while this thread holds a lock.

    def filter(self, record: logging.LogRecord) -> bool:
        if self.records is not None:
            self.records.append(record)
        return self.records is None


_deferred = _Deferred()
log.addFilter(_deferred)


class Lock:
    """It is not reentrant."""

    def __init__(self) -> None:
        self._condition = threading.Condition(threading.Lock())
        self.wait, self.notify_all = self._condition.wait, self._condition.notify_all

    def __enter__(self) -> None:
        self._condition.acquire()
        _deferred.records = []

    def __exit__(self, *_: object) -> None:
        records, _deferred.records = _deferred.records, None
        self._condition.release()
        for record in records or ():
            log.handle(record)
