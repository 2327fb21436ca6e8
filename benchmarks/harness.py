"""Runs commands from a cold start, and prints figures with their spread."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
# With this set, a program would compile all of its modules on every start.
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}


@dataclass(frozen=True)
class Result:
    seconds: float  # From the process's start to its exit.
    summary: dict[str, Any]
    marks: list[tuple[float, int]]  # The time and the steps at the end of each update.
    timers: dict[str, Any]

    @property
    def steps_per_second(self) -> float:
        """From the end of the first update to the end of the last."""
        (first_time, first_steps), (last_time, last_steps) = self.marks[0], self.marks[-1]
        return (last_steps - first_steps) / (last_time - first_time)


def _timed(*arguments: str) -> tuple[float, str]:
    started = time.monotonic()
    done = subprocess.run([sys.executable, *arguments], env=ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(arguments)} failed:\n{done.stdout}{done.stderr}")
    return time.monotonic() - started, done.stdout


def greenroom(*arguments: str) -> Result:
    with tempfile.TemporaryDirectory() as out:
        seconds, _ = _timed("-m", "greenroom", "train", *arguments, "--out", out)
        lines = [json.loads(line) for line in Path(out, "metrics.jsonl").read_text().splitlines()]
        marks = [(line["seconds"], line["env_steps"]) for line in lines if line["kind"] == "update"]
        summary, timers = (
            json.loads(Path(out, f"{name}.json").read_text()) for name in ("summary", "timers")
        )
        return Result(seconds, summary, marks, timers)


@contextlib.contextmanager
def hosted(env: str, *assignments: str, instances: int = 1) -> Iterator[str]:
    """Gives the handle."""
    command = [sys.executable, "-m", "greenroom", "simulator", env, "--listen", "127.0.0.1:0"]
    command += ["--instances", str(instances), *sets(*assignments)]
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as host:
        assert host.stdout
        try:
            yield host.stdout.readline().split()[-1]
        finally:
            host.terminate()


def sets(*assignments: str) -> list[str]:
    return [part for assignment in assignments for part in ("--set", assignment)]


def spread(values: Sequence[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"
