"""The settings of a run that goes on, and what may not change in them."""

import json
import logging
import tomllib
from pathlib import Path

from greenroom_core.checkpoint import Checkpoint
from greenroom_core.errors import UsageError
from greenroom_core.run_folder import RunFolder
from greenroom_core.settings import load
from greenroom_core.settings.schema import Settings

log = logging.getLogger("greenroom")


def resume(folder: RunFolder, given: load.Layer, file: Path | None) -> tuple[Settings, Checkpoint | None]:
    """`file` is the settings file that `given` began as, if any."""
    if not folder.holds_results():
        log.warning("%s had not trained yet, so it starts from the beginning.", folder.path)
        # A kill can come between run.json and config.toml, and a power cut can leave the second empty.
        lost = not (folder.config.exists() and folder.config.stat().st_size)
        if lost and given.keys() & {"env", "sources"}:
            return load.validate(load.with_preset(given), file), None
        return load.validate(load.merge(load.read_file(folder.config), given), file, folder.config), None
    state = folder.newest().checkpoint
    trained_with = tomllib.loads(state.settings)
    # config.toml comes before the checkpoint's copy, since people edit it to change a run.
    config = folder.config if folder.config.exists() else None
    recorded = load.read_file(config) if config else trained_with
    settings, before = load.validate(load.merge(recorded, given), file, config), load.validate(trained_with)
    if settings.preset != before.preset:
        raise UsageError(
            f"A preset is for a new run, and this one has {before.preset}. Change its settings one by one."
        )
    check_model(settings, state, "--resume")
    if settings.steps < min(before.steps, state.counters.env_steps):
        raise UsageError(
            f"`steps` is the run's total, and {folder.path} has trained on {state.counters.env_steps:,} "
            "already."
        )
    if settings.env != before.env:
        log.warning("%s was trained on %s, and goes on with %s.", folder.path, before.env, settings.env)
    return settings, state


def check_model(settings: Settings, state: Checkpoint, option: str) -> None:
    model, theirs = settings.model, load.validate(tomllib.loads(state.settings)).model
    for key, value in theirs:
        if key != "sequence_steps" and getattr(model, key) != value:
            shown = json.dumps(value, default=str)
            raise UsageError(f"That policy has model.{key} = {shown}, which {option} cannot change.")
