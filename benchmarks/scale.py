"""Many actors, large batches and one learner's intake. docs/reference/performance.md gives the method."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean
from typing import Any

import psutil

import harness
import intake
from harness import ENVIRONMENT, ENVS, GREENROOM, HERE, module_of, read_lines, sets


def _steady_rate(actors: int, envs: int, seconds: float) -> tuple[float, list[Any]]:
    """Steps trained on in a second once every actor has joined, and each actor's memory."""
    settings = sets("env_args.median=0.05", "eval.actors=0", f"ppo.batch_steps={32 * envs * actors}")
    with tempfile.TemporaryDirectory() as out:
        command = [*GREENROOM, "train", f"{ENVS}:Waiting", "--out", out]
        command += ["--actors", str(actors), "--envs-per-actor", str(envs), *settings]

        def updates() -> list[dict[str, Any]]:
            if run.poll() is not None:
                sys.exit(f"{' '.join(command)} failed.")
            return read_lines(Path(out, "metrics.jsonl"))

        with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.DEVNULL) as run:
            try:
                while (
                    not updates() or len(json.loads(Path(out, "status.json").read_text())["actors"]) < actors
                ):
                    time.sleep(0.5)
                first = len(updates())
                while (
                    len(seen := updates()[first:]) < 2 or seen[-1]["seconds"] - seen[0]["seconds"] < seconds
                ):
                    time.sleep(0.5)
                children = psutil.Process(run.pid).children()
                memory = [each.memory_full_info() for each in children if "actor" in module_of(each)]
            finally:
                run.terminate()
    steps, elapsed = (seen[-1][key] - seen[0][key] for key in ("env_steps", "seconds"))
    return steps / elapsed, memory


def actors() -> None:
    for envs in (1, 2):
        (one, _), (many, memory) = (
            _steady_rate(count, envs, seconds) for count, seconds in ((1, 4), (32, 10))
        )
        print(
            f"  {envs} env(s) each: {one:.1f} steps/s, with 32 {many:,.0f}: {many / one / 32:.1%} of linear"
        )
        pss, rss = mean(each.pss for each in memory), max(each.rss for each in memory)
        print(f"    an actor's memory: {pss / 1e6:.0f} MB PSS on average, and at most {rss / 1e6:.0f} MB RSS")


def batch() -> None:
    for memory in ("none", "lstm"):
        example = HERE.parent / "examples" / "swarm.toml"
        run = harness.train(str(example), *sets(f"model.memory={memory}", "eval.actors=0"))
        update = run.timers["learner"]["children"]["update"]
        parts = update["children"]
        shares = {
            name: parts[name]["total"] / update["total"]
            for name in ("assemble", "gae", "shuffle", "gather")
            if name in parts
        }
        each = ", ".join(f"{name} {share:.1%}" for name, share in shares.items())
        seconds = update["total"] / update["count"]
        print(f"  memory = {memory}: {sum(shares.values()):.1%} of an update of {seconds:.2f} s ({each})")


def take_in() -> None:
    runs = [*((name, 256) for name in intake.LOADS), (next(iter(intake.LOADS)), 16)]
    for name, streams in runs:
        work, found = intake.LOADS[name], intake.measure(name, streams, 3)
        print(
            f"  {name}: {found.streams} streams held, {found.steps_per_second:,.0f} steps/s, "
            f"{found.steps_per_second * work.step_bytes / 1e6:,.0f} MB/s of observations, "
            f"on {found.cores:.2f} cores"
        )


BENCHMARKS = {"actors": actors, "batch": batch, "intake": take_in}


def main() -> None:
    for name in harness.chosen(BENCHMARKS, __doc__):
        BENCHMARKS[name]()


if __name__ == "__main__":
    main()
