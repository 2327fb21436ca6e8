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
from greenroom_actor.pools import Pool
from greenroom_actor.sizing import build_pool
from greenroom_core.address import Address
from greenroom_core.envs import EnvMaker
from greenroom_core.errors import UsageError
from greenroom_core.machine import keep_freed_memory
from greenroom_core.messages import ACTOR, Assignment, Join
from greenroom_core.supervision import child
from greenroom_core.supervision.pulse import Call, Pulse
from greenroom_core.timers import Timers
from greenroom_core.wire.client import Disconnected, Link
from greenroom_core.wire.services import LEARNER

_RETRY_SECONDS = 0.2

log = logging.getLogger("greenroom")


class Worker:
    def __init__(self) -> None:
        self._timers = Timers()
        self._pool: Pool | None = None
        self._first: Assignment | None = None

    def run(self, job: dict[str, Any], pulse: Pulse) -> int:
        self._job, self._pulse = Job(**job), pulse
        log.setLevel(logging.WARNING if self._job.quiet else logging.INFO)
        try:
            while True:
                learner = Connection(self._connect(), self._timers)
                try:
                    if not self._serve(learner):
                        return child.START_AFRESH
                except Disconnected as cause:
                    log.info("Lost the learner: %s.", cause)
                finally:
                    learner.close()
        except RunOver as status:
            log.info("The run is over: %s.", str(status).replace("_", " "))
            return child.DONE
        except Leaving:
            return child.START_AFRESH  # Unless it was the parent that asked.
        finally:
            if self._pool:
                self._pool.close()

    def _connect(self) -> Link:
        said = ""
        while not child.leaving():
            try:
                return Link(LEARNER, Address.parse(self._job.learner), self._job.token)
            except Disconnected as cause:
                if str(cause) != said:
                    log.info("Waiting for the learner at %s: %s.", self._job.learner, said := str(cause))
                time.sleep(_RETRY_SECONDS)
        raise Leaving

    def _serve(self, learner: Connection) -> bool:
        """Ends by an exception, or with False if this process cannot serve the run that it found."""
        job, first = self._job, self._first
        stream, steps = self._pulse.stream
        index = first.first_index if first else None
        assignment = learner.join(Join(job.role, job.name, job.env is not None, index, stream, steps))
        self._pulse.open_stream(assignment.stream)
        self._pulse.set_limits(**vars(assignment.timeouts))
        if self._pool is None:
            self._pool = self._build(assignment)
        elif first and assignment.env != first.env:
            if job.stay:
                return False
            raise UsageError(
                f"The learner at {job.learner} is now a run with another env or other env_args "
                f"({assignment.env.name}). Start this {job.role} again to join it, or use --stay."
            )
        redis = (
            assignment.redis if job.redis is None else dataclasses.replace(assignment.redis, url=job.redis)
        )
        learner.announce(self._pool.spaces, self._pool.size, redis)
        log.info("Joined the learner at %s.", job.learner)
        self._role.serve(learner)
        return True

    def _build(self, assignment: Assignment) -> Pool:
        recipe = assignment.env
        if self._job.env not in (None, recipe.name):
            recipe = dataclasses.replace(recipe, name=self._job.env or "")
        self._pulse.enter(Call.START)
        maker = EnvMaker(recipe, self._job.env_folders)
        self._first = assignment
        self._pool = pool = build_pool(
            maker,
            assignment.envs,
            exact=assignment.exact,
            first_index=assignment.first_index,
            pulse=self._pulse,
        )
        self._role = (
            Actor(pool, assignment.seed, self._pulse, self._timers)
            if self._job.role == ACTOR
            else Evaluator(pool, self._pulse, self._timers)
        )
        return pool


def main() -> None:
    keep_freed_memory()
    # Credit and weights arrive on other threads, which by default would wait 5 ms for each turn at the GIL.
    sys.setswitchinterval(0.0005)
    child.run(Worker().run)


if __name__ == "__main__":
    main()
