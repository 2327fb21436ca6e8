"""Measures what a run takes of the machine."""

import contextlib
import time

import psutil

from greenroom._commands.doctor import hardware
from greenroom._commands.seeds.room import Use
from greenroom._commands.seeds.seed_process import SeedProcess
from greenroom_core.base.errors import UsageError
from greenroom_core.base.installed import has_torch
from greenroom_core.settings.schema import Settings
from greenroom_learner.algorithms import table
from greenroom_learner.devices.device import has_gpu_driver

_SAMPLES = 5  # Of `busy_cores`, each of which takes 0.3 s.


def measure(run: SeedProcess, settings: Settings) -> Use | None:
    """For a run that has trained. None if it ended meanwhile."""
    before, started = _cpu_seconds(run), time.monotonic()
    busy = sum(hardware.busy_cores() for _ in range(_SAMPLES)) / _SAMPLES
    after, seconds, memory = _cpu_seconds(run), time.monotonic() - started, 0
    for each in after:
        with contextlib.suppress(psutil.Error):
            memory += each.memory_info().rss
    if not (after and (status := run.status()) and status["env_steps"] < status["budget"]):
        return None
    learner, *workers = ((used - before.get(each, 0)) / seconds for each, used in after.items())
    machine, algorithm = hardware.measure(), table.choose(settings)
    idle = min(machine.allowed - busy, machine.cores - learner - sum(workers))  # The second is a quota's.
    on_gpu = False
    if settings.device == "auto" and has_gpu_driver() and has_torch():
        try:
            on_gpu = algorithm.worth_a_gpu(run.folder.newest().checkpoint.architecture)
        except UsageError:
            return None
    return Use(learner, sum(workers), memory, idle, machine.free_memory, on_gpu, algorithm.replays)


def _cpu_seconds(run: SeedProcess) -> dict[psutil.Process, float]:
    """With those of the programs that each process has run to their end."""
    found = {}
    for each in run.processes():
        with contextlib.suppress(psutil.Error):
            found[each] = sum(each.cpu_times()[:4])
    return found
