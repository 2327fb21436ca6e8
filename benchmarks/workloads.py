"""The rows of the comparison: the work, when a run has shown enough, and the figure to read from it."""

import math
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from follow import Line, RunFailed
from harness import HERE
from peers.job import Work

TARGET = 475
TABLE_SHAPE = (600_000, 300)

Figure = Callable[[list[Line]], float | None]  # None until the lines are enough.


@dataclass(frozen=True)
class Row:
    title: str
    workload: str  # Rows of one workload share the peers' runs.
    arguments: tuple[str, ...]  # Of `greenroom train`.
    figure: Figure
    is_rate: bool


def rows(seconds: float, cap: float, table: str, device: str, actors: int) -> dict[str, Row]:
    throughput = (str(HERE / "throughput.toml"), "--device", device)
    # Greenroom finds an env's vector form by its id, and a factory has none.
    plain = (*throughput, "--set", "env=gymnasium:make", "--set", "env_args.id=CartPole-v1")
    plain += ("--actors", "2", "--envs-per-actor", "32")  # Still 64 envs, which are now most of the work.
    spread = ("--device", device, "--actors", str(actors))
    on_table = (str(HERE / "table.toml"), "--set", f"env_args.path={table}", *spread)
    on_table += ("--set", f"env_args.envs={work_of('table').envs // actors}")
    pong = (str(HERE / "pong.toml"), *spread, "--envs-per-actor", str(work_of("pong").envs // actors))
    rate = _rate(seconds, updates=3)
    return {
        "throughput": Row("CartPole, steps/s", "throughput", throughput, rate, True),
        "plain": Row("the same, with plain envs for Greenroom only", "throughput", plain, rate, True),
        "plain-both": Row("the same, with plain envs for both", "plain", plain, rate, True),
        "start": Row("seconds to the end of the first update", "throughput", throughput, _start, False),
        "solve": Row(
            f"seconds until 20 greedy episodes average {TARGET}",
            "solve",
            ("CartPole-v1", "--device", device, "--target-return", str(TARGET)),
            _time_to("eval_return", cap),
            False,
        ),
        "solve-training": Row(
            f"seconds until the last 100 training episodes average {TARGET}",
            "solve",
            ("CartPole-v1", "--device", device),
            _time_to("train_return", cap),
            False,
        ),
        "table": Row("{:,} x {} table, steps/s".format(*TABLE_SHAPE), "table", on_table, rate, True),
        "pong": Row("Pong, agent steps/s", "pong", pong, rate, True),
    }


def work_of(workload: str) -> Work:
    """Read from Greenroom's own settings file, so that the two cannot drift apart.

    `solve` has no file: there Greenroom has its defaults, and each peer's set-up brings its own settings.
    """
    task = workload if workload in ("table", "pong") else "cartpole"
    file = HERE / f"{'throughput' if task == 'cartpole' else task}.toml"
    settings = tomllib.loads(file.read_text())
    names = ("batch_steps", "minibatch_steps", "epochs", "gamma", "learning_rate")
    return Work(
        task=task,
        envs=settings["actors"] * (settings.get("envs_per_actor") or settings["env_args"]["envs"]),
        hidden=settings["model"]["hidden"],
        **{name: settings["ppo"][name] for name in names},
    )


def check_work(lines: list[Line], work: Work) -> str:
    """Says what a peer's own counters show. It fails if that is another network, or more work."""
    done = _updates(lines)
    last, wanted = done[-1], _parameters(work)
    steps, gradient_steps = last["env_steps"] / len(done), last["gradient_steps"] / len(done)
    said = f"{steps:,.0f} steps and {gradient_steps:.3g} gradient steps an update"
    said += f", {last['parameters']:,} parameters"
    # Fewer gradient steps are to the peer's advantage: Sample Factory stops once its loss stands still.
    fits = gradient_steps <= work.gradient_steps and 0 <= steps - work.batch_steps <= work.envs
    if not fits or last["parameters"] != wanted:
        asked = f"{work.batch_steps:,}, {work.gradient_steps} and {wanted:,}"
        raise RunFailed("did other work", f"It counted {said}, and not {asked}.")
    return said


def _parameters(work: Work) -> int:
    def dense(*widths: int) -> int:
        return sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths))

    if work.task == "pong":  # The Nature CNN, under a head for six actions and one for the value.
        return (
            dense(4 * 8 * 8, 32) + dense(32 * 4 * 4, 64) + dense(64 * 3 * 3, 64) + dense(64 * 7 * 7, 512, 7)
        )
    inputs, actions = (TABLE_SHAPE[1], 3) if work.task == "table" else (4, 2)
    return dense(inputs, *work.hidden, actions) + dense(inputs, *work.hidden, 1)


def _updates(lines: list[Line]) -> list[Line]:
    return [line for line in lines if line["kind"] == "update"]


def _rate(seconds: float, updates: int) -> Figure:
    """From the end of the first update to the end of the last, over at least that long and that many."""

    def figure(lines: list[Line]) -> float | None:
        done = _updates(lines)
        if len(done) <= updates or (elapsed := done[-1]["seconds"] - done[0]["seconds"]) < seconds:
            return None
        return (done[-1]["env_steps"] - done[0]["env_steps"]) / elapsed

    return figure


def _start(lines: list[Line]) -> float | None:
    return next((line["seconds"] for line in _updates(lines)), None)


def _time_to(key: str, cap: float) -> Figure:
    """Infinite past the cap."""

    def figure(lines: list[Line]) -> float | None:
        for line in lines:
            # A peer's run serves both rows, and training alone would not have paused for evaluations.
            seconds = line["seconds"] - (line.get("evaluating", 0) if key == "train_return" else 0)
            if seconds > cap:
                return math.inf
            if (line.get(key) or 0) >= TARGET:
                return seconds
        return None

    return figure
