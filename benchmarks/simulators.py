"""Slow envs and shared simulators. docs/reference/performance.md gives the method."""

import argparse
import math
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import greenroom
import harness
from envs import Still
from harness import ENVS, hosted, read_lines, sets, spread


def read_log(path: Path) -> tuple[int, list[dict[str, Any]]]:
    lines = read_lines(path)
    return sum(line["event"] == "built" for line in lines), [
        line for line in lines if line["event"] == "step"
    ]


def busy_share(steps: list[dict[str, Any]]) -> float:
    """From the start of the first step to the end of the last."""
    return float(sum(step["end"] - step["start"] for step in steps) / (steps[-1]["end"] - steps[0]["start"]))


def shared(scratch: Path, brief: bool, *more: str) -> None:
    log = scratch / "shared.jsonl"
    settings = sets("env_args.median=0.05", f"env_args.log='{log}'", "eval.reset_options.scoring=true", *more)
    settings += ["--steps", "256", *sets("ppo.batch_steps=128")] if brief else ["--steps", "1536"]
    run = harness.train(f"{ENVS}:Waiting", "--shared", "--actors", "3", "--seed", "1", *settings)
    built, steps = read_log(log)
    training = [number for number, step in enumerate(steps) if not step["scoring"]]
    during = steps[: training[-1] + 1]
    longest = max(after["start"] - before["end"] for before, after in pairwise(during))
    print(f"  built {built} time(s); inside its step {busy_share(steps):.1%} of the time")
    print(
        f"  longest pause between two steps, over {run.summary['updates']} updates: {1000 * longest:.0f} ms"
    )
    print(
        f"  training steps: {len(training)} taken, {run.summary['env_steps']} trained on, "
        f"{run.summary['steps_lost']} lost"
    )
    print(f"  evaluation's share while training went on: {1 - len(training) / len(during):.1%}")


def short_episodes(scratch: Path, brief: bool) -> None:
    shared(scratch, brief, "max_episode_steps=10")


def five_ms(scratch: Path, brief: bool) -> None:
    settings = sets("env_args.median=0.005", "ppo.batch_steps=256", "eval.actors=0")
    arguments = (f"{ENVS}:Waiting", "--actors", "1", "--steps", "768" if brief else "2048", *settings)
    inside, behind = [], []
    for _ in range(1 if brief else 3):
        inside.append(harness.train(*arguments, "--envs-per-actor", "1").steps_per_second)
        behind.append(harness.train(*arguments, "--shared").steps_per_second)
    shares = [one / other for one, other in zip(behind, inside, strict=True)]
    print(f"  steps/s inside an actor: {spread(inside, '.1f')}; behind a handle: {spread(behind, '.1f')}")
    print(f"  the handle keeps {spread(shares, '.1%')} of the rate")


def uneven(scratch: Path, brief: bool) -> None:
    envs, typical, sigma = 16, 0.01, 1.0
    ideal = envs / (typical * math.exp(sigma**2 / 2))
    settings = sets(
        f"env_args.median={typical}",
        f"env_args.sigma={sigma}",
        "ppo.batch_steps=512",
        "ppo.epochs=4",
        "eval.actors=0",
    )
    arguments = (
        f"{ENVS}:Waiting",
        "--actors",
        "1",
        "--envs-per-actor",
        str(envs),
        "--steps",
        "12000",
        *settings,
    )
    shares = [harness.train(*arguments).steps_per_second / ideal for _ in range(1 if brief else 3)]
    together = harness.train(*arguments, "--steps", "1500", *sets("stepping=together")).steps_per_second
    print(f"  share of the ideal {ideal:.0f} steps/s: {spread(shares, '.1%')}")
    print(f"  with stepping = together: {together / ideal:.1%}")


def mixed(scratch: Path, brief: bool) -> None:
    fast = 'steps = 250_000\neval.actors = 0\n[[sources]]\nname = "fast"\nenv = "CartPole-v1"\n'
    kept, busy, trained = [], [], []
    for repeat in range(1 if brief else 3):
        log, file = scratch / f"mixed-{repeat}.jsonl", scratch / "mixed.toml"
        file.write_text(fast)
        alone = harness.train(str(file)).steps_per_second
        with hosted(f"{ENVS}:Waiting", "env_args.median=0.05", f"env_args.log='{log}'") as handle:
            file.write_text(f'{fast}[[sources]]\nname = "slow"\nenv = "{handle}"\n')
            run = harness.train(str(file))
        sources, (_, steps) = run.summary["sources"], read_log(log)
        kept.append(run.steps_per_second * sources["fast"]["env_steps"] / run.summary["env_steps"] / alone)
        busy.append(busy_share(steps))
        trained.append(sources["slow"]["env_steps"] / len(steps))
    print(f"  the fast envs keep {spread(kept, '.0%')} of their rate")
    print(
        f"  the simulator is busy {spread(busy, '.1%')}, and {spread(trained, '.1%')} of its steps are "
        "trained on"
    )


def latency(scratch: Path, brief: bool) -> None:
    def step_times(env: Any) -> list[float]:
        env.reset()
        times = []
        for _ in range(500 if brief else 5000):
            started = time.perf_counter()
            env.step(0)
            times.append(1000 * (time.perf_counter() - started))
        return times

    for shape, dtype in (([4], "float32"), ([84, 84, 3], "uint8")):
        local = median(step_times(Still(shape, dtype)))
        with (
            hosted(f"{ENVS}:Still", f"env_args.shape={shape}", f"env_args.dtype={dtype}") as handle,
            greenroom.connect(handle) as env,
        ):
            times = step_times(env)
        print(
            f"  {dtype} {shape}: a step adds {median(times) - local:.2f} ms (99th percentile "
            f"{quantiles(times, n=100)[-1]:.2f})"
        )


BENCHMARKS: dict[str, Callable[[Path, bool], None]] = {
    "shared": shared,
    "short-episodes": short_episodes,
    "five-ms": five_ms,
    "uneven": uneven,
    "mixed": mixed,
    "latency": latency,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(BENCHMARKS), action="append")
    parser.add_argument("--brief", action="store_true", help="shorter runs, and one of each")
    args = parser.parse_args()
    for name in args.only or BENCHMARKS:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            BENCHMARKS[name](Path(scratch), args.brief)


if __name__ == "__main__":
    main()
