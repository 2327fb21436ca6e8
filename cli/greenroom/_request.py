"""From what the user asked for to the settings and the folder of a run."""

import dataclasses
import hashlib
import json
import logging
import re
import time
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from greenroom._container import host_paths
from greenroom_core.checkpoint import Checkpoint
from greenroom_core.errors import UsageError
from greenroom_core.run_folder import RUNS, RunFolder, all_runs, open_checkpoint, open_run, runs_in
from greenroom_core.settings import load
from greenroom_core.settings.load import Layer
from greenroom_core.settings.schema import Settings
from greenroom_learner.ending import FINISHED, TARGET_REACHED
from greenroom_learner.run import Origin

log = logging.getLogger("greenroom")


@dataclass(frozen=True)
class Request:
    target: str | None
    overrides: Layer
    out: str | None = None
    resume: bool = False
    resume_or_new: bool = False
    init_from: str | None = None
    listen: str | None = None
    insecure: bool = False
    redis: str | None = None
    metrics: str | None = None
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
    if request.resume and request.resume_or_new:
        raise UsageError("Give --resume or --resume-or-new, and not both.")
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
    if request.init_from is not None and request.resume:
        raise UsageError("--init-from starts a new run, so it does not go with --resume.")
    given = load.merge(layer, request.overrides)
    if request.resume:
        folder: RunFolder | None = _run_to_resume(request.out, beside, given.get("env"))
        asked = None
    else:
        asked = _digest(load.validate(load.with_preset(given)), request.init_from)
        folder = _unfinished_run(_parent(request), asked) if request.resume_or_new else None

    resumed = policy = None
    if request.init_from is not None and not (folder and folder.holds_results()):
        policy = open_checkpoint(request.init_from, None)[1].checkpoint
        given = load.merge({"model": tomllib.loads(policy.settings)["model"]}, given)
    if folder:
        settings, resumed = _resume(folder, given)
        folders += folder.env_folders()
        if request.resume and resumed and settings == load.validate(tomllib.loads(resumed.settings)):
            asked = folder.read_manifest().get("asked")
    else:
        settings = load.validate(load.with_preset(given))
        label = settings.env or "+".join(source.name for source in settings.sources)
        named = request.out is not None and not request.resume_or_new
        folder = _named_folder(request.out or "") if named else _new_folder(_parent(request), label)
    if policy:
        _check_model(settings, policy, "--init-from")
    if settings.shared and not request.local_workers:
        raise UsageError(
            "A learner builds no env, so it cannot share one. Host it with `greenroom simulator`, and name "
            "its handle."
        )
    settings = load.resolve(settings, local_actors=request.local_workers)
    folders += [str(Path.cwd()), *host_paths.of_project()]
    return Prepared(settings, folder, Origin(resumed, policy, asked), list(dict.fromkeys(folders)))


def _digest(settings: Settings, init_from: str | None) -> str:
    """Only of what was given, so that neither a drawn seed nor a later release's defaults change it."""
    given = settings.model_dump(exclude_unset=True)
    return hashlib.sha256(json.dumps([given, init_from], sort_keys=True, default=str).encode()).hexdigest()[
        :32
    ]


def _parent(request: Request) -> Path:
    parent = Path(request.out).expanduser() if request.out else RUNS
    if request.resume_or_new and RunFolder(parent).manifest.exists():
        raise UsageError(f"{parent} is a run, and --resume-or-new takes a folder of runs. Use --resume.")
    return parent


def _unfinished_run(parent: Path, asked: str) -> RunFolder | None:
    newest = next((run for run in runs_in(parent) if run.read_manifest().get("asked") == asked), None)
    return (
        newest if newest and newest.read_summary().get("status") not in (FINISHED, TARGET_REACHED) else None
    )


def _new_folder(parent: Path, env: str) -> RunFolder:
    label = re.sub(r"[^\w.-]+", "-", re.sub(r".*[/\\]|\.py(?=:)", "", env)).strip("-.")[:60]
    stem = f"{label}-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (stem if number == 1 else f"{stem}-{number}" for number in range(1, 10**6))
    return RunFolder(next(parent / name for name in names if not (parent / name).exists()))


def _named_folder(out: str) -> RunFolder:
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
    if settings.preset != before.preset:
        raise UsageError(
            f"A preset is for a new run, and this one has {before.preset}. Change its settings one by one."
        )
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
    model, theirs = settings.model, load.validate(tomllib.loads(state.settings)).model
    for key, value in theirs:
        if key != "sequence_steps" and getattr(model, key) != value:
            shown = json.dumps(value, default=str)
            raise UsageError(f"That policy has model.{key} = {shown}, which {option} cannot change.")
