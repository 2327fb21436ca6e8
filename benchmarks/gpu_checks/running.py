"""Runs parts in processes of their own, so that a crash or a hang costs only the rows of one."""

import contextlib
import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpu_checks.checkout import ROOT, SOURCES
from gpu_checks.report import FAILED, NOT_RUN, Report, Row
from gpu_checks.stages import Part
from greenroom_core.supervision.process_tree import MARK, ProcessTree

_TICK, _STACK_SECONDS = 0.2, 0.5
# Not through PYTHONPATH, where their modules would hide others from the commands that a part runs.
_FOLDERS = [str(ROOT / each) for each in ("benchmarks", "tests", "tests/envs")]
_START = f"import sys; sys.path[:0] = {_FOLDERS!r}; from gpu_checks import part; part.main(sys.argv[1])"


def run(parts: Sequence[Part], options: Mapping[str, object], deadline: float, report: Report) -> None:
    """All at once. Those that are still running at the `deadline` show their stacks, and are killed."""
    with contextlib.ExitStack() as undo:
        running = []
        for part in parts:
            folder = undo.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            running.append(_Process(part, options, Path(folder), report))
            undo.callback(running[-1].kill)
        while running and time.monotonic() < deadline:
            time.sleep(_TICK)
            running = [each for each in running if each.follow()]
        for each in running:
            each.ask_for_stack()
        time.sleep(_STACK_SECONDS * bool(running))
        for each in running:
            each.time_out()


class _Process:
    def __init__(self, part: Part, options: Mapping[str, object], folder: Path, report: Report) -> None:
        self._name, self._report, self._started = part.name, report, time.monotonic()
        rows, output, mark = folder / "rows", folder / "output", secrets.token_hex(8)
        self._rows, self._output = _Lines(rows), _Lines(output)
        self._last_line, self._has_rows = "", False
        with output.open("ab") as file:
            self._process = subprocess.Popen(
                [sys.executable, "-Puc", _START, json.dumps([*part, options, str(rows)])],
                cwd=folder,
                env=_environment() | {MARK: mark},
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self._tree = ProcessTree(self._process.pid, mark)

    def follow(self) -> bool:
        """Whether it is still running."""
        status = self._process.poll()  # First, so that its last lines are read.
        self._tree.note_descendants()
        self._read(ended=status is not None)
        if status is None:
            return True
        self.kill()
        if status or not self._has_rows or self._report.unfinished(self._name):
            self._fail(_ending(status), self._last_line)
        self._report.log(f"[{self._name}] It took {time.monotonic() - self._started:.1f} s.")
        return False

    def ask_for_stack(self) -> None:
        self._read(ended=True)
        self._process.send_signal(signal.SIGUSR1)

    def time_out(self) -> None:
        last_line = self._last_line
        self.kill()
        self._read(ended=True)
        self._fail(f"ran out of time after {time.monotonic() - self._started:.0f} s", last_line)

    def kill(self) -> None:
        """It does not wait, since a process that is stuck in a driver may never end."""
        if self._tree:
            self._tree.kill()
            self._process.poll()
        self._tree = None

    def _read(self, *, ended: bool) -> None:
        for line in self._output.new(unfinished_too=ended):
            self._report.log(f"[{self._name}] {line}")
            self._last_line = line.strip() or self._last_line
        for line in self._rows.new():
            self._has_rows = True
            self._report.put(self._name, Row(*json.loads(line)))

    def _fail(self, how: str, last_line: str) -> None:
        first, *others = self._report.unfinished(self._name) or [f"The part `{self._name}`"]
        said = f" Its last line was: {last_line}" if last_line else ""
        self._report.put(self._name, Row(first, FAILED, f"Its process {how}.{said}"))
        for title in others:
            self._report.put(self._name, Row(title, NOT_RUN, "Its process had ended."))


class _Lines:
    """Of a file that another process adds to."""

    def __init__(self, path: Path) -> None:
        path.touch()
        self._path, self._position = path, 0

    def new(self, *, unfinished_too: bool = False) -> list[str]:
        with self._path.open("rb") as file:
            file.seek(self._position)
            lines = [line for line in file if unfinished_too or line.endswith(b"\n")]
        self._position += sum(map(len, lines))
        return [line.decode(errors="replace").rstrip() for line in lines]


def _environment() -> dict[str, str]:
    given = [str(Path(each).resolve()) for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each]
    # With this set, each of some fifty processes might compile torch anew.
    kept = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return kept | {
        "PYTHONPATH": os.pathsep.join([*SOURCES, *given]),
        "OPENBLAS_NUM_THREADS": "1",  # As in a run.
        "OMP_WAIT_POLICY": "PASSIVE",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }


def _ending(status: int) -> str:
    if status >= 0:
        return f"ended early, with status {status}"
    hint = ", which is how the kernel ends one when memory runs out" * (status == -signal.SIGKILL)
    return f"was killed by {signal.Signals(-status).name}{hint}"
