"""The child's side of supervision."""

import atexit
import contextlib
import faulthandler
import json
import logging
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from greenroom_core.errors import GreenroomError
from greenroom_core.supervision.pulse import Pulse

# Exit statuses. 0 cannot mean "done": an env may call exit(0), which is a crash like any other.
FAILED = 71
MISUSED = 72
DONE = 70
START_AFRESH = 73

STACK_SIGNAL = getattr(signal, "SIGUSR1", None)

_told_to_leave: list[bool] = []


def read_job(on_stop: Callable[[], None]) -> dict[str, Any]:
    """Reads the job from standard input. When that closes, the parent wants us gone or is gone itself."""
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # Users' code must not read from it, nor inherit it.
    with open(lifeline, "rb", closefd=False) as file:
        job: dict[str, Any] = json.loads(file.readline() or sys.exit(FAILED))

    def wait() -> None:
        os.read(lifeline, 1)
        on_stop()

    threading.Thread(target=wait, name="lifeline", daemon=True).start()
    return job


def leaving() -> bool:
    """Whether this process has been told to finish what it is doing and go."""
    return bool(_told_to_leave)


def run(work: Callable[[dict[str, Any], Pulse], int]) -> NoReturn:
    """Runs `work(job, pulse)` and exits with its result, leaving any error where the parent finds it."""
    faulthandler.enable()
    if STACK_SIGNAL:
        # Chained, so that it also kills: a stuck call that the signal woke would return rubbish.
        faulthandler.register(STACK_SIGNAL, chain=True)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job inherits "ignore".
    signal.signal(signal.SIGTERM, lambda *_: _told_to_leave.append(True))
    job = read_job(lambda: _told_to_leave.append(True))
    log = logging.getLogger("greenroom")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    path = Path(job.pop("pulse"))
    pulse = Pulse(path)
    with contextlib.suppress(OSError):  # Both ends have it mapped, and now no kill can leave it behind.
        path.unlink()
    try:
        status = work(job, pulse)
    except KeyboardInterrupt:
        status = START_AFRESH
    except GreenroomError as error:
        pulse.last_words, status = str(error), MISUSED if error.exit_status == 2 else FAILED
    except BaseException as error:
        pulse.last_words, status = users_traceback(error), FAILED
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    # A thread that the env left running would block an ordinary exit, but its exit handlers are due.
    with contextlib.suppress(BaseException):
        atexit._run_exitfuncs()
    os._exit(status)


def users_traceback(error: BaseException) -> str:
    """The traceback from where the user's code begins, or all of it if the fault is ours."""
    first = error.__traceback__
    ours = ("greenroom", "gymnasium", "importlib", "concurrent")
    while first and (first.tb_frame.f_globals.get("__package__") or "").startswith(ours):
        first = first.tb_next
    return "".join(traceback.format_exception(type(error), error, first or error.__traceback__)).rstrip()
