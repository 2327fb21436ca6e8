"""The images' entry point, outside a container."""

import os
import signal
import sys

from support import wait_until

# Only becoming the mounted folders' owner is left out, since that needs the container's mounts.
SCRIPT = """
import runpy
from greenroom._container import identity
identity.become_owner = lambda **_: None
runpy.run_module("greenroom._container", run_name="__main__")
"""


def test_it_handles_a_stop_before_it_has_started_its_command(shell):
    """As a container's first process, it would otherwise ignore the signal."""
    os.mkfifo(shell.cwd / "redis-password")  # Reading this holds it up.
    entry = shell.program(sys.executable, "-c", SCRIPT, "actor", env={"GREENROOM_SECRETS": str(shell.cwd)})
    wait_until((shell.cwd / "token").exists, lambda: entry.output)
    entry.process.send_signal(signal.SIGTERM)
    entry.finish(143)
