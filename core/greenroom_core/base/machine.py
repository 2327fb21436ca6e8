"""What this process may use of its machine."""

import ctypes
import os
import sys
from pathlib import Path

if sys.platform == "linux":
    import resource

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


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


def starved_seconds() -> float:
    """How long the main thread has waited for a core. 0 where that is not counted."""
    try:
        return int(Path("/proc/self/schedstat").read_bytes().split()[1]) / 1e9
    except OSError:
        return 0.0
