"""Keeps a server's callers from using up the file descriptors that its own files need."""

import contextlib
import sys

_KEPT = 64


def room_for(connections: int) -> int:
    """How many of them fit. It first raises the soft limit, which is often only 1,024."""
    if sys.platform == "win32":
        return connections
    import resource

    def limits() -> tuple[int, ...]:
        both = resource.getrlimit(resource.RLIMIT_NOFILE)
        return tuple(sys.maxsize if each == resource.RLIM_INFINITY else each for each in both)

    soft, hard = limits()
    wanted = min(hard, 3 * connections + 1024)  # A simulator host has three ports.
    if soft < wanted:
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (wanted, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
            )
    return max(1, min(connections, limits()[0] - _KEPT))
