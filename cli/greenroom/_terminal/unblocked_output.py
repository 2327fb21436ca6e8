"""Standard output and error that never make a writer wait: for a full pipe, or for a terminal on hold."""

import atexit
import contextlib
import io
import os
import select
import sys
import threading
from collections import deque
from typing import Any

_MOST_WAITING_BYTES = 4 * 2**20
_PATIENCE_SECONDS = 1.0  # At the end, for a reader that takes nothing.
_GAP = b"\n[Some output was left out, since nothing read it in time. The run's log.txt has it all.]\n"


class _Writer:
    """For one terminal, pipe or file, whichever of the two streams lead to it."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._changed = descriptor, threading.Condition()
        self._waiting: deque[bytes] = deque()
        self._bytes, self._dropped, self._writing = 0, False, False
        threading.Thread(target=self._write_forever, name="output", daemon=True).start()

    def put(self, data: bytes) -> None:
        with self._changed:
            self._waiting.append(data)
            self._bytes += len(data)
            while self._bytes > _MOST_WAITING_BYTES:  # The newest lines say how the run ended.
                self._bytes, self._dropped = self._bytes - len(self._waiting.popleft()), True
            self._changed.notify_all()

    def drain(self) -> None:
        with self._changed:
            while (self._waiting or self._writing) and self._changed.wait(_PATIENCE_SECONDS):
                pass

    def _write_forever(self) -> None:
        while True:
            with self._changed:
                self._writing = False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._waiting)
                data = self._waiting.popleft()
                self._bytes -= len(data)
                data, self._dropped, self._writing = _GAP * self._dropped + data, False, True
            with contextlib.suppress(OSError):  # A closed pipe or terminal must not end a run.
                while data:
                    try:
                        data = data[os.write(self._descriptor, data) :]
                    except BlockingIOError:
                        select.select([], [self._descriptor], [])


class _Stream(io.RawIOBase):
    def __init__(self, descriptor: int, writer: _Writer) -> None:
        self._descriptor, self._writer = descriptor, writer

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def write(self, data: Any) -> int:
        self._writer.put(bytes(data))
        return len(data)


_writers: dict[tuple[int, int], _Writer] = {}


def install() -> None:
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        found, encoding = os.fstat(descriptor), getattr(sys, name).encoding
        if (key := (found.st_dev, found.st_ino)) not in _writers:
            _writers[key] = _Writer(descriptor)
        stream = io.BufferedWriter(_Stream(descriptor, _writers[key]))
        setattr(sys, name, io.TextIOWrapper(stream, encoding, "replace", line_buffering=True))
    atexit.register(drain)


def drain() -> None:
    """Waits only while the reader keeps reading."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    for writer in _writers.values():
        writer.drain()
