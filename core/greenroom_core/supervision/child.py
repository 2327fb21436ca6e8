"""The child's side of supervision."""

import atexit
import contextlib
import errno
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

from greenroom_core.base.errors import GreenroomError
from greenroom_core.base.installed import blaming_missing_torch
from greenroom_core.supervision.activity import Activity

# Exit statuses. 0 cannot mean "done": an env may call exit(0), which is a crash like any other.
FAILED = 71
MISUSED = 72
DONE = 70
START_AFRESH = 73
CANNOT_IMPORT = 74

STACK_SIGNAL = getattr(signal, "SIGUSR1", None)

_PORT_TAKEN = (
    "\nIf another instance of the env has that port, use --shared, or choose it by a parameter `index`."
)

_told_to_leave: list[bool] = []


def read_job(on_stop: Callable[[], None]) -> dict[str, Any]:
    """Reads the job from standard input. When that closes, the parent wants us gone or is gone itself."""
    from_parent = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # Users' code must not read from it, nor inherit it.
    with open(from_parent, "rb", closefd=False) as file:
        job: dict[str, Any] = json.loads(file.readline() or sys.exit(FAILED))

    def wait() -> None:
        os.read(from_parent, 1)
        on_stop()

    threading.Thread(target=wait, name="parent", daemon=True).start()
    return job


def leaving() -> bool:
    """Whether this process has been told to finish what it is doing and go."""
    return bool(_told_to_leave)


def leave_if_told() -> None:
    if leaving():
        raise KeyboardInterrupt


def run(work: Callable[[dict[str, Any], Activity], int]) -> NoReturn:
    """Runs `work(job, activity)` and exits with its result, leaving any error where the parent finds it."""
    faulthandler.enable()
    if STACK_SIGNAL:
        # Chained, so that it also kills: a stuck call that the signal woke would return rubbish.
        faulthandler.register(STACK_SIGNAL, chain=True)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job inherits "ignore".
    signal.signal(signal.SIGTERM, tell_to_leave)
    _keep_handlers_from_forks()
    job = read_job(tell_to_leave)
    _enter(job.pop("working_folder"))
    log = logging.getLogger("greenroom")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    path = Path(job.pop("activity"))
    activity = Activity(path)
    with contextlib.suppress(OSError):  # Both ends have it mapped, and now no kill can leave it behind.
        path.unlink()
    try:
        with blaming_missing_torch("Your code"):
            status = work(job, activity)
    except KeyboardInterrupt:
        status = START_AFRESH
    except GreenroomError as error:
        activity.error_text, status = str(error), MISUSED if error.exit_status == 2 else FAILED
    except BaseException as error:
        activity.error_text, status = users_traceback(error), CANNOT_IMPORT if _of_import(error) else FAILED
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    # A thread that the env left running would block an ordinary exit, but its exit handlers are due.
    with contextlib.suppress(BaseException):
        atexit._run_exitfuncs()
    os._exit(status)


def tell_to_leave(*_: object) -> None:
    _told_to_leave.append(True)


def _keep_handlers_from_forks() -> None:
    """A helper that the env forks must end when it is terminated, even if that comes at once."""
    if sys.platform == "win32":
        return
    masks = threading.local()

    def before() -> None:
        masks.before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})

    def after() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, masks.before)

    def in_child() -> None:
        if signal.getsignal(signal.SIGTERM) is tell_to_leave:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        faulthandler.unregister(signal.SIGUSR1)
        after()

    os.register_at_fork(before=before, after_in_parent=after, after_in_child=in_child)


def _enter(folder: str | None) -> None:
    """Our own relative paths must outlast that, and an env that changes folder itself."""
    for name, value in os.environ.items():
        if name.startswith("GREENROOM_") and name.endswith(("_TLS", "_FILE")) and value.strip():
            os.environ[name] = str(Path(value.strip()).expanduser().absolute())
    if folder:
        os.chdir(folder)


def _of_import(error: BaseException) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    return isinstance(error, ImportError | SyntaxError) or any(
        f.f_code.co_name == "<module>" for f, _ in frames
    )


def users_traceback(error: BaseException) -> str:
    """The traceback from where the user's code begins, or all of it if the fault is ours."""
    first = error.__traceback__
    ours = ("greenroom", "gymnasium", "importlib", "concurrent")
    while first and (first.tb_frame.f_globals.get("__package__") or "").startswith(ours):
        first = first.tb_next
    text = "".join(traceback.format_exception(type(error), error, first or error.__traceback__)).rstrip()
    return text + _PORT_TAKEN * (first is not None and getattr(error, "errno", None) == errno.EADDRINUSE)
