"""Holds the defaults of a slow env to the ordinary ones, by the steps that each needs to pass a task.

Runs are kept in --out, and those that have ended are not run again. The method is in
docs/reference/results.md.
"""

import argparse
import math
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym

from greenroom_core.runs.run_folder import RunFolder
from greenroom_core.settings import slow_env
from greenroom_core.settings.schema import Settings
from harness import ENVS, GREENROOM, print_header, print_row, read_lines, sets

RATE = 20  # Steps a second, as of a simulator whose step takes 50 ms.
FORMS = ["Ordinary", "Slow env", "Small batches throughout"]


@dataclass(frozen=True)
class Task:
    env: str
    mark: float
    steps: int
    stand_in: tuple[str, ...] = ()  # Trained on in its place, where a run would outpace its evaluator.
    seeds: int = 10
    score_every: int = 1  # Steps, so by default after each update.


TASKS = {
    "CartPole": Task("CartPole-v1", 475, 50_000, (f"{ENVS}:Waiting", *sets("env_args.median=0.001"))),
    "Pendulum": Task("Pendulum-v1", -200, 100_000),
    "Acrobot": Task("Acrobot-v1", -100, 100_000),
    "LunarLander": Task("LunarLander-v3", 200, 200_000, seeds=5),
    "LunarLanderContinuous": Task("LunarLanderContinuous-v3", 200, 200_000, seeds=5),
    "Hopper": Task("Hopper-v5", 1500, 300_000, score_every=8192),
}


def forms(task: Task) -> dict[str, list[str]]:
    settings = Settings(env=task.env, steps=task.steps)
    continuous = isinstance(gym.make(task.env).action_space, gym.spaces.Box)
    ppo = slow_env.suit(settings, RATE, RATE, continuous=continuous).ppo
    early = slow_env.suit(settings, RATE, RATE).ppo.after(0, math.inf)
    return {
        "Ordinary": ["envs_per_actor=16", f"ppo.batch_steps={ppo.batch_steps}"],
        "Slow env": [
            "envs_per_actor=1",
            *(
                f"ppo.{key}={getattr(ppo, key) or 'none'}"
                for key in ("batch_steps", "early_batch_steps", "epochs")
            ),
        ],
        "Small batches throughout": [
            "envs_per_actor=1",
            *(f"ppo.{key}={getattr(early, key)}" for key in ("batch_steps", "minibatch_steps")),
        ],
    }


def steps_to_pass(task: Task, form: list[str], seed: int, out: Path) -> float:
    folder, complete = RunFolder(out), ("finished", "target_reached")
    if folder.read_summary().get("status") not in complete:
        shutil.rmtree(out, ignore_errors=True)
        common = [f"seed={seed}", f"steps={task.steps}", f"target_return={task.mark}", "actors=1"]
        common += ["ppo.max_lag=0", "stepping=together"]
        common += [f"eval.env={task.env}", f"eval.every_steps={task.score_every}", "eval.episodes=10"]
        command = [*GREENROOM, "train", *(task.stand_in or [task.env]), "--out", out]
        subprocess.run([*command, *sets(*common, *form)], stdout=subprocess.DEVNULL)
    if (status := folder.read_summary()["status"]) not in complete:
        sys.exit(f"The run in {out} ended as {status}.")
    lines = read_lines(folder.metrics)
    passed = (line for line in lines if line["kind"] == "eval" and line["eval_return"] >= task.mark)
    return min((line["env_steps"] for line in passed), default=math.inf)


def cell(found: list[float]) -> str:
    median = statistics.median(found)
    passed = f"{sum(map(math.isfinite, found))} of {len(found)}"
    return f"{round(median, -2):,.0f} ({passed})" if math.isfinite(median) else f"none ({passed})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(TASKS), default=list(TASKS))
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=FORMS)
    parser.add_argument("--seeds", type=int, help="default: 10, or 5 for a lander")
    parser.add_argument("--out", type=Path, default=Path("runs", "slow-defaults"))
    given = parser.parse_args()
    print_header("Task", "Pass mark", "Budget", *given.forms)
    for name in given.only:
        task, cells = TASKS[name], []
        for form in given.forms:
            found = [
                steps_to_pass(task, forms(task)[form], seed, given.out / f"{name}-{form.split()[0]}-{seed}")
                for seed in range(1, (given.seeds or task.seeds) + 1)
            ]
            print(f"{name}, {form}: {found}", file=sys.stderr, flush=True)
            cells.append(cell(found))
        print_row(name, f"{task.mark:,}", f"{task.steps:,}", *cells)


if __name__ == "__main__":
    main()
