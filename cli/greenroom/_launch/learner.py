"""Runs a learner in this process, and for `train` its actors and evaluators beside it."""

import contextlib
import logging
import secrets
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import greenroom
from greenroom._container import host_paths
from greenroom._launch.dry_run import check_envs
from greenroom._launch.local_workers import LocalWorkers
from greenroom._launch.request import Prepared, Request, prepare
from greenroom._terminal import display
from greenroom._terminal.command_process import redis_url
from greenroom._trackers import services
from greenroom._trackers.sending import sending
from greenroom_core.base.address import HANDLE, Address, bind, check_exposure, read_token, vacant_port
from greenroom_core.base.errors import UsageError
from greenroom_core.runs.metrics_tail import next_start
from greenroom_core.supervision.signals import on_interrupt
from greenroom_learner import torchrun
from greenroom_learner.algorithms import table
from greenroom_learner.devices.ranks import Ranks, under_torchrun
from greenroom_learner.ending import INTERRUPTED, Ending
from greenroom_learner.reporting import plan
from greenroom_learner.run import Placement, Run
from greenroom_learner.storage.folder_lock import FolderTaken

_HANDLE_PORT_OFFSET = 100

OnStart = Callable[[Path, int], None]  # Is told the run's folder, and the number of this start.

log = logging.getLogger("greenroom")


@dataclass(frozen=True)
class Result:
    path: Path
    exit_status: int = 0
    error: str | None = None
    summary: dict[str, Any] = field(default_factory=dict)


def launch(
    request: Request, ending: Ending, *, may_rank: bool = True, on_start: OnStart = lambda *_: None
) -> Result:
    """Under `torchrun`, every rank runs the same command."""
    if not (may_rank and under_torchrun()):
        return _lead(request, ending, None, on_start)
    ranks = Ranks()
    if ranks.rank:
        log.setLevel(logging.WARNING)
        torchrun.follow(ranks)
        return Result(Path())
    with torchrun.leading(ranks):
        return _lead(request, ending, ranks, on_start)


def _lead(request: Request, ending: Ending, ranks: Ranks | None, on_start: OnStart) -> Result:
    while True:
        prepared = prepare(request)
        try:
            return _train(request, prepared, ending, ranks, on_start)
        except FolderTaken:  # Runs of one env that start in the same second can choose the same name.
            if not prepared.any_folder:
                raise


