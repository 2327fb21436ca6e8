"""A container's first process: it passes signals on, collects orphans, and restarts a command that is killed.

Docker would restart the container, but `docker-compose up --exit-code-from` takes that for the run's end.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time

_TRIES = 5
_HEALTHY_SECONDS = 60.0


def supervise(command: list[str], *, restart: bool) -> int:
    """Returns the exit status."""
    stopping, deaths = False, 0

    def pass_on(number: int, _: object) -> None:
        nonlocal stopping
        stopping = True
        with contextlib.suppress(ProcessLookupError):
            os.kill(child.pid, number)

    while True:
        # In a session of its own, or a Ctrl-C would reach it twice, which means "do not wait".
        started, child = time.monotonic(), subprocess.Popen(command, start_new_session=True)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, pass_on)
        while (ended := os.wait())[0] != child.pid:
            pass
        child.returncode = status = os.waitstatus_to_exitcode(ended[1])
        if status >= 0:
            return status
        deaths = 1 if time.monotonic() - started > _HEALTHY_SECONDS else deaths + 1
        if stopping or not restart or deaths == _TRIES:
            return 128 - status
        hint = " The system does that when memory runs out." * (-status == signal.SIGKILL)
        print(f"Killed by signal {-status}, and starting again.{hint}", file=sys.stderr, flush=True)
