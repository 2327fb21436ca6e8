"""Ctrl-C and its relatives."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def on_interrupt(handle: Callable[[int], None]) -> Iterator[None]:
    """Calls `handle` with the exit status that the signal calls for. It must take no lock."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    # A closed terminal is an interruption too, unless nohup has said otherwise.
    if (hangup := getattr(signal, "SIGHUP", None)) and signal.getsignal(hangup) != signal.SIG_IGN:
        numbers.append(hangup)
    before = {number: signal.signal(number, lambda got, _: handle(128 + got)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
