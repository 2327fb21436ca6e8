"""From what the user asked for to the settings and the folder of a run."""

import dataclasses
import logging
import re
import time
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from greenroom_core.checkpoint import Checkpoint
from greenroom_core.errors import UsageError
from greenroom_core.run_folder import RUNS, RunFolder, all_runs, open_checkpoint, open_run
from greenroom_core.settings import load
from greenroom_core.settings.load import Layer
from greenroom_core.settings.schema import Settings
from greenroom_learner.run import Origin

log = logging.getLogger("greenroom")


@dataclass(frozen=True)
class Request:
    target: str | None
    overrides: Layer
    out: str | None = None
    resume: bool = False
    init_from: str | None = None
    listen: str | None = None
    insecure: bool = False
    redis: str | None = None
    dry_run: bool = False
    local_workers: bool = True
    env_folders: list[str] = field(default_factory=list)  # Searched for the env, before the usual places.


@dataclass(frozen=True)
class Prepared:
    settings: Settings
    folder: RunFolder
    origin: Origin
    env_folders: list[str]


def prepare(request: Request) -> Prepared:
    """Reads, and writes nothing."""
    names_run = request.target == "latest" or bool(
        request.target and RunFolder(Path(request.target)).manifest.exists()
    )
    if names_run and request.resume and request.out is None:
        request = dataclasses.replace(request, target=None, out=request.target)
    folders, layer, beside = list(request.env_folders), dict[str, object](), None
    if request.target and request.target.lower().endswith(".toml"):
        path = Path(request.target).expanduser()
        layer, beside = load.read_file(path), RunFolder(path.parent)
        folders += [*beside.env_folders(), str(path.parent.absolute())]
    elif request.target and names_run:
        raise UsageError(
            f"{request.target} is a run. To continue it: greenroom train --out {request.target} --resume"
        )
    elif request.target is not None:
        layer = {"env": request.target}
    elif not request.resume:
        raise UsageError("Name an env or a settings file, as in `greenroom train CartPole-v1`.")
    given, resumed, policy = load.merge(layer, request.overrides), None, None
    if request.init_from is not None:
        if request.resume:
            raise UsageError("--init-from starts a new run, so it does not go with --resume.")
        policy = open_checkpoint(request.init_from, None)[1].checkpoint
        given = load.merge({"model": tomllib.loads(policy.settings)["model"]}, given)

    if request.resume:
        folder = _run_to_resume(request.out, beside, given.get("env"))
        settings, resumed = _resume(folder, given)
        folders += folder.env_folders()
    else:
        settings = load.validate(given)
        folder = _new_folder(
            request.out, settings.env or "+".join(source.name for source in settings.sources)
        )
        if policy:
            _check_model(settings, policy, "--init-from")
    if settings.shared and not request.local_workers:
        raise UsageError(
            "A learner builds no env, so it cannot share one. Host it with `greenroom simulator`, and name "
            "its handle."
        )
    settings = load.resolve(settings, local_actors=request.local_workers)
    return Prepared(
        settings, folder, Origin(resumed, policy), list(dict.fromkeys([*folders, str(Path.cwd())]))
    )


def _new_folder(out: str | None, env: str) -> RunFolder:
    if out is None:
        label = re.sub(r"[^\w.-]+", "-", re.sub(r".*[/\\]|\.py(?=:)", "", env)).strip("-.")[:60]
        stem = f"{label}-{time.strftime('%Y%m%d-%H%M%S')}"
        names = (stem if number == 1 else f"{stem}-{number}" for number in range(1, 10**6))
        return RunFolder(next(RUNS / name for name in names if not (RUNS / name).exists()))
    folder = RunFolder(Path(out).expanduser())
    if folder.holds_results():
        raise UsageError(f"{out} already holds a run. Add --resume to continue it, or choose another --out.")
    theirs = [
        path
        for path in (folder.config, folder.summary, folder.timers, folder.log, folder.manifest)
        if path.exists()
    ]
    if theirs and "starts" not in folder.read_manifest():
        raise UsageError(f"A run in {out} would overwrite {theirs[0]}. Choose another --out.")
    return folder


def _run_to_resume(out: str | None, beside: RunFolder | None, env: object) -> RunFolder:
    if out is not None:
        return open_run(out)
    if beside and beside.manifest.exists():
        return beside
    for folder in all_runs():
        if folder.config.exists() and env in (None, load.read_file(folder.config).get("env")):
            return folder
    raise UsageError(
        f"There is no run{f' of {env}' if env else ''} in {RUNS.absolute()}. Name one with --out."
    )


def _resume(folder: RunFolder, given: Layer) -> tuple[Settings, Checkpoint | None]:
    if not folder.holds_results():
        log.warning("%s had not trained yet, so it starts from the beginning.", folder.path)
        return load.validate(load.merge(load.read_file(folder.config), given)), None
    state = folder.newest().checkpoint
    trained_with = tomllib.loads(state.settings)
    # config.toml comes before the checkpoint's copy, since people edit it to change a run.
    recorded = load.read_file(folder.config) if folder.config.exists() else trained_with
    settings, before = load.validate(load.merge(recorded, given)), load.validate(trained_with)
    _check_model(settings, state, "--resume")
    if settings.steps < min(before.steps, state.counters.env_steps):
        raise UsageError(
            f"`steps` is the run's total, and {folder.path} has trained on {state.counters.env_steps:,} "
            "already."
        )
    if settings.env != before.env:
        log.warning("%s was trained on %s, and goes on with %s.", folder.path, before.env, settings.env)
    return settings, state


def _check_model(settings: Settings, state: Checkpoint, option: str) -> None:
    hidden, activation = state.architecture.hidden, state.architecture.activation
    if (settings.model.hidden, settings.model.activation) != (hidden, activation):
        raise UsageError(
            f"That policy is a {activation} network with hidden = {list(hidden)}, which {option} cannot "
            "change."
        )
