"""A command that is nothing but a small parent to its children."""

import contextlib
import time
from collections.abc import Callable, Mapping
from typing import Any

from greenroom_core.supervision.signals import on_interrupt
from greenroom_core.supervision.supervisor import TRIES, Death, Supervisor


def run_children(
    module: str,
    jobs: Mapping[str, Mapping[str, Any]],
    *,
    stay: bool = False,
    on_death: Callable[[Death], bool | None] = lambda _: False,
    working_folder: str | None = None,
    one_thread: bool = True,
    tries: int = TRIES,
) -> int:
    """Runs a child for each named job, and returns the exit status.

    One's lasting failure ends them all, unless `on_death` returns true to have it tried again.
    """
    fatal: list[Death] = []
    interruptions: list[int] = []

    def died(death: Death) -> bool | None:
        if not (again := on_death(death)) and death.lasting:
            fatal.append(death)
            supervisor.ask_to_stop()
        return again

    supervisor = Supervisor(
        died,
        stay=stay,
        hurried=lambda: len(interruptions) > 1,
        working_folder=working_folder,
        one_thread=one_thread,
        tries=tries,
    )
    with on_interrupt(interruptions.append), contextlib.closing(supervisor):
        for name, job in jobs.items():
            supervisor.start(name, module, job)
        while supervisor.running and not interruptions:
            time.sleep(0.02)
    if fatal:
        raise fatal[0].error()
    return interruptions[0] if interruptions else 0
