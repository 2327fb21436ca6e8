"""`greenroom eval`: scores a checkpoint. The env runs in a watched child, like every other."""

import dataclasses
import json
import logging
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from greenroom_core.errors import UsageError
from greenroom_core.run_folder import open_checkpoint, strict_json
from greenroom_core.settings import load
from greenroom_core.settings.schema import Settings
from greenroom_core.supervision.foreground import run_children

_SETTINGS = (
    "eval",
    "env_args",
    "max_episode_steps",
    "seed",
    "envs_per_actor",
    "stepping",
    "timeouts",
    "wrappers",
    "log_info",
    "action_masks",
)
_PATIENCE = 1.0  # Seconds that each try waits for a simulator's host.

log = logging.getLogger("greenroom")


def score(run: str, which: str | None, overrides: load.Layer) -> dict[str, Any] | int:
    """The result, or the exit status if it was interrupted."""
    result = run_job("greenroom_actor.one_score", "evaluator", prepare(run, which, overrides))
    if not isinstance(result, int) and result["capped"]:
        log.warning("%d episodes reached eval.max_steps, and were scored as they stood.", result["capped"])
    return result


def prepare(run: str, which: str | None, overrides: load.Layer) -> dict[str, Any]:
    """The job that `greenroom_actor.one_score` reads."""
    if stray := [key for key in overrides if key not in _SETTINGS and key in Settings.model_fields]:
        raise UsageError(f"{stray[0]} has no effect on a score. These have: {', '.join(_SETTINGS)}.")
    folder, loaded = open_checkpoint(run, which)
    recorded = tomllib.loads(loaded.checkpoint.settings)
    scoring = recorded["eval"]
    if overrides["eval"].get("env") not in (None, scoring.get("env", recorded.get("env"))):
        scoring["env_args"] = scoring["reset_options"] = {}  # They were meant for another env.
    # Here the env is built afresh, whether or not the run shared it.
    settings = load.validate(load.merge(recorded | {"shared": False, "simulator": {}}, overrides))
    here, theirs = [str(Path.cwd())], folder.env_folders()
    return {
        "checkpoint": str(loaded.path),
        "recipe": dataclasses.asdict(settings.eval_recipe()),
        "task": dataclasses.asdict(settings.evaluation(0)),
        "shaping": dataclasses.asdict(settings.shaping),
        "timeouts": settings.timeouts.model_dump(),
        "order": {
            "folders": here + theirs if "env" in overrides["eval"] else theirs + here,
            "envs": settings.most_envs_per_evaluator,
            "exact": settings.envs_per_actor is not None,
            "stepping": settings.stepping,
            "patience": _PATIENCE,
        },
    }


def run_job(module: str, name: str, job: dict[str, Any]) -> dict[str, Any] | int:
    """The child's result, or the exit status if it was interrupted."""
    with tempfile.TemporaryDirectory(prefix="greenroom-") as scratch:
        result = Path(scratch, "score.json")
        if status := run_children(module, {name: job | {"result": str(result)}}):
            return status
        return {**strict_json(json.loads(result.read_text())), "checkpoint": job["checkpoint"]}
