"""Greenroom beside its peers, in turn on this machine. docs/reference/performance.md gives the method."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import comparison_table
import workloads
from contenders import TITLES, Greenroom, Peer, say
from greenroom_core.base.machine import usable_cores
from harness import ENVIRONMENT, HERE
from peers.set_ups import set_ups

# A row that can be read from another's runs comes after it.
ORDER = ["throughput", "plain", "plain-both", "start", "table", "pong", "solve-training", "solve"]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", action="extend", choices=ORDER, help="default: all")
    parser.add_argument("--peers", nargs="+", choices=list(TITLES), default=[], help="sb3 always runs")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=5, help="the least that a rate is measured over")
    parser.add_argument("--cap", type=float, default=40, help="seconds allowed for solving CartPole")
    parser.add_argument(
        "--patience", type=float, default=90, help="seconds without an update that are a hang"
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="for Greenroom and sb3")
    parser.add_argument(
        "--actors",
        type=int,
        choices=[1, 2, 4, 8],
        default=1,
        help="that share the envs of `table` and `pong`",
    )
    given = parser.parse_args()
    if given.device != "cpu" and set(given.peers) - {"sb3"}:
        parser.error("only sb3 is set up for --device cuda")
    if min(given.seeds, given.seconds, given.cap, given.patience) <= 0:
        parser.error("--seeds, --seconds, --cap and --patience must be above 0")
    return given


def write_table(path: Path) -> None:
    rows, columns = map(str, workloads.TABLE_SHAPE)
    command = [sys.executable, HERE.parent / "examples" / "table_env.py", path]
    subprocess.run([*command, "--rows", rows, "--columns", columns], env=ENVIRONMENT, check=True)
    with path.open("rb") as file:
        os.fsync(file.fileno())  # Or the disk would be written during somebody's run.


def compare(given: argparse.Namespace, scratch: Path) -> None:
    table, cores = scratch / "table.npy", usable_cores()
    rows = workloads.rows(given.seconds, given.cap, str(table), given.device, given.actors)
    names = [name for name in ORDER if name in (given.only or ORDER)]
    greenroom = Greenroom(scratch, given.patience)
    peers = [
        Peer(name, set_ups(cores)[name], scratch, table, given.patience, given.device)
        for name in dict.fromkeys(["sb3", *given.peers])
    ]
    for peer in peers:
        peer.prepare()
    greenroom.warm_up()
    if "table" in names:
        write_table(table)

    contenders = [greenroom, *peers]
    results: dict[str, comparison_table.Outcomes] = {}
    try:
        for name in names:
            outcomes: comparison_table.Outcomes = {each.title: [] for each in contenders}
            for seed in range(1, given.seeds + 1):
                for each in contenders:
                    if (outcome := each.measure(name, rows[name], seed)) is not None:
                        outcomes[each.title].append(outcome)
            results[name] = outcomes
    finally:  # An interrupted comparison still shows the rows that it finished.
        finished = [name for name in rows if name in results]
        versions = [f"{name} {version(name)}" for name in ("torch", "greenroom")]
        versions += [f"{peer.title} {peer.version}" for peer in peers]
        print(f"{cores} cores, Python {sys.version.split()[0]}, {', '.join(versions)}.")
        print(f"The median of {given.seeds} seed(s), with the range.\n")
        print(comparison_table.header([each.title for each in contenders]))
        for name in finished:
            print(comparison_table.line(name, rows[name], results[name], given.cap))
        print("\nEach peer's best set-up, and the work by its own counters:\n")
        for peer in peers:
            for name in finished:
                if note := peer.note(name, rows[name]):
                    print(f"- {peer.title}, `{name}`: {note}")


def main() -> None:
    given, started = parse(), time.monotonic()
    # The trainers have sessions of their own, so only this process can end them.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory() as scratch:
        compare(given, Path(scratch))
    say(f"That took {(time.monotonic() - started) / 60:.1f} minutes.")


if __name__ == "__main__":
    main()
