"""One command on one machine, which can be signalled and started again."""

import contextlib
import os
import subprocess

import psutil

from support.processes import module_of, wait_until


class Service:
    def __init__(self, name, command, folder, environment):
        self.name, self.log = name, folder / f"{name}.log"
        self._command, self._folder = [str(part) for part in command], folder
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("GREENROOM_")}
        self._environment = inherited | environment | {"CAMPAIGN_SERVICE": name}

    def start(self, output=None, **variables):
        """`output` is a descriptor, in place of the log."""
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=output or log,
                stderr=output or log,
                env=self._environment | variables,
                start_new_session=True,
            )

    def ends(self, *statuses):
        wait_until(lambda: self.process.poll() is not None, f"the end of {self.name}")
        status = self.process.returncode
        assert status in statuses, f"{self.name} exited with {status}, and not with one of {statuses}"

    def processes(self, part="all"):
        """`part` is "parent", "child" (the one that runs the env) or "all"."""
        parent = psutil.Process(self.process.pid)
        if part == "child":
            return [each for each in parent.children() if "reaper" not in module_of(each)]
        return [parent, *(parent.children(recursive=True) if part == "all" else ())]

    @contextlib.contextmanager
    def saying(self, words):
        """Waits at the end of the block until it has said that, since the block began."""
        start = self.log.stat().st_size
        yield
        wait_until(lambda: words.encode() in self.log.read_bytes()[start:], f"{self.name} to say {words!r}")


def send(processes, number):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)
