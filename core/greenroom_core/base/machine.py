"""What this process may use of its machine."""

import ctypes
import os
import struct
import sys
from pathlib import Path

if sys.platform == "linux":
    import resource

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # Python and most C libraries have no function for it.
_SCHED_ATTR = struct.Struct("=IIQiIQQQ")
_SLICE_NANOSECONDS = 100_000  # The shortest that Linux allows.


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """Cores left by the affinity mask and by a container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = map(int, " ".join((cgroup / name).read_text() for name in names).split())
        except (OSError, ValueError):  # The other version of cgroups, or "max".
            continue
        if quota > 0:
            cores = min(cores, max(1, quota // period))
    return cores


def times_blocked() -> int | None:
    """How often this thread has given its core up, and not had it taken. None where that is not counted."""
    if sys.platform == "linux":
        return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
    return None


def keep_freed_memory() -> None:
    """Stops glibc from returning each large array to the kernel, only to fault its pages in again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        mallopt(top_pad, 64 * 2**20)  # Other threads' heaps are this large, and heed only this.
        mallopt(mmap_threshold, 32 * 2**20)
        mallopt(trim_threshold, 256 * 2**20)


def wake_promptly() -> None:
    """When this thread wakes on a full core, it is to go ahead of the others. It gets no more of the core.

    Linux 6.12 and later do that for a thread that asks for short time slices. Niceness would not do: raising
    a priority needs privileges, and lowering another's has no effect across sessions or containers.
    """
    if sys.platform == "linux" and (call := _SCHED_SETATTR.get(os.uname().machine)):
        policy, niceness = os.sched_getscheduler(0), os.getpriority(os.PRIO_PROCESS, 0)
        if policy == os.SCHED_OTHER:
            wanted = _SCHED_ATTR.pack(_SCHED_ATTR.size, policy, 0, niceness, 0, _SLICE_NANOSECONDS, 0, 0)
            ctypes.CDLL(None).syscall(ctypes.c_long(call), ctypes.c_long(0), wanted, ctypes.c_long(0))


def starved_seconds() -> float:
    """How long the main thread has waited for a core. 0 where that is not counted."""
    try:
        return int(Path("/proc/self/schedstat").read_bytes().split()[1]) / 1e9
    except OSError:
        return 0.0


def busy_seconds() -> float:
    """How long the cores that this process may use have run any program, on average. 0 if unknown."""
    if sys.platform != "linux":
        return 0.0
    try:
        lines = Path("/proc/stat").read_bytes().partition(b"\nintr")[0].splitlines()
    except OSError:
        return 0.0
    allowed = {b"cpu%d" % core for core in os.sched_getaffinity(0)}
    cores = [each for each in map(bytes.split, lines) if each[0] in allowed]
    ticks = sum(int(count) for each in cores for count in each[1:4] + each[6:9])  # All but idle and iowait.
    return ticks / os.sysconf("SC_CLK_TCK") / max(1, len(cores))
