"""Runs a learner in this process, and for `train` its actors and evaluators beside it."""

import contextlib
import logging
import secrets
import shlex
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import greenroom
from greenroom import _display
from greenroom._process import redis_url
from greenroom._request import Prepared, Request, prepare
from greenroom_actor.job import MODULE, Job
from greenroom_core.address import Address, check_exposure, read_token
from greenroom_core.errors import UsageError
from greenroom_core.machine import usable_cores
from greenroom_core.messages import ACTOR, EVALUATOR
from greenroom_core.settings import plan
from greenroom_core.supervision.signals import on_interrupt
from greenroom_core.supervision.supervisor import Death, Supervisor
from greenroom_learner.ending import INTERRUPTED, Ending
from greenroom_learner.run import Placement, Run

log = logging.getLogger("greenroom")


@dataclass(frozen=True)
class Outcome:
    path: Path
    exit_status: int = 0
    error: str | None = None
    summary: dict[str, Any] = field(default_factory=dict)


def launch(request: Request, ending: Ending) -> Outcome:
    prepared = prepare(request)
    settings, folder, resumed = prepared.settings, prepared.folder, prepared.resumed
    placement = _place(request, prepared)
    if (
        resumed
        and resumed.counters.env_steps >= settings.steps
        and folder.read_summary().get("status") == "finished"
    ):
        log.info(
            "%s has finished its %s steps. A larger --steps extends it.", folder.path, f"{settings.steps:,}"
        )
        return Outcome(folder.path, summary=folder.read_summary())
    where = f"{folder.path}, resumed at step {resumed.counters.env_steps:,}" if resumed else str(folder.path)
    sections = [*plan.describe(settings, local_actors=request.local_workers), ("Results", where)]
    if request.dry_run:
        _display.show_plan(sections)
        return Outcome(folder.path)

    workers = _LocalWorkers(ending)

    def interrupted(exit_status: int) -> None:
        if ending.verdict:
            workers.hurry()
        ending.end(INTERRUPTED, exit_status)

    with on_interrupt(interrupted):
        run = Run(settings, folder, resumed, prepared.env_folders, placement, ending, greenroom._STARTED)
        with _display.log_to(folder.log):
            with contextlib.closing(run), contextlib.closing(workers):
                if request.local_workers:
                    workers.start(prepared, run.address.from_here(), placement.token)
                _display.show_plan(sections)
                if request.listen:
                    log.info("Listening on %s.", run.address)
                with _display.progress(run.progress):
                    verdict = run.train()
            if run.summary["startup_seconds"] is not None:
                _display.show_summary(
                    run.summary, run.timer_trees()["bottleneck"], shlex.quote(str(folder.path))
                )
    return Outcome(folder.path, verdict.exit_status, verdict.error, run.summary)


def _place(request: Request, prepared: Prepared) -> Placement:
    settings = prepared.settings
    local_actors = settings.actors or 0 if request.local_workers else 0
    if request.listen:
        listen, token = Address.parse(request.listen), read_token()
        check_exposure(listen, token, insecure=request.insecure)
    elif local_actors:
        listen, token = Address("127.0.0.1", 0), secrets.token_hex(16)  # Shuts out the machine's other users.
    else:
        raise UsageError("With no actors of its own, a run needs --listen so that others can join it.")
    redis = redis_url(request.redis)
    # An actor on a learner's machine is invisible from here, so a core is left for one.
    spare_cores = max(1, usable_cores() - max(1, local_actors))
    return Placement(
        listen, token, redis or "", spare_cores, request.local_workers and settings.eval.actors > 0
    )


class _LocalWorkers:
    def __init__(self, ending: Ending) -> None:
        self._ending = ending
        self._supervisor: Supervisor | None = None
        self._alive: dict[str, set[str]] = {}

    def start(self, prepared: Prepared, learner: Address, token: str) -> None:
        self._supervisor = Supervisor(self._died)
        for role, count in (
            (ACTOR, prepared.settings.actors or 0),
            (EVALUATOR, prepared.settings.eval.actors),
        ):
            names = [f"{role}-{number}" for number in range(count)]
            self._alive[role] = set(names)
            for name in names:
                job = Job(role, name, str(learner), token, prepared.env_folders, quiet=True)
                self._supervisor.start(name, MODULE, asdict(job))

    def _died(self, death: Death) -> None:
        if not death.lasting:
            return
        others = next(names for names in self._alive.values() if death.name in names)
        others.remove(death.name)
        if death.usage or not others:
            self._ending.fail(death.error())
        else:
            log.warning("%s\nThe run goes on without it.", death.text)

    def hurry(self) -> None:
        if self._supervisor:
            self._supervisor.hurry()

    def close(self) -> None:
        if self._supervisor:
            self._supervisor.close()
