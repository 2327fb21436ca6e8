"""`greenroom.train`. The run is a child process, which leaves the caller's threads and signals alone."""

import json
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from greenroom._api.env_names import name_env, name_parts
from greenroom_core.base.errors import GreenroomError, UsageError
from greenroom_core.supervision import process
from greenroom_core.user_code import script_guard


@dataclass(frozen=True)
class Run:
    """A run that has ended."""

    path: Path
    summary: dict[str, Any]

    def __fspath__(self) -> str:
        return str(self.path)


def train(
    target: str | os.PathLike[str] | Callable[..., Any] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    resume_or_new: bool = False,
    init_from: str | os.PathLike[str] | None = None,
    listen: str | None = None,
    insecure: bool = False,
    redis: str | None = None,
    metrics: str | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Trains, as `greenroom train` does, and returns when the run has ended.

    `target` is an env's name, a settings file, or an importable env class or factory. Every setting is a
    keyword, and a section is a dict: `steps=100_000, eval={"episodes": 5}`. `quiet` shows only warnings.

    Raises UsageError for bad settings, and GreenroomError if the run fails. A KeyboardInterrupt goes on
    once the run is saved.
    """
    script_guard.stop_if_importing()
    # Checked and turned into TOML here, where a value that no other process could read is still in hand.
    from greenroom_core.settings import load

    named = name_env(settings.pop("env", None) if target is None else target)
    settings = name_parts(settings, named.folders)
    request = {
        "target": named.name,
        "overrides": load.to_toml(load.merge(named.settings, settings)),
        "out": None if out is None else os.fspath(out),
        "resume": resume,
        "resume_or_new": resume_or_new,
        "init_from": None if init_from is None else os.fspath(init_from),
        "listen": listen,
        "insecure": insecure,
        "redis": redis,
        "metrics": metrics,
        "env_folders": named.folders,
    }
    with tempfile.TemporaryDirectory(prefix="greenroom-") as scratch:
        result = Path(scratch, "outcome.json")
        exit_status = _run_child(
            {"request": request, "quiet": quiet, "result": str(result)}, named.environment
        )
        if not result.exists():
            raise GreenroomError(
                f"The learner's process died with status {exit_status}. resume=True continues the run."
            )
        outcome = json.loads(result.read_text(encoding="utf-8"))
    if outcome["error"]:
        raise (UsageError if exit_status == UsageError.exit_status else GreenroomError)(outcome["error"])
    return Run(Path(outcome["path"]), outcome["summary"])


def _run_child(job: dict[str, Any], environment: dict[str, str]) -> int:
    # A notebook shows only what goes through sys.stdout. A terminal is handed over, for the live display.
    terminal = sys.stdout is sys.__stdout__ and os.isatty(1)
    child = process.spawn("greenroom._api.train_child", capture=not terminal, defaults=environment)
    relay = None if terminal else process.relay(child, lambda line: print(line, flush=True))
    try:
        process.send_job(child, job)
        return child.wait()
    finally:
        process.ask_to_leave(child)
        child.wait()
        if relay:
            relay.join(2.0)
