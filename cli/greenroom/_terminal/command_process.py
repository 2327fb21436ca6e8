"""What every command does on its way in and out."""

import contextlib
import logging
import os
import sys
from typing import NoReturn

from greenroom._terminal import unblocked_output
from greenroom_core.base.text import PrintableFormatter


class _Terminal(logging.Handler):
    """Looks the streams up each time, because the progress display swaps them to keep lines above itself."""

    def __init__(self, *, stdout: bool) -> None:
        super().__init__()
        self._stdout = stdout
        self.setFormatter(PrintableFormatter())

    def emit(self, record: logging.LogRecord) -> None:
        stream = sys.stdout if self._stdout and record.levelno < logging.WARNING else sys.stderr
        with contextlib.suppress(OSError, ValueError):  # A closed pipe or terminal must not end a run.
            print(self.format(record), file=stream, flush=True)


def open_closed_streams() -> None:
    """Or the next file to be opened would take the number of one, and get whatever is printed."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
        setattr(
            sys, ("stdin", "stdout", "stderr")[descriptor], os.fdopen(descriptor, "w" if descriptor else "r")
        )
    os.close(descriptor)


def set_up_logging(*, stdout: bool = True, quiet: bool = False) -> None:
    """Info goes to standard output, unless that is kept for a result. Warnings go to standard error."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # Its failures reach us as errors, which say more.
    terminal = _Terminal(stdout=stdout)
    terminal.setLevel(logging.WARNING if quiet else logging.INFO)
    log = logging.getLogger("greenroom")
    log.handlers, log.propagate = [terminal], False
    log.setLevel(logging.INFO)
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="replace")


def limit_numpy_threads() -> None:
    """Call before NumPy loads. The learner runs threads of its own, and OpenBLAS's would spin beside them."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def redis_url(option: str | None) -> str | None:
    """A checked URL, "" for `none`, or None if the option was not given."""
    if option is None:
        return None
    if option.lower() in ("", "none"):
        return ""
    from greenroom_core.wire.redis_channel import connect

    connect(option).close()
    return option


def leave(exit_status: int) -> NoReturn:
    """Everything has been closed by now, and taking torch's modules apart would add half a second."""
    unblocked_output.drain()
    os._exit(exit_status)
