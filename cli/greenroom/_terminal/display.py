"""What a run shows: its plan, its progress (live in a terminal, plain lines in a log) and its result."""

import contextlib
import logging
import shutil
import sys
import textwrap
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from greenroom_core.base.text import PrintableFormatter, count

if TYPE_CHECKING:  # They would double the time that `greenroom status` takes to start.
    from greenroom_core.runs.checkpoint import Counters
    from greenroom_learner.metrics import Progress

_LINE_SECONDS = 5.0
_POLL_SECONDS = 0.25
_LOG_LINE_SECONDS = 60.0

log = logging.getLogger("greenroom")


def show_plan(sections: list[tuple[str, str]]) -> None:
    # A log keeps each paragraph on one line, so that it can be searched.
    width = min(shutil.get_terminal_size().columns, 110) if sys.stdout.isatty() else sys.maxsize
    for heading, text in sections:
        lines = textwrap.wrap(text, max(30, width - 10), break_long_words=False, break_on_hyphens=False)
        log.info("%-9s%s", heading, f"\n{'':9}".join(lines))


@contextlib.contextmanager
def plan_first(sections: list[tuple[str, str]]) -> Iterator[None]:
    """Shows the plan just before the run's first line, or after a while. One that fails at once has none."""
    pending, lock = [sections], threading.RLock()

    def show(record: logging.LogRecord | None = None) -> bool:
        with lock:
            if pending and not (record and record.getMessage().startswith("[")):  # A child's own output.
                show_plan(pending.pop())
        return True

    timer = threading.Timer(_LINE_SECONDS, show)
    timer.start()
    log.addFilter(show)
    try:
        yield
    finally:
        timer.cancel()
        log.removeFilter(show)


