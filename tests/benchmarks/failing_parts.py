"""Parts for gpu_check.py that go wrong."""

import importlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from gpu_checks.report import HELD


def checks(fault, note, **_):
    def sleeper():
        command = [sys.executable, "-c", "import time; time.sleep(60)"]
        Path(note).write_text(str(subprocess.Popen(command, start_new_session=True).pid))

    def out_of_memory():
        raise RuntimeError("CUDA out of memory | twice\nMore lines")

    def hang():
        sleeper()
        print("waiting for the GPU", end="")
        time.sleep(60)

    faults = {
        "raises": out_of_memory,
        "lacks": lambda: importlib.import_module("no_such_package"),
        "killed": lambda: (sleeper(), os.kill(os.getpid(), signal.SIGKILL)),
        "leaves": lambda: os._exit(0),
        "hangs": hang,
    }
    return {f"before {fault}": lambda: (HELD, ""), fault: faults[fault], f"after {fault}": lambda: (HELD, "")}
