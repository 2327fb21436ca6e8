"""Starts one of Greenroom's modules as a process of its own."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any

from greenroom_core.supervision.process_tree import MARK


def spawn(
    module: str, *, capture: bool = False, defaults: Mapping[str, str] = {}, mark: str = ""
) -> subprocess.Popen[bytes]:
    """The child has a session of its own, so that Ctrl-C reaches the parent alone, which ends it in order."""
    return subprocess.Popen(
        # -P: a user's random.py or queue.py in the working directory must not replace Python's.
        [sys.executable, "-P", "-u", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE if capture else None,
        stderr=subprocess.STDOUT if capture else None,
        # gRPC's handlers abort an env that forks. Nothing of ours uses gRPC on both sides of a fork.
        env={"GRPC_ENABLE_FORK_SUPPORT": "0", **defaults, **os.environ, MARK: mark},
        start_new_session=True,
    )


def tell(process: subprocess.Popen[bytes], line: str) -> None:
    assert process.stdin
    with contextlib.suppress(OSError, ValueError):  # It has died, which its watcher will see.
        process.stdin.write(f"{line}\n".encode())
        process.stdin.flush()


def send_job(process: subprocess.Popen[bytes], job: Mapping[str, Any]) -> None:
    """Jobs hold secrets, so they go by pipe and not on a command line."""
    tell(process, json.dumps(job))


def ask_to_leave(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin
    with contextlib.suppress(OSError):
        process.stdin.close()


def relay(process: subprocess.Popen[bytes], show: Callable[[str], None]) -> threading.Thread:
    """Shows each line of a captured process's output."""

    def read() -> None:
        assert process.stdout
        with process.stdout as output:
            while line := output.readline(2**16):
                with contextlib.suppress(OSError, ValueError):  # Keep draining, or the child would block.
                    show(line.decode(errors="replace").rstrip("\r\n"))

    thread = threading.Thread(target=read, name="relay", daemon=True)
    thread.start()
    return thread
