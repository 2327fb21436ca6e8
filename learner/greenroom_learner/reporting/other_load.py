"""How much of this machine's cores other programs use, and which."""

import contextlib
import os
import time
from collections import Counter
from typing import NamedTuple

import psutil

_LEAST_SECONDS = 0.5
_NAMED_CORES, _MOST_NAMED = 0.1, 3


class Load(NamedTuple):
    cores: float = 0.0
    names: tuple[str, ...] = ()  # Those of other containers cannot be seen.


class _Sample(NamedTuple):
    at: float
    others: float  # CPU seconds.
    by_process: dict[tuple[int, str], float]


class OtherLoad:
    """`look` reads every process, so it does so only at first and while `wanted`. Call it without a lock."""

    def __init__(self) -> None:
        self.wanted, self.recent = False, Load()
        self._last: _Sample | None = None

    def look(self, *, surely: bool = False) -> None:
        last = self._last
        if last and not ((surely or self.wanted) and time.monotonic() - last.at >= _LEAST_SECONDS):
            return
        self._last = now = _sample()
        if last:
            seconds, used = now.at - last.at, Counter[str]()
            for key, cpu in now.by_process.items():
                used[key[1]] += (cpu - last.by_process.get(key, 0)) / seconds  # type: ignore[assignment]
            names = tuple(name for name, cores in used.most_common(_MOST_NAMED) if cores >= _NAMED_CORES)
            self.recent = Load(max(0, now.others - last.others) / seconds, names)


def _sample() -> _Sample:
    """The run is this process and all below it, the envs' own programs too."""
    cores = psutil.cpu_times(percpu=True)
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(cores))
    busy = sum(each.user + each.nice + each.system for core, each in enumerate(cores) if core in allowed)
    ours, theirs = {os.getpid(), *(each.pid for each in psutil.Process().children(recursive=True))}, {}
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.pid in ours:
                busy -= sum(process.cpu_times()[:4])
            else:
                theirs[process.pid, process.name()] = sum(process.cpu_times()[:2])
    return _Sample(time.monotonic(), busy, theirs)
