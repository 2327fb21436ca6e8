"""A little memory that a child shares with its parent.

Through it the parent sees which call into the env has not returned, even when native code holds the
child's GIL, and what the child had done when it died.
"""

import contextlib
import enum
import mmap
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from greenroom_core.base import limits

SLOTS = limits.THREADED_ENVS + 1
_LIMITS, _STREAM, _STEPS, _TOTAL_STEPS, _HEARTBEATS, _PROCESSES, _FINISHED, _FIRST_SLOT = 0, *range(5, 12)
_TEXT = 8 * (_FIRST_SLOT + SLOTS)
_SIZE = _TEXT + 2**15
_KINDS = 8


class Call(enum.IntEnum):
    """Named as in the `[timeouts]` settings."""

    START = 1
    RESET = 2
    STEP = 3
    CLOSE = 4


class Activity:
    def __init__(self, path: Path | None = None) -> None:
        """Without a path it is private, for a process that nobody watches."""
        self.path = path
        if path is None:
            self._memory = mmap.mmap(-1, _SIZE)
        else:
            with path.open("r+b") as file:
                self._memory = mmap.mmap(file.fileno(), _SIZE)
        self._cells = memoryview(self._memory)[:_TEXT].cast("d")
        self._calls = 0

    @classmethod
    def create(cls) -> Self:
        """In memory if the system has a folder there, so that a full disk keeps no child from starting."""
        with contextlib.suppress(OSError):
            return cls(_new_file("/dev/shm"))
        return cls(_new_file(None))

    def close(self) -> None:
        self._cells.release()
        self._memory.close()
        if self.path:
            self.path.unlink(missing_ok=True)

    def enter(self, call: Call, slot: int = 0) -> None:
        """Each thread that calls into an env has a slot of its own."""
        self._calls += _KINDS
        self._cells[_FIRST_SLOT + slot] = self._calls + call

    def leave(self, slot: int = 0) -> None:
        self._cells[_FIRST_SLOT + slot] = 0

    def calls(self) -> dict[int, Call]:
        """The calls in progress, by a number that tells each from the next."""
        used = -(-len(self._memory[8 * _FIRST_SLOT : _TEXT].rstrip(b"\0")) // 8)  # Most slots never are.
        cells = self._cells[_FIRST_SLOT : _FIRST_SLOT + used].tolist()
        return {int(cell): Call(int(cell) % _KINDS) for cell in cells if cell}

    def set_limits(self, start: float, reset: float, step: float) -> None:
        for call, seconds in ((Call.START, start), (Call.RESET, reset), (Call.STEP, step)):
            self._cells[_LIMITS + call] = seconds

    @contextlib.contextmanager
    def lower_limits(self, start: float, reset: float, step: float) -> Iterator[None]:
        """Lowers the limits for a while."""
        before = [self.limit(call) for call in (Call.START, Call.RESET, Call.STEP)]
        self.set_limits(*map(min, before, (start, reset, step)))
        try:
            yield
        finally:
            self.set_limits(*before)

    def limit(self, call: Call) -> float:
        return self._cells[_LIMITS + call] or float("inf")

    def heartbeat(self) -> None:
        """After its first heartbeat, a child that is in no call and gives no more is taken to be frozen."""
        self._cells[_HEARTBEATS] += 1

    @property
    def heartbeats(self) -> int:
        return int(self._cells[_HEARTBEATS])

    @property
    def processes(self) -> int:
        """If the child ends while this is set, so many take its place, each with one instance of the env."""
        return int(self._cells[_PROCESSES])

    @processes.setter
    def processes(self, count: int) -> None:
        self._cells[_PROCESSES] = count

    def open_stream(self, stream: int, steps: int = 0) -> None:
        self._cells[_STREAM], self._cells[_STEPS] = stream, steps

    def add_steps(self, steps: int, surplus: int = 0) -> None:
        self._cells[_STEPS] += steps
        self._cells[_TOTAL_STEPS] += steps + surplus

    def finish_something(self) -> None:
        """An episode, or a score. A child that never gets so far would fail in the same place for ever."""
        self._cells[_FINISHED] = 1

    @property
    def finished_something(self) -> bool:
        return bool(self._cells[_FINISHED])

    @property
    def stream(self) -> tuple[int, int]:
        """The newest stream, and the steps taken on it."""
        return int(self._cells[_STREAM]), int(self._cells[_STEPS])

    @property
    def total_steps(self) -> int:
        return int(self._cells[_TOTAL_STEPS])

    @property
    def error_text(self) -> str:
        return self._memory[_TEXT:].rstrip(b"\0").decode(errors="replace")

    @error_text.setter
    def error_text(self, text: str) -> None:
        room = _SIZE - _TEXT
        self._memory[_TEXT:] = text.encode(errors="replace")[-room:].ljust(room, b"\0")


def _new_file(folder: str | None) -> Path:
    descriptor, name = tempfile.mkstemp(prefix="greenroom-activity-", dir=folder)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(bytes(_SIZE))
    except OSError:
        Path(name).unlink()
        raise
    return Path(name)
