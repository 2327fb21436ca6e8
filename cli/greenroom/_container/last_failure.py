"""Carries a failure's exit status over Docker's restart of the container.

`docker-compose up --exit-code-from` answers an exit by stopping everything, and only then reads the status.
Docker may have restarted the container by then, so that the stop's status would hide the failure's.
"""

import contextlib
import os
import signal
import time
from pathlib import Path

_FILE = Path(os.environ.get("TMPDIR") or "/tmp", "greenroom-last-failure")
_RECENT_SECONDS = 15.0


def exit_status_for(status: int) -> int:
    """A failure is noted, and takes the place of a stop soon after it."""
    with contextlib.suppress(OSError, ValueError):
        if status == 128 + signal.SIGTERM:
            if time.time() - _FILE.stat().st_mtime < _RECENT_SECONDS:
                return int(_FILE.read_text())
        elif status in (0, 128 + signal.SIGINT):
            _FILE.unlink()
        else:
            _FILE.write_text(str(status))
    return status
