"""Checks the verdict: makes a run with each bottleneck, follows its advice, and compares the gains."""

import argparse
import contextlib
import math
import subprocess
import sys
import timeit
from dataclasses import dataclass
from typing import Any

import harness
from delay import delayed
from greenroom_core.base.address import vacant_port
from greenroom_core.base.timers import Timers
from harness import ENVIRONMENT, ENVS, GREENROOM, hosted, print_header, print_row, sets


@dataclass(frozen=True)
class Case:
    title: str
    env: str
    settings: dict[str, Any]
    simulator: str = ""  # How the env is hosted, if it is.
    delay: float = 0.0  # Each way, between the actor and the learner.


CASES = {
    "waiting": Case(
        "an env that sleeps 20 ms",
        f"{ENVS}:Waiting",
        {"env_args.median": 0.02, "envs_per_actor": 2, "ppo.batch_steps": 64, "steps": 640},
    ),
    "working": Case(
        "an env that computes for 1 ms",
        f"{ENVS}:Working",
        {"env_args.seconds": 0.001, "envs_per_actor": 8, "ppo.batch_steps": 512, "steps": 5120},
    ),
    "simulator": Case(
        "one 20 ms simulator",
        f"{ENVS}:Waiting",
        {"ppo.batch_steps": 64, "steps": 384},
        "env_args.median=0.02",
    ),
    "inference": Case(
        "one plain CartPole",
        "gymnasium:make",
        {"env_args.id": "CartPole-v1", "envs_per_actor": 1, "steps": 20_480},
    ),
    "learner": Case("CartPole, 256x256", "CartPole-v1", {"model.hidden": [256, 256], "steps": 30_720}),
    "turns": Case("CartPole, `max_lag = 0`", "CartPole-v1", {"ppo.max_lag": 0, "steps": 81_920}),
    "network": Case("CartPole, 100 ms each way", "CartPole-v1", {"steps": 40_960}, delay=0.1),
}


def train(case: Case, settings: dict[str, Any]) -> harness.Result:
    settings, target, options = {"actors": 1, "eval.actors": 0, "seed": 1} | settings, case.env, []
    instances = settings.pop("instances", 1)
    with contextlib.ExitStack() as stack:
        if case.simulator:
            target = stack.enter_context(hosted(case.env, case.simulator, instances=instances))
        if case.delay:
            port = vacant_port("127.0.0.1")
            far = stack.enter_context(delayed(port, case.delay))
            command = [*GREENROOM, "actor", "--learner", f"127.0.0.1:{far}"]
            actor = stack.enter_context(subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.DEVNULL))
            stack.callback(actor.terminate)
            settings["actors"], options = 0, ["--listen", f"127.0.0.1:{port}"]
        return harness.train(target, *options, *sets(*(f"{key}={value}" for key, value in settings.items())))


def late_rate(run: harness.Result) -> float:
    """Over the last two thirds of the updates, by when every actor has joined."""
    (first_time, first_steps), (last_time, last_steps) = run.marks[len(run.marks) // 3], run.marks[-1]
    return (last_steps - first_steps) / (last_time - first_time)


def timer_figures(run: harness.Result) -> tuple[float, float]:
    """The most that any role leaves unexplained, and about the most that timers cost one."""

    def unexplained(tree: dict[str, Any], name: str = "") -> float:
        own = tree["self"] if name in ("", "update") else 0.0
        return float(own + sum(unexplained(child, key) for key, child in tree["children"].items()))

    def spans(tree: dict[str, Any]) -> int:
        return int(tree["count"] + sum(map(spans, tree["children"].values())))

    timers = Timers()
    each = min(timeit.repeat(lambda: timers.switch("a"), number=10_000)) / 10_000
    roles = [run.timers[role] for role in ("learner", "actor")]
    # A counted span takes two switches: one to begin it, and one for what follows.
    return max(unexplained(r) / r["total"] for r in roles), max(
        2 * spans(r) * each / r["total"] for r in roles
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(CASES), default=list(CASES))
    only = parser.parse_args().only
    print_header("Run", "Bottleneck", "Advice", "Predicted", "Real", "Unexplained", "Timers' cost")
    for case in (CASES[name] for name in only):
        before = train(case, case.settings)
        verdict, predicted, real = before.summary["verdict"], "", ""
        print(verdict["finding"], verdict["advice"], file=sys.stderr)
        if change := verdict["change"]:
            steps = math.ceil(case.settings["steps"] * verdict["gain"])
            after = train(case, case.settings | change | {"steps": steps})
            predicted, real = f"{verdict['gain']:.1f}", f"{late_rate(after) / late_rate(before):.1f}"
        advice = ", ".join(f"`{key} = {value}`" for key, value in (change or {}).items()) or "none"
        shares = (f"{share:.2%}" for share in timer_figures(before))
        print_row(case.title, verdict["bottleneck"], advice, predicted, real, *shares)


if __name__ == "__main__":
    main()
