"""A file that only grows, and only by whole entries."""

import os
from collections import deque
from pathlib import Path

_MOST_WAITING = 50_000  # Tens of megabytes. Beyond them the oldest are given up.


class AppendOnlyFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._waiting: deque[bytes] = deque(maxlen=_MOST_WAITING)
        self.add = self._waiting.append

    def flush(self) -> None:
        """If it fails, the file is as it was and the entries still wait. Half of one would spoil the next."""
        if not self._waiting:
            return
        size = None
        try:
            with self._path.open("ab") as file:
                size = file.tell()
                file.writelines(self._waiting)
        except OSError:
            if size is not None:
                os.truncate(self._path, size)
            raise
        self._waiting.clear()