def _train(
    request: Request, prepared: Prepared, ending: Ending, ranks: Ranks | None, on_start: OnStart
) -> Result:
    settings, folder, resumed = prepared.settings, prepared.folder, prepared.origin.resumed
    if refusal := table.choose(settings).early_refusal(ranks=bool(ranks)):
        raise UsageError(refusal)
    services.check(settings.trackers)
    placement = _place(request, prepared, ranks)
    if (
        resumed
        and resumed.counters.env_steps >= settings.steps
        and folder.read_summary().get("status") == "finished"
    ):
        log.info(
            "%s has finished its %s steps. A larger --steps extends it.", folder.path, f"{settings.steps:,}"
        )
        if not request.dry_run:
            with sending(settings.trackers, folder):  # Whatever they still lack.
                pass
        return Result(folder.path, summary=folder.read_summary())
    earlier = resumed or prepared.origin.policy
    table.choose(settings).check_torch(earlier.architecture if earlier else None)
    path = host_paths.of_run(folder.path)
    counters = prepared.origin.counters
    where = f"{path}, resumed at step {counters.env_steps:,}" if counters else path
    fresh = not (counters or prepared.origin.policy)
    steps_left = max(0, settings.steps - (counters.env_steps if counters else 0))
    sections = plan.describe(settings, local_actors=request.local_workers, fresh=fresh)
    sections += [*prepared.origin.keeping.describe(steps_left), ("Results", where)]
    sections += services.describe(settings.trackers)
    if prepared.origin.policy:
        sections.insert(
            1, ("Start", f"From the policy of {request.init_from}, with a new optimiser and schedule.")
        )
    if request.dry_run:
        display.show_plan(sections + plan.describe_untimed_env(settings, ranks=bool(ranks)) * fresh)
        return Result(folder.path, check_envs(prepared) if request.local_workers else 0)

    interruptions: list[bool] = []  # For each, whether the run had ended already.
    workers = LocalWorkers(prepared, placement, ending, hurried=lambda: any(interruptions))

    def interrupted(exit_status: int) -> None:
        interruptions.append(ending.outcome is not None)
        ending.end(INTERRUPTED, exit_status)

    with on_interrupt(interrupted):
        start = next_start(folder)
        run = Run(settings, folder, prepared.origin, prepared.places, placement, ending, greenroom._STARTED)
        on_start(folder.path, start)
        with display.log_to(folder.log), sending(settings.trackers, folder, start):
            with contextlib.closing(run), contextlib.closing(workers), display.plan_first(sections):
                if request.local_workers:
                    workers.start(run)
                if request.listen:
                    log.info("Listening on %s.", run.address)
                if run.metrics_address:
                    log.info("Metrics are at http://%s/metrics", run.metrics_address)
                with display.progress(run.monitor.progress):
                    outcome = run.train()
            if run.summary["startup_seconds"] is None and outcome.status == INTERRUPTED:
                log.info("%s", f"Interrupted before training began. {run.summary['error'] or ''}".strip())
            elif run.summary["startup_seconds"] is not None:
                display.show_summary(
                    run.summary,
                    shlex.quote(path),
                    how_to_continue(request, path),
                    counters,
                )
                if path != str(folder.path) and outcome.exit_status == 0:
                    log.info(
                        "Or, with the cluster's packages and simulator: docker-compose run --rm learner eval "
                        "%s",
                        shlex.quote(str(folder.path)),
                    )
    return Result(folder.path, outcome.exit_status, outcome.error, run.summary)


def how_to_continue(request: Request, path: str) -> str:
    """The command, with those of its options that a run folder does not record. A Redis URL may be secret."""
    if request.resume_or_new:
        return "start it again in the same way."
    options = [f"--listen {shlex.quote(request.listen)}"] if request.listen else []
    options += ["--insecure"] * request.insecure + ["--redis URL"] * bool(request.redis)
    options += [f"--metrics {shlex.quote(request.metrics)}"] if request.metrics else []
    command = "train" if request.local_workers else "learner"
    return " ".join(["greenroom", command, *options, "--resume", "--out", shlex.quote(path)])


def _place(request: Request, prepared: Prepared, ranks: Ranks | None) -> Placement:
    settings = prepared.settings
    local_actors = sum(source.actors for source in settings.all_sources) * request.local_workers
    if request.listen:
        listen, token = Address.parse(request.listen), read_token()
        check_exposure(listen, token, insecure=request.insecure)
    elif local_actors:
        listen, token = Address("127.0.0.1", 0), secrets.token_hex(16)  # Shuts out the machine's other users.
    else:
        raise UsageError("With no actors of its own, a run needs --listen so that others can join it.")
    redis, metrics = redis_url(request.redis), Address.parse(request.metrics) if request.metrics else None
    evaluator = request.local_workers and settings.eval.actors > 0
    handle = f"{HANDLE}:{_handle_port(listen)}" if settings.shared else None
    return Placement(listen, token, redis or "", local_actors, evaluator, handle, ranks, metrics)


def _handle_port(listen: Address) -> int:
    """The same at every start if it is free, so that a firewall can let it through and workers find it."""
    if 0 < listen.port < 2**16 - _HANDLE_PORT_OFFSET:
        with contextlib.suppress(UsageError):
            bind(Address(listen.host, usual := listen.port + _HANDLE_PORT_OFFSET)).close()
            return usual
    return vacant_port(listen.host)
