"""What the benchmarks share: starting Greenroom, reading its metrics, and printing figures."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

HERE = Path(__file__).parent
ENVS = HERE / "envs.py"
GREENROOM = (sys.executable, "-m", "greenroom")
# With this set, a program would compile all of its modules on every start.
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}


@dataclass(frozen=True)
class Result:
    summary: dict[str, Any]
    marks: list[tuple[float, int]]  # The time and the steps at the end of each update.
    timers: dict[str, Any]

    @property
    def steps_per_second(self) -> float:
        """From the end of the first update to the end of the last."""
        (first_time, first_steps), (last_time, last_steps) = self.marks[0], self.marks[-1]
        return (last_steps - first_steps) / (last_time - first_time)


def train(*arguments: str) -> Result:
    with tempfile.TemporaryDirectory() as out:
        command = [*GREENROOM, "train", *arguments, "--out", out]
        done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
        summary, timers = (
            json.loads(Path(out, name).read_text()) for name in ("summary.json", "timers.json")
        )
        updates = [line for line in read_lines(Path(out, "metrics.jsonl")) if line["kind"] == "update"]
        marks = [(line["seconds"], line["env_steps"]) for line in updates]
        return Result(summary, marks, timers)


def read_lines(path: Path) -> list[dict[str, Any]]:
    """The whole lines of a JSON Lines file, which may still be written."""
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


@contextlib.contextmanager
def hosted(env: str, *assignments: str, instances: int = 1) -> Iterator[str]:
    """Gives the handle."""
    command = [*GREENROOM, "simulator", env, "--listen", "127.0.0.1:0"]
    command += ["--instances", str(instances), *sets(*assignments)]
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as host:
        assert host.stdout
        try:
            yield host.stdout.readline().split()[-1]
        finally:
            host.terminate()


def module_of(process: psutil.Process) -> str:
    """The last word of its command line. Empty for a process that is ending, since that has none."""
    with contextlib.suppress(psutil.NoSuchProcess):
        return "".join(process.cmdline()[-1:])
    return ""


def sets(*assignments: str) -> list[str]:
    return [part for assignment in assignments for part in ("--set", assignment)]


def spread(values: Sequence[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def print_row(*cells: object) -> None:
    """Of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print_row(*["---"] * len(titles))


def chosen(names: Collection[str], description: str | None) -> Iterator[str]:
    """All of them, or the one that --only names. Each is printed as its turn comes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", choices=list(names))
    only = parser.parse_args().only
    for name in [only] if only else names:
        print(name, flush=True)
        yield name
