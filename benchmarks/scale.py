"""Many actors, large batches and one learner's intake. docs/reference/performance.md gives the method."""

import json
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from typing import Any

import psutil

import harness
import intake
import many_actors
from harness import ENVIRONMENT, ENVS, GREENROOM, HERE, module_of, read_lines, sets

_EVEN, _UNEVEN = ("env_args.median=0.05",), ("env_args.median=0.01", "env_args.sigma=1.0")


def _steady_rate(actors: int, envs: int, sleep: Sequence[str], seconds: float) -> tuple[float, list[Any]]:
    """Steps trained on in a second once every actor has joined, and each actor's memory."""
    settings = sets(*sleep, "eval.actors=0", f"ppo.batch_steps={32 * envs * actors}")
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
            _steady_rate(count, envs, _EVEN, seconds) for count, seconds in ((1, 4), (32, 10))
        )
        print(
            f"  {envs} env(s) each: {one:.1f} steps/s, with 32 {many:,.0f}: {many / one / 32:.1%} of linear"
        )
        pss, rss = mean(each.pss for each in memory), max(each.rss for each in memory)
        print(f"    an actor's memory: {pss / 1e6:.0f} MB PSS on average, and at most {rss / 1e6:.0f} MB RSS")


def uneven() -> None:
    """One actor's few steps are a poor sample of the sleeps, so the second share is the steadier."""
    (one, _), (many, _) = (_steady_rate(count, 1, _UNEVEN, 15) for count in (1, 32))
    ideal = 1 / (0.01 * math.exp(0.5))
    print(f"  1 actor: {one:.1f} steps/s; 32: {many:,.0f}, which is {many / one / 32:.1%} of linear")
    print(f"    and {many / ideal / 32:.1%} of what 32 envs that did nothing but sleep would give")


def thousand() -> None:
    harness.print_header(
        *("Run", "Envs in each", "A step", "Share of the ideal rate"),
        *("Joined in", "Answer", "status", "Lag", "Learner", "Senders"),
    )
    for name, envs, step in (("ppo", 1, 0.05), ("ppo", 4, 0.1), ("sac", 1, 0.05)):
        batch = 32 * 1000 * envs
        settings = {
            "ppo": (f"ppo.batch_steps={batch}", f"ppo.minibatch_steps={batch // 4}", "ppo.epochs=4"),
            "sac": ("algorithm=sac", "sac.min_replay_ratio=0.005"),
        }
        found = many_actors.measure(1000, envs, step, settings[name], 10)
        harness.print_row(
            name.upper(),
            envs,
            f"{step * 1000:.0f} ms",
            f"{found.share:.1%}",
            f"{found.join_seconds:.1f} s",
            f"{harness.spread(found.answer_seconds, '.2f')} s",
            f"{harness.spread(found.status_seconds, '.2f')} s",
            f"{found.policy_lag:.2f}",
            f"{found.learner_cores:.2f} cores, {found.learner_bytes / 1e6:.0f} MB",
            f"{found.sender_cores:.2f} cores",
        )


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


BENCHMARKS = {"actors": actors, "uneven": uneven, "thousand": thousand, "batch": batch, "intake": take_in}


def main() -> None:
    for name in harness.chosen(BENCHMARKS, __doc__):
        BENCHMARKS[name]()


if __name__ == "__main__":
    main()
