"""Notes the files that an env reads back soon after they were written, as a solver's input and output."""

import builtins
import contextlib
import io
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TICK = 0.02  # A file's time can be this much behind the clock.


@contextlib.contextmanager
def watched() -> Iterator[set[Path]]:
    """Only what Python opens is seen. An audit hook would see no more, and could never be removed."""
    found, since, plain = set[Path](), time.time() - TICK, io.open

    def noting(file: Any, mode: str = "r", *arguments: Any, **named: Any) -> Any:
        if "r" in mode and isinstance(file, str | os.PathLike):
            with contextlib.suppress(OSError, TypeError, ValueError):
                facts = (path := Path(file).absolute()).stat()
                if facts.st_size and facts.st_mtime >= since:  # Those of /proc have no size.
                    found.add(path)
        return plain(file, mode, *arguments, **named)

    before = builtins.open
    builtins.open = io.open = noting
    try:
        yield found
    finally:
        builtins.open, io.open = before, plain
