"""Prints the figures for the doctor's `reference.py`. Run it on two idle cores, under Linux."""

import os
import statistics

from greenroom._commands.doctor.install import speed, trial
from greenroom._commands.doctor.install.reference import REFERENCE

REPEATS = 5


def main(repeats: int = REPEATS) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[:2])
    trial.run()  # It fills the caches of bytecode and of files.
    speeds = [speed.measure() for _ in range(repeats)]
    trials = [trial.run() for _ in range(repeats)]
    os.sched_setaffinity(0, cores[:1])
    alone = [trial.run() for _ in range(repeats)]
    figures = {
        "gflops": ([each.gflops for each in speeds], ".0f"),
        "calls_per_second": ([each.calls_per_second for each in speeds], "_.0f"),
        "steps_per_second": ([each.steps_per_second for each in trials], "_.0f"),
        "one_core_steps_per_second": ([each.steps_per_second for each in alone], "_.0f"),
        "startup_seconds": ([each.startup_seconds for each in trials], ".2f"),
    }
    print(f'REFERENCE = Reference(\n    name="{REFERENCE.name}",')
    for name, (values, form) in figures.items():
        print(
            f"    {name}={statistics.median(values):{form}},  # {min(values):{form}} to {max(values):{form}}"
        )
    print(")")


if __name__ == "__main__":
    main()
