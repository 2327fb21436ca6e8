"""Greenroom beside Stable-Baselines3, in turn on this machine. docs/performance.md gives the method."""

import argparse
import sys
from importlib.metadata import version
from statistics import median

from greenroom_core.machine import usable_cores
from harness import HERE, Result, greenroom, sb3, spread


def sb3_each_way(*arguments: str) -> list[Result]:
    """One thread and all of them: which is faster varies with the machine, so SB3 gets the better."""
    return [sb3(*arguments, "--threads", str(threads)) for threads in sorted({1, usable_cores()})]


def throughput(seed: str) -> tuple[float, float]:
    ours = greenroom(str(HERE / "throughput.toml"), "--seed", seed)
    return ours.steps_per_second, max(
        run.steps_per_second for run in sb3_each_way("throughput", "--seed", seed)
    )


def solve(seed: str) -> tuple[float, float]:
    ours = greenroom("CartPole-v1", "--target-return", "475", "--seed", seed)
    theirs = [run.seconds for run in sb3_each_way("solve", "--seed", seed) if run.summary["reached"]]
    if ours.summary["status"] != "target_reached" or not theirs:
        sys.exit(f"With seed {seed}, {'Greenroom' if theirs else 'SB3'} missed the target.")
    return ours.seconds, min(theirs)


WORKLOADS = {"throughput": (throughput, "steps/s", ",.0f"), "solve": (solve, "seconds", ".2f")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(WORKLOADS))
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    packages = ", ".join(f"{name} {version(name)}" for name in ("greenroom", "stable-baselines3", "torch"))
    print(f"{usable_cores()} cores, Python {sys.version.split()[0]}, {packages}")
    # Not counted: these bring both programs into the disk cache.
    greenroom("CartPole-v1", "--steps", "1")
    sb3("throughput", "--steps", "1")
    for name in [args.only] if args.only else WORKLOADS:
        measure, unit, form = WORKLOADS[name]
        pairs = [measure(str(seed)) for seed in range(1, args.seeds + 1)]
        ours, theirs = zip(*pairs, strict=True)
        print(f"\n{name}, {unit}: median (range) of {args.seeds} seeds")
        print(f"  Greenroom  {spread(ours, form)}\n  SB3        {spread(theirs, form)}")
        by_seed = ", ".join(f"{a / b:.2f}" for a, b in pairs)
        print(f"  Greenroom / SB3: {median(ours) / median(theirs):.2f} (by seed: {by_seed})")


if __name__ == "__main__":
    main()
