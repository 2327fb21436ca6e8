"""Freezes the learner inside the writing of a checkpoint, which takes well under a millisecond."""

import contextlib
import fcntl
import os
import signal
import struct
from pathlib import Path

import psutil

from support.processes import wait_until

_F_SETOWN_EX, _F_OWNER_TID = 15, 0


def freeze_in_checkpoint(cluster, rng):
    """Returns once the learner is stopped with the file of a `step-` checkpoint open for writing."""
    (learner,) = cluster.learner.processes("parent")
    folder = wait_until(lambda: (found := cluster.run.checkpoints).is_dir() and found, "the run to begin")
    event = rng.choice([fcntl.DN_CREATE, fcntl.DN_MODIFY])  # The file is empty, or is not yet synced.

    def caught():
        with _stop_on_change(learner, folder, event):
            wait_until(lambda: learner.status() == psutil.STATUS_STOPPED, "a checkpoint")
        writing = [Path(file.path) for file in learner.open_files() if file.mode != "r"]
        if not (found := any(path.parent == folder and "step-" in path.name for path in writing)):
            learner.resume()
        return found

    wait_until(caught, "a checkpoint in mid-write", pause=0)


@contextlib.contextmanager
def _stop_on_change(process, folder, event):
    """The kernel sends the signal from within the call that changes the folder.

    Each thread is sent its own, since the writer would go on until another had woken to stop it.
    """
    with contextlib.ExitStack() as stack:
        for thread in process.threads():
            stack.callback(os.close, watch := os.open(folder, os.O_RDONLY))
            with contextlib.suppress(ProcessLookupError):
                fcntl.fcntl(watch, _F_SETOWN_EX, struct.pack("ii", _F_OWNER_TID, thread.id))
                fcntl.fcntl(watch, fcntl.F_SETSIG, signal.SIGSTOP)
                fcntl.fcntl(watch, fcntl.F_NOTIFY, event)
        yield
