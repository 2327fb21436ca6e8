"""The cores, memory and GPU that a run may use, and what else competes for them."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

import psutil

from greenroom._commands.doctor.printout import size
from greenroom_actor.jobs.check_env.findings import Finding
from greenroom_core.base.machine import usable_cores
from greenroom_learner.devices import device

_CGROUP = Path("/sys/fs/cgroup")
_LITTLE_MEMORY = 500e6


@dataclass(frozen=True)
class Hardware:
    cores: int  # Usable.
    present: int
    allowed: int  # By the affinity mask.
    quota: float | None  # In cores.
    memory: int
    free_memory: int
    memory_limited: bool = False


def measure(cgroup: Path = _CGROUP) -> Hardware:
    def numbers(*names: str) -> list[int]:
        with contextlib.suppress(OSError, ValueError):  # The other version of cgroups, or "max".
            return [int(word) for name in names for word in (cgroup / name).read_text().split()]
        return []

    cpu = numbers("cpu.max") or numbers("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    quota = cpu[0] / cpu[1] if len(cpu) == 2 and cpu[0] > 0 else None
    memory = psutil.virtual_memory()
    limit = min([memory.total, *numbers("memory.max"), *numbers("memory/memory.limit_in_bytes")])
    free = memory.available
    if limit < memory.total:  # The group's count of its use includes a file cache that it would give up.
        processes = psutil.process_iter(["memory_info"])
        used = sum(found.rss for each in processes if (found := each.info["memory_info"]))
        counted = numbers("memory.current") or numbers("memory/memory.usage_in_bytes")
        free = max(0, min(free, limit - min([used, *counted])))
    return Hardware(
        usable_cores(cgroup), os.cpu_count() or 1, len(_allowed()), quota, limit, free, limit < memory.total
    )


def _allowed() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def busy_cores() -> float:
    """How many of the allowed cores others keep busy while this process sleeps."""
    percents = psutil.cpu_percent(0.3, percpu=True)
    return sum(percent for core, percent in enumerate(percents) if core in _allowed()) / 100


def describe(found: Hardware) -> list[Finding]:
    limits = [f"the affinity mask allows {found.allowed}"] * (found.allowed < found.present)
    if found.quota and found.quota < found.allowed:
        limits.append(f"a CPU quota allows {found.quota:g}")
    cores = f"{found.cores} usable" + f" of {found.present}: {' and '.join(limits)}" * bool(limits)
    memory = f"{size(found.free_memory)} free of {size(found.memory)}"
    memory += ", which is a container's limit." if found.memory_limited else "."
    little = found.free_memory < _LITTLE_MEMORY
    return [
        Finding("note" if limits else "ok", "Cores", f"{cores}."),
        Finding("warn" if little else "ok", "Memory", memory + " A run may not fit." * little),
    ]


def check_gpu() -> Finding:
    try:
        choice = device.choose("auto")
    except Exception as error:  # A damaged torch fails with many types.
        return Finding("FAIL", "GPU", f"torch does not load: {error}")
    if choice.name == "cpu":
        return Finding("note", "GPU", f"None in use ({choice.remark}). Small networks need none.")
    return Finding("ok", "GPU", f"{choice.remark or choice.name} ran a test kernel.")
