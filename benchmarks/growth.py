"""CPU time and peak memory at ten times the batch, the actors and the run's length.

It exits 1 if any of them grows faster than the work.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil

from harness import ENVIRONMENT, ENVS, GREENROOM, module_of, sets

BATCH, ACTORS, UPDATES, LINES = 2048, 2, 40, 50_000
MARGIN = 1.5  # For noise, and for caches that a larger job outgrows.


@dataclass(frozen=True)
class Cost:
    seconds: float  # Of CPU.
    megabytes: float  # At the peak.
    work: float  # Lines, or steps times actors: each actor takes every version, whatever it collects.


Costs = dict[str, Cost]


def _launch(*arguments: str) -> subprocess.Popen[bytes]:
    command = [*GREENROOM, *arguments]
    return subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def _finish(process: subprocess.Popen[bytes]) -> tuple[float, float]:
    """The CPU seconds of it and its children, and the peak megabytes of the largest."""
    with process:
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(process.args)} failed:\n{output[-3000:]}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def _train(out: str, batch: int, actors: int, updates: int) -> Costs:
    """CPU time counts from the first update at which every actor is there, so that starting hides nothing."""
    settings = sets(f"ppo.batch_steps={batch}", "eval.actors=0", "env_args.seconds=0")
    options = ["--actors", str(actors), "--envs-per-actor", "8", "--steps", "1e12", "--out", out]
    status, metrics = Path(out, "status.json"), Path(out, "metrics.jsonl")

    def wait(until: Callable[[], bool]) -> None:
        while not until():
            if run.poll() is not None:
                sys.exit(f"{' '.join(run.args)} failed:\n{run.stdout.read().decode()[-3000:]}")
            time.sleep(0.02)

    def done() -> int:
        return metrics.read_bytes().count(b"\n") if metrics.exists() else 0

    def after(update: int) -> dict[str, Cost]:
        wait(lambda: done() >= update)
        return {role: _so_far(processes, done() * batch * actors) for role, processes in roles.items()}

    with _launch("train", f"{ENVS}:Working", *options, *settings) as run:
        try:
            wait(lambda: status.exists() and len(json.loads(status.read_text())["actors"]) == actors)
            learner = psutil.Process(run.pid)
            workers = [each for each in learner.children() if "worker" in module_of(each)]
            roles = {"learner": [learner], "actors": workers}
            first = after(begun := done() + 1)
            last = after(begun + updates)
        finally:
            run.terminate()
            run.communicate()
    return {
        role: Cost(end.seconds - first[role].seconds, end.megabytes, end.work - first[role].work)
        for role, end in last.items()
    }


def _so_far(processes: list[psutil.Process], work: float) -> Cost:
    def peak(process: psutil.Process) -> float:
        return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3

    return Cost(sum(sum(each.cpu_times()[:2]) for each in processes), sum(map(peak, processes)), work)


def training(*, batch: int = BATCH, actors: int = ACTORS, updates: int = UPDATES) -> Costs:
    with tempfile.TemporaryDirectory() as out:
        return _train(out, batch, actors, updates)


def history(lines: int) -> Costs:
    """A real run, whose metrics.jsonl is then lengthened with copies of its own lines."""
    with tempfile.TemporaryDirectory() as out:
        _finish(_launch("train", "CartPole-v1", "--steps", str(2 * BATCH), "--out", out))
        metrics = Path(out, "metrics.jsonl")
        own = metrics.read_bytes().splitlines(keepends=True)
        with metrics.open("wb") as file:
            file.writelines(own[line * len(own) // lines] for line in range(lines))
        return {
            "report": Cost(*_finish(_launch("report", out)), lines),
            "resuming": Cost(*_finish(_launch("train", "--resume", out, "--steps", str(3 * BATCH))), lines),
        }


def compare(title: str, usual: Costs, larger: Costs) -> bool:
    print(title)
    kept = True
    for part, large in larger.items():
        small = usual[part]
        work, seconds, memory = (
            getattr(large, x) / getattr(small, x) for x in ("work", "seconds", "megabytes")
        )
        within = max(seconds, memory) <= MARGIN * work
        cpu = f"CPU {small.seconds:.2f} to {large.seconds:.2f} s, x{seconds:.1f}"
        peak = f"peak {small.megabytes:.0f} to {large.megabytes:.0f} MB, x{memory:.1f}"
        print(f"  {part:9}work x{work:.1f}   {cpu}   {peak}{'   TOO MUCH' * (not within)}", flush=True)
        kept &= within
    return kept


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["batch", "actors", "length", "history"])
    parser.add_argument("--updates", type=int, default=UPDATES, help="of the usual run")
    only, updates = (arguments := parser.parse_args()).only, arguments.updates
    kept, usual = [], training(updates=updates) if only != "history" else {}
    trials = {
        "batch": (f"a batch of {10 * BATCH:,} steps", {"batch": 10 * BATCH, "updates": updates}),
        "actors": (f"{10 * ACTORS} actors, on the same batch", {"actors": 10 * ACTORS, "updates": updates}),
        "length": (f"{10 * updates} updates", {"updates": 10 * updates}),
    }
    for name, (title, change) in trials.items():
        if only in (None, name):
            kept.append(compare(title, usual, training(**change)))
    if only in (None, "history"):
        kept.append(compare(f"{10 * LINES:,} lines of metrics", history(LINES), history(10 * LINES)))
    sys.exit(not all(kept))


if __name__ == "__main__":
    main()
