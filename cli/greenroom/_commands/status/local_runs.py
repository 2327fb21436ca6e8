"""The status of a run on this machine, from its folder or its cluster."""

import contextlib
import functools
import importlib.util
import shlex
import time
from pathlib import Path
from typing import Any

from greenroom_core.base.errors import UsageError
from greenroom_core.runs.run_folder import (
    RUNS,
    SILENT_SECONDS,
    STATUS_SECONDS,
    RunFolder,
    open_run,
    run_parents,
    runs_in,
)


def of_named(where: str) -> dict[str, Any]:
    path = Path(where).expanduser()
    # Unlike other commands, this one also wants a run that has not trained yet, and takes a folder of runs.
    found = runs_in(*run_parents()) if where == "latest" and not path.exists() else runs_in(path)
    return _of_folder(found[0] if found else open_run(where))


def of_whatever_runs(project: str | None) -> dict[str, Any]:
    runs = [] if project else runs_in(*run_parents())
    if live := next((run for run in runs if _age(run.read_status()) < SILENT_SECONDS), None):
        return _of_folder(live)
    if project or importlib.util.find_spec("docker"):
        from greenroom._cluster import compose

        with contextlib.suppress(*[compose.NoCluster] * (not project)), compose.engine() as client:
            cluster = compose.find(client, project)
            if not (runs and all(each.status == "exited" for each in cluster.service("learner"))):
                return cluster.status()
    if not runs:
        raise UsageError(
            f"There is no run in {RUNS.absolute()}, and no cluster. Name a run's folder or a learner's "
            "host:port."
        )
    found = _of_folder(runs[0])
    note = (
        f"Nothing is running in {runs[0].path.parent}, so this is its latest. Name a run that is elsewhere."
    )
    return found | {"notes": [*found["notes"], note]}


def _age(status: dict[str, Any]) -> float:
    return time.time() - float(status.get("time", 0))


def _of_folder(folder: RunFolder) -> dict[str, Any]:
    status, summary, timers = folder.read_status(), folder.read_summary(), folder.read_timers()
    where = {"run": str(folder.path)}
    if (age := _age(status)) < SILENT_SECONDS:
        if age > 2 * STATUS_SECONDS:
            status["notes"].append(f"This is {age:.0f} s old, so its learner may have been killed or frozen.")
        return where | status
    nobody: dict[str, Any] = {key: [] for key in ("actors", "evaluators", "joining", "simulators", "notes")}
    if status or not summary:  # Its learner was killed, or is frozen.
        known = {"env_steps": None, "updates": None, "bottleneck": None} | status
        changed_at = folder.checkpoints.stat().st_mtime_ns if folder.checkpoints.is_dir() else None
        notes = [_how_to_continue(folder.path, changed_at)]
        return where | known | nobody | {"status": "silent", "waiting_for": None, "notes": notes}
    return where | summary | {"bottleneck": timers.pop("bottleneck", None), "timers": timers} | nobody


@functools.lru_cache(maxsize=1)
def _how_to_continue(path: Path, _changed_at: int | None) -> str:
    """It reads whole checkpoints, which `--watch` should do again only when they have changed."""
    try:
        steps = RunFolder(path).newest().checkpoint.counters.env_steps
    except UsageError as error:
        return str(error)
    resume = f"greenroom train --resume --out {shlex.quote(str(path))}"
    return f"Its newest checkpoint is at step {steps:,}. To continue: {resume}"