@contextlib.contextmanager
def log_to(path: Path) -> Iterator[None]:
    handler = logging.FileHandler(path, encoding="utf-8", errors="replace")
    handler.setFormatter(PrintableFormatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.raiseExceptions = False  # A full disk is reported once, and not for every line.
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        with contextlib.suppress(OSError):
            handler.close()


@contextlib.contextmanager
def progress(read: Callable[[], "Progress"]) -> Iterator[None]:
    live = sys.stdout.isatty() and log.handlers[0].level <= logging.INFO
    with _live(read) if live else _in_background(lambda over: _print_lines(read, over)):
        yield


@contextlib.contextmanager
def _in_background(work: Callable[[threading.Event], None]) -> Iterator[None]:
    over = threading.Event()
    thread = threading.Thread(target=work, args=(over,), name="progress", daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def _print_lines(read: Callable[[], "Progress"], over: threading.Event) -> None:
    """The first steps and update are shown at once, and a line that says nothing new only now and then."""
    printed, last, first, started = time.monotonic(), "", read().updates, False
    while not over.wait(_POLL_SECONDS):
        now = read()
        line = "  ".join(f"{label} {value}" for label, value in _figures(now))
        pause = _LOG_LINE_SECONDS if line == last else _LINE_SECONDS
        first_steps = not (started or now.waiting_for or now.steps_per_second) and now.collected > 0
        if time.monotonic() - printed >= pause or now.updates > first or first_steps:
            printed, last, started = time.monotonic(), line, started or first_steps
            first = sys.maxsize if now.updates > first else first
            log.info("%s", line)


@contextlib.contextmanager
def _live(read: Callable[[], "Progress"]) -> Iterator[None]:
    from rich.columns import Columns
    from rich.console import Group
    from rich.progress_bar import ProgressBar
    from rich.text import Text

    from greenroom._terminal.live import redrawn

    def render() -> Group:
        now = read()
        pairs = [Text.assemble((f"{label} ", "dim"), (value, "bold")) for label, value in _figures(now)]
        return Group(
            ProgressBar(now.budget, now.env_steps, width=60), Text(""), Columns(pairs, padding=(0, 3))
        )

    def draw(over: threading.Event) -> None:
        # Not on rich's own thread: that would hold the display while `read` waits for a thread that logs.
        with contextlib.suppress(OSError):
            while not over.wait(_POLL_SECONDS):
                show(render())

    with redrawn(transient=True) as show, _in_background(draw):
        yield


def _figures(now: "Progress") -> list[tuple[str, str]]:
    figures = [("steps", f"{now.env_steps:,}/{now.budget:,}")]
    if now.steps_per_second is None:
        figures += [] if now.waiting_for else [("collected", f"{now.collected:,}")]
    else:
        training = [("return", number(now.train_return))]
        if now.train_return is None:  # No episode has ended, and perhaps none ever will.
            training = [
                ("reward/step", number(now.reward_per_step)),
                ("running length", f"{now.running_length:,}"),
            ]
        pace = [("episodes/batch", f"{now.batch_episodes:,}"), ("lag", f"{now.policy_lag:.2f}")]
        if now.replay_ratio is not None:  # There are no batches.
            pace = [("replay ratio", ratio(now.replay_ratio))]
        figures += [
            ("steps/s", number(now.steps_per_second)),
            *training,
            *[("stage", f"{now.stage}/{now.stages}")] * bool(now.stage),
            ("eval", number(now.eval_return)),
            ("best", number(now.best_eval_return)),
            *pace,
            ("actors", str(now.actors)),
            ("left", duration(now.seconds_left or 0)),
        ]
    return figures + ([("waiting for", now.waiting_for)] if now.waiting_for else [])


def show_summary(summary: dict[str, Any], path: str, to_continue: str, resumed: "Counters | None") -> None:
    status = summary["status"]
    pace = f", at {number(summary['steps_per_second'])} steps/s" if summary["updates"] else ""
    steps = f"{summary['env_steps']:,} steps in {duration(summary['wall_seconds'])}{pace}"
    if resumed:
        earlier = f"{resumed.env_steps:,} steps and {duration(resumed.seconds)}"
        steps += f". That includes {earlier} from before this resume"
    log.info("%s: %s.", status.replace("_", " ").capitalize(), steps)
    if (verdict := summary["verdict"]) and status != "failed":
        log.info("%s %s", verdict["finding"], verdict["advice"])
    returns = (number(summary[key]) for key in ("train_return", "eval_return", "best_eval_return"))
    log.info("Return: %s in training, %s in the last evaluation, %s in the best.", *returns)
    if stage := stage_reached(summary):
        log.info("%s", stage)
    log.info("%s", simulator_use(summary))
    if replayed := replay_use(summary):
        log.info("%s", replayed)
    for name, source in summary["sources"].items():
        if len(summary["sources"]) > 1:
            log.info(
                "Source %s: %s steps, return %s.",
                name,
                f"{source['env_steps']:,}",
                number(source["train_return"]),
            )
    if summary["surplus_steps"] or summary["missed_deadlines"]:
        log.info(
            "In real time, %d steps were surplus and %d deadlines missed.",
            summary["surplus_steps"],
            summary["missed_deadlines"],
        )
    for warning in summary["warnings"]:
        log.info("Earlier: %s", warning)
    if summary["steps_lost"]:
        log.warning("%s steps were lost to faults or bad data.", f"{summary['steps_lost']:,}")
    if status in ("interrupted", "stopped") or (status == "failed" and summary["updates"]):
        log.info("To continue: %s", to_continue)
    if status not in ("interrupted", "failed"):
        log.info("To score it: greenroom eval %s", path)


def stage_reached(figures: dict[str, Any]) -> str:
    """From a summary or a status. Empty without a curriculum."""
    if not figures.get("stage"):
        return ""
    returned = figures["stage_return"]
    episodes = (
        "in which no episode has ended"
        if returned is None
        else f"whose latest episodes return {number(returned)}"
    )
    return f"Stage {figures['stage']} of {figures['stages']}, {episodes}."


def simulator_use(figures: dict[str, Any]) -> str:
    """From a summary or a status."""
    scored = figures.get("simulator_eval_steps", figures["eval_steps"])
    elsewhere, busy = int(figures["eval_steps"] - scored), figures["simulator_busy"]
    steps = f"{figures['simulator_steps']:,} steps in all"
    steps += f", {scored:,} of them for evaluation" * bool(scored or not elsewhere)
    text = (
        f"The env took {steps}." if busy is None else f"The simulator took {steps}, and was {busy:.0%} busy."
    )
    return text + f" Evaluation took {elsewhere:,} on an env of its own." * (elsewhere > 0)


def replay_use(figures: dict[str, Any]) -> str:
    """From a summary or a status. Empty unless the run trains on stored steps."""
    if figures.get("replay_ratio") is None:
        return ""
    taken, each = count(figures["gradient_steps"] or 0, "gradient step"), ratio(figures["replay_ratio"])
    return f"The learner took {taken}, {'lately ' * ('budget' in figures)}{each} for each env step."


def ratio(value: float) -> str:
    return f"{value:.2g}" if value < 10 else f"{value:,.0f}"


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 120 else f"{minutes / 60:.1f} h"
