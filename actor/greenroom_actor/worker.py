"""The process of one actor or evaluator: it finds the learner, builds its envs once, and serves."""

import dataclasses
import logging
import sys
import time
from typing import Any

from greenroom_actor.act_loop import Actor
from greenroom_actor.connection import Connection, Leaving, RunOver
from greenroom_actor.evaluator import Evaluator
from greenroom_actor.job import Job
from greenroom_actor.lanes import in_background
from greenroom_actor.pool import Pool
from greenroom_actor.sizing import Order, build_pool
from greenroom_core import env_source
from greenroom_core.address import HANDLE, Address, parse_handle
from greenroom_core.errors import UsageError
from greenroom_core.machine import keep_freed_memory
from greenroom_core.messages import ACTOR, Assignment, Join, SourceFile
from greenroom_core.supervision import child
from greenroom_core.supervision.pulse import Pulse
from greenroom_core.timers import Timers
from greenroom_core.wire.client import Disconnected, Link, retry_pause
from greenroom_core.wire.services import LEARNER

_GOODBYE_SECONDS = 2.0
_LEARNERS_HOST = f"{HANDLE}:"  # How the handle of a host on the learner's machine begins.

log = logging.getLogger("greenroom")


class Worker:
    def __init__(self, job: Job, pulse: Pulse) -> None:
        self._job, self._pulse, self._timers = job, pulse, Timers()
        self._pool: Pool | None = None
        self._role: Actor | Evaluator | None = None
        self._first: Assignment | None = None
        self._sources: tuple[SourceFile, ...] = ()

    def run(self) -> int:
        try:
            while True:
                learner = Connection(
                    in_background(self._connect, self._pass_time), self._timers, self._job.env_folders
                )
                patience = _GOODBYE_SECONDS
                try:
                    if not self._serve(learner):
                        return child.START_AFRESH
                except Disconnected as cause:
                    log.info("Lost the learner: %s.", cause)
                    patience = 0
                finally:
                    learner.close(patience)
        except RunOver as status:
            log.info("The run is over: %s.", str(status).replace("_", " "))
            return child.DONE
        except Leaving:
            return child.START_AFRESH  # Unless it was the parent that asked.
        finally:
            if self._pool:
                self._pool.close()

    def _coast(self) -> bool:
        return bool(self._role and self._role.coast())

    def _pass_time(self) -> None:
        if child.leaving():
            raise Leaving
        if not self._coast():
            time.sleep(0.005)

    def _connect(self) -> Link:
        said, started = "", time.monotonic()
        while True:
            try:
                return Link(LEARNER, Address.parse(self._job.learner), self._job.token)
            except Disconnected as cause:
                if str(cause) != said:
                    log.info("Waiting for the learner at %s: %s.", self._job.learner, said := str(cause))
                time.sleep(retry_pause(time.monotonic() - started))

    def _serve(self, learner: Connection) -> bool:
        """Ends by an exception, or with False if this process cannot serve the run that it found."""
        job, first = self._job, self._first
        index, source = (first.first_index, first.source) if first else (None, job.source)
        join = Join(job.role, job.name, job.env is not None, index, *self._pulse.stream, source)
        assignment = learner.join(join, self._coast)
        self._pulse.open_stream(assignment.stream)
        self._pulse.set_limits(**vars(assignment.timeouts))
        if first and any(
            getattr(assignment, key) != getattr(first, key) for key in ("env", "realtime", "shaping")
        ):
            moved = all(each.env.name.startswith(_LEARNERS_HOST) for each in (first, assignment))
            if job.stay or moved:  # A resumed run's host takes another port if it must.
                return False
            raise UsageError(
                f"The learner at {job.learner} is now a run with another env or other env_args "
                f"({assignment.env.name}). Start this {job.role} again to join it, or use --stay."
            )
        if not (self._pool and self._role):
            self._pool = build_pool(self._order(assignment), self._pulse, lambda: learner.poll(wait=True))
            self._first = assignment
            self._sources = () if job.env else env_source.fingerprints(assignment.env.name, job.env_folders)
            self._role = (
                Actor(self._pool, assignment, self._pulse, self._timers)
                if job.role == ACTOR
                else Evaluator(self._pool, self._order(assignment), self._pulse, self._timers)
            )
        redis = (
            assignment.redis if job.redis is None else dataclasses.replace(assignment.redis, url=job.redis)
        )
        learner.announce(self._pool, redis, self._sources)
        log.info("Joined the learner at %s.", job.learner)
        self._role.serve(learner)
        return True

    def _order(self, assignment: Assignment) -> Order:
        job, name = self._job, self._job.env or assignment.env.name
        if not job.env and name.startswith(_LEARNERS_HOST):
            name = f"{HANDLE}{Address(Address.parse(job.learner).host, parse_handle(name).port)}"
        return Order(
            dataclasses.replace(assignment.env, name=name),
            job.env_folders,
            assignment.envs,
            assignment.exact,
            assignment.first_index,
            assignment.seed,
            assignment.stepping,
            job.simulator_token,
            patience=assignment.timeouts.start,
            shaping=assignment.shaping,
            scoring=job.role != ACTOR,
        )


def work(job: dict[str, Any], pulse: Pulse) -> int:
    keep_freed_memory()
    # Credit and weights arrive on other threads, which by default would wait 5 ms for each turn at the GIL.
    sys.setswitchinterval(0.0005)
    log.setLevel(logging.WARNING if job["quiet"] else logging.INFO)
    return Worker(Job(**job), pulse).run()


if __name__ == "__main__":
    child.run(work)
