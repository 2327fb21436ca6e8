"""Proves the GPU path on this machine, and writes one table. See docs/guides/gpus.md.

It runs this checkout's code under any Python that has the packages, and it installs nothing.
"""

import argparse
import shlex
import signal
import sys
import time
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(f"Greenroom needs Python 3.11 or later, and {sys.executable} is {sys.version.split()[0]}.")

from gpu_checks import checkout
from gpu_checks.report import Report
from gpu_checks.stages import CHOICES, DEVICE, STAGES

CANNOT_START = 2


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu rehearses the check")
    parser.add_argument(
        "--out", type=Path, default=Path("runs/gpu-check"), help="the folder for table.md and log.txt"
    )
    parser.add_argument("--quick", action="store_true", help="small sizes, whose speeds mean nothing")
    parser.add_argument(
        "--only", nargs="+", choices=CHOICES, default=CHOICES, metavar="PART", help=str(CHOICES)
    )
    return parser.parse_args()


def check(given: argparse.Namespace, report: Report, started: float) -> int:
    from gpu_checks import running  # It needs psutil.

    options, deadline = {"device": given.device, "quick": given.quick}, started
    for stage in STAGES:
        deadline += stage.seconds  # What a stage leaves over goes to the next.
        parts = [part for part in stage.parts if part is DEVICE or part.name in given.only]
        running.run(parts, options, deadline, report)
        if DEVICE in parts and not report.all_held:
            report.give_up(report.rows[-1].found)
            return CANNOT_START
    return int(not report.all_held)


def main() -> int:
    given, started = parse(), time.monotonic()
    sys.path[1:1] = checkout.SOURCES
    # The parts have sessions of their own, so only this process can end them.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        report = Report(given.out, [part.name for stage in STAGES for part in stage.parts])
    except OSError as error:
        print(f"Cannot write to {given.out}: {error.strerror}. Name another folder with --out.")
        return CANNOT_START
    missing = checkout.missing_packages()
    for packages, use in missing:
        report.note(f"This Python lacks {', '.join(packages)}, {use}.")
    names = [name for packages, _ in missing for name in packages]
    if needed := sorted(checkout.INDISPENSABLE.intersection(names)):
        install = shlex.join([sys.executable, "-m", "pip", "install", *names])
        report.give_up(f"it needs {', '.join(needed)}. Put what is missing on PYTHONPATH, or run: {install}")
        return CANNOT_START
    options = " --quick" * given.quick + f" --only {' '.join(given.only)}" * (given.only != CHOICES)
    report.note(f"`benchmarks/gpu_check.py --device {given.device}{options}`")
    if given.device == "cpu":
        report.note("This is a rehearsal on the CPU. It proves nothing about a GPU.")
    status = check(given, report, started)
    if status != CANNOT_START:
        report.finish(time.monotonic() - started)
    return status


if __name__ == "__main__":
    sys.exit(main())
