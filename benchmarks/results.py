"""Trains on the standard tasks with the default settings, for docs/reference/results.md.

Runs are kept in --out, and those that have finished are not run again. They take about an hour in all.
"""

import argparse
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from greenroom_core.base.machine import usable_cores
from greenroom_core.runs.run_folder import RunFolder
from harness import GREENROOM, HERE, print_header, print_row, read_lines

SEEDS, LAG_SEEDS, LAG_STEPS = (1, 2, 3), range(1, 13), 300_000
# Runs at a time. A synchronous one learns the same whatever else runs.
LAG_JOBS = {"synchronous": usable_cores(), "idle": 1, "overloaded": 3 * usable_cores()}
FINAL_SCORE_ONLY = ("--set", "eval.every_steps=1e9")


@dataclass(frozen=True)
class Task:
    name: str
    env: str
    steps: int
    zoo: str  # The published scores.
    cleanrl: str = ""
    options: tuple[str, ...] = ()


TASKS = (
    Task("CartPole", "CartPole-v1", 100_000, "500", "490 ± 6 at 500k"),
    Task("Pendulum", "Pendulum-v1", 100_000, "-172 ± 104"),
    Task("Acrobot", "Acrobot-v1", 500_000, "-73.5 ± 18 at 1M", "-86.4 ± 1.3"),
    Task("LunarLander", "LunarLander-v3", 1_000_000, "242 ± 32"),
    Task("HalfCheetah", "HalfCheetah-v5", 1_000_000, "5819 ± 664", "1443 ± 46"),
    Task("Hopper", "Hopper-v5", 1_000_000, "2410", "2383 ± 272"),
    Task("Walker2d", "Walker2d-v5", 1_000_000, "3479 ± 822", "2288 ± 572"),
    Task(
        "CartPole without velocities",
        f"{HERE.parent / 'examples' / 'blind_cartpole.py'}:make",
        100_000,
        "500",
        options=("--set", "model.memory=lstm"),
    ),
)
LAG_TASKS = [task for task in TASKS if task.name in ("LunarLander", "Hopper")]


@dataclass(frozen=True)
class Run:
    path: Path
    arguments: tuple[str, ...]

    @property
    def summary(self) -> dict[str, float | str]:
        return RunFolder(self.path).read_summary()

    @property
    def curve(self) -> list[tuple[int, float]]:
        lines = read_lines(self.path / "metrics.jsonl")
        return [
            (line["env_steps"], line["train_return"])
            for line in lines
            if line.get("train_return") is not None
        ]

    def train(self) -> None:
        if self.summary.get("status") != "finished":
            print(f"Training {self.path.name}", file=sys.stderr, flush=True)
            resume = ["--resume"] * (self.path / "run.json").exists()
            command = [*GREENROOM, "train", *self.arguments, "--out", str(self.path)]
            subprocess.run([*command, *resume], check=True, stdout=subprocess.DEVNULL)


def score_runs(out: Path, task: Task) -> list[Run]:
    common = (task.env, "--steps", str(task.steps), *FINAL_SCORE_ONLY, *task.options)
    return [
        Run(out / f"{task.name.replace(' ', '-')}-{seed}", (*common, "--seed", str(seed))) for seed in SEEDS
    ]


def lag_runs(out: Path, task: Task, way: str) -> list[Run]:
    lag = f"ppo.max_lag={int(way != 'synchronous')}"
    common = (task.env, "--steps", str(LAG_STEPS), "--set", "eval.actors=0", "--set", lag)
    return [Run(out / f"{way}-{task.name}-{seed}", (*common, "--seed", str(seed))) for seed in LAG_SEEDS]


def train(runs: list[Run], jobs: int) -> None:
    with ThreadPoolExecutor(jobs) as threads:
        list(threads.map(Run.train, runs))


def mean_and_spread(values: list[float], *, of_mean: bool = False) -> str:
    spread = statistics.stdev(values) / (len(values) ** 0.5 if of_mean else 1)
    return f"{statistics.mean(values):.0f} ± {spread:.0f}"


def print_scores(out: Path, tasks: list[Task]) -> None:
    print_header("Task", "Steps", "Evaluation", "By seed", "RL Zoo", "Training", "CleanRL")
    for task in tasks:
        scored, trained = (
            [float(run.summary[key]) for run in score_runs(out, task)]
            for key in ("eval_return", "train_return")
        )
        cells = [
            task.name,
            f"{task.steps:,}",
            mean_and_spread(scored),
            ", ".join(f"{each:.0f}" for each in scored),
        ]
        print_row(*cells, task.zoo, mean_and_spread(trained), task.cleanrl)


def print_lag(out: Path, tasks: list[Task]) -> None:
    print()
    print_header("Task", "Runs", "Mean return", "Share", "Mean lag")
    for task in tasks:
        runs = {way: lag_runs(out, task, way) for way in LAG_JOBS}
        areas = {way: [statistics.mean(value for _, value in run.curve) for run in runs[way]] for way in runs}
        for way, area in areas.items():
            share = statistics.mean(area) / statistics.mean(areas["synchronous"])
            lag = statistics.mean(float(run.summary["mean_policy_lag"]) for run in runs[way])
            print_row(task.name, way, mean_and_spread(area, of_mean=True), f"{share:.0%}", f"{lag:.2f}")


def plot(out: Path, tasks: list[Task], file: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    figure = Figure(figsize=(12, 2.7 * -(-len(tasks) // 4)), layout="constrained")
    for place, task in enumerate(tasks, 1):
        axes = figure.add_subplot(-(-len(tasks) // 4), 4, place, title=task.name, xlabel="steps")
        for run in score_runs(out, task):
            axes.plot(*zip(*run.curve, strict=True), linewidth=1)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
    figure.supylabel("return of the last 100 training episodes")
    figure.savefig(file, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help="names of tasks; by default all")
    parser.add_argument("--part", choices=["scores", "lag"], help="by default both")
    parser.add_argument("--out", type=Path, default=Path("runs", "results"))
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time for scores; each wants two cores")
    given = parser.parse_args()
    chosen = [task for task in TASKS if not given.tasks or task.name in given.tasks]
    scored = chosen * (given.part != "lag")
    lagged = [task for task in chosen if task in LAG_TASKS] * (given.part != "scores")
    train([run for task in scored for run in score_runs(given.out, task)], given.jobs)
    for way, jobs in LAG_JOBS.items():
        train([run for task in lagged for run in lag_runs(given.out, task, way)], jobs)
    if scored:
        print_scores(given.out, scored)
        plot(given.out, scored, given.out / "results.png")
    if lagged:
        print_lag(given.out, lagged)


if __name__ == "__main__":
    main()
