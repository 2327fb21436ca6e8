"""`greenroom actor` and `greenroom evaluator`: a small parent that keeps workers running."""

import contextlib
import dataclasses
import logging
import queue

from greenroom_actor.roles.job import MODULE, Job
from greenroom_core.base.address import Address
from greenroom_core.base.errors import GreenroomError
from greenroom_core.supervision.foreground import run_children
from greenroom_core.supervision.supervisor import Death

_REPLY_SECONDS = 2.0

log = logging.getLogger("greenroom")


def serve(job: Job, processes: int) -> int:
    """Returns the exit status."""
    names = [job.name] if processes == 1 else [f"{job.name}-{number}" for number in range(processes)]
    jobs = {name: dataclasses.asdict(job) | {"name": name} for name in names}
    return run_children(MODULE, jobs, stay=job.stay, on_death=lambda death: _tell_learner(job, death))


def _tell_learner(job: Job, death: Death) -> bool:
    """The learner's terminal is the one that people watch. gRPC is loaded only if it comes to this.

    True if a worker that stays should try again later: for its container to exit would end a Compose cluster.
    """
    from greenroom_core.protocol.messages import Caution, Failure
    from greenroom_core.wire.client import Link
    from greenroom_core.wire.services import LEARNER

    replies: queue.SimpleQueue[object] = queue.SimpleQueue()
    own_env = job.env is not None
    failure = Failure(job.role, death.name, own_env, death.text, death.lasting, death.usage, death.importing)
    with (
        contextlib.suppress(GreenroomError, queue.Empty),
        contextlib.closing(Link(LEARNER, Address.parse(job.learner), job.token)) as link,
    ):
        link.listen(replies.put)
        link.send(failure)
        if job.stay and death.lasting and isinstance(reply := replies.get(timeout=_REPLY_SECONDS), Caution):
            log.warning("%s\n%s It is tried again in a minute.", death.text, reply.text)
            return True
    return False
