"""`greenroom actor` and `greenroom evaluator`: a small parent that keeps workers running."""

import contextlib
import dataclasses

from greenroom_actor.job import MODULE, Job
from greenroom_core.address import Address
from greenroom_core.errors import GreenroomError
from greenroom_core.supervision.foreground import run_children
from greenroom_core.supervision.supervisor import Death


def serve(job: Job, processes: int) -> int:
    """Returns the exit status."""
    names = [job.name] if processes == 1 else [f"{job.name}-{number}" for number in range(processes)]
    jobs = {name: dataclasses.asdict(job) | {"name": name} for name in names}
    return run_children(MODULE, jobs, stay=job.stay, on_death=lambda death: _tell_learner(job, death))


def _tell_learner(job: Job, death: Death) -> None:
    """The learner's terminal is the one that people watch. gRPC is loaded only if it comes to this."""
    from greenroom_core.messages import Failure
    from greenroom_core.wire.client import Link
    from greenroom_core.wire.services import LEARNER

    with contextlib.suppress(GreenroomError):
        link = Link(LEARNER, Address.parse(job.learner), job.token)
        link.send(Failure(job.role, death.name, job.env is not None, death.text, death.lasting, death.usage))
        link.listen(lambda _: None)
        link.close()
