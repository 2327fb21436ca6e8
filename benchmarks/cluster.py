"""Scales a Compose cluster, then kills each of its parts. It needs the images, and tests/ on the path."""

import argparse
import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import faults
from compose import Cluster
from harness import spread
from support.processes import Shell


@contextlib.contextmanager
def new_cluster() -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Cluster(Shell(Path(folder)))) as cluster:
        yield cluster


def rate(cluster: Cluster, actors: int, seconds: float = 10) -> float:
    """Steps trained on in a second, from the end of one update to the end of one at least `seconds` later."""
    started = time.monotonic()
    cluster.greenroom("scale", actors)
    scaling = time.monotonic() - started
    run = cluster.results
    run.wait_for_updates(2)
    first = run.updates()[-1]
    while (last := run.updates()[-1])["seconds"] < first["seconds"] + seconds:
        run.wait_for_updates()
    found = (last["env_steps"] - first["env_steps"]) / (last["seconds"] - first["seconds"])
    print(f"{actors} actors: {found:.0f} steps/s; `greenroom scale` took {scaling:.1f} s", flush=True)
    return found


def missing_steps(cluster: Cluster) -> int:
    """By the envs' own tally, and not by the learner's word."""
    taken, status = cluster.settle_books()
    return taken - status["env_steps"] - status["queued"]


def growth(rounds: int) -> None:
    """The time from typing `greenroom scale 6` until the learner has had steps from all four new actors."""
    returned, sending = [], []
    with new_cluster() as cluster:
        cluster.set(target="slow.toml")
        cluster.compose("up", "-d")
        for _ in range(rounds):
            cluster.greenroom("scale", 2)
            cluster.wait_for_actors(2)
            started = time.time()
            cluster.greenroom("scale", 6)
            returned.append(time.time() - started)
            sending.append(cluster.wait_for_actors(6)["time"] - started)
    print(
        f"`greenroom scale 6` returned after {spread(returned, '.1f')} s; "
        f"all six had sent steps after {spread(sending, '.1f')} s",
        flush=True,
    )


def scaling() -> None:
    with new_cluster() as cluster:
        cluster.set(target="slow.toml")
        cluster.compose("up", "-d")
        cluster.wait_for_actors(2)
        few, many, again = (rate(cluster, actors) for actors in (2, 6, 2))
        print(f"6 actors / 2 actors: {many / max(few, again):.2f}; steps lost: {missing_steps(cluster)}")


def recovery(rounds: int) -> None:
    seconds: dict[str, list[float]] = {fault.__name__: [] for fault in faults.FAULTS}
    lost: dict[str, list[float]] = {name: [] for name in seconds}
    for _ in range(rounds):
        with new_cluster() as cluster:
            cluster.set(args="--steps 1e9")
            faults.bring_up(cluster)
            missing = 0
            for fault in faults.FAULTS:
                seconds[fault.__name__].append(fault(cluster))
                before, missing = missing, missing_steps(cluster)
                lost[fault.__name__].append(missing - before)
                cluster.greenroom("scale", 3)
                cluster.wait_for_actors(3)
    for name in seconds:
        print(
            f"{name}: recovered in {spread(seconds[name], '.1f')} s; steps lost: {spread(lost[name], '.0f')}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rounds", type=int, default=3, help="how often to add actors, and to inflict each fault"
    )
    parser.add_argument("--only", choices=("growth", "scaling", "recovery"), help="measure only this")
    options = parser.parse_args()
    if options.only in (None, "growth"):
        growth(options.rounds)
    if options.only in (None, "scaling"):
        scaling()
    if options.only in (None, "recovery"):
        recovery(options.rounds)
