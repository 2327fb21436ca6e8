"""What this process uses, together with any programs that the env has started."""

import contextlib

import psutil


def memory() -> int:
    total = psutil.Process().memory_info().rss
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += child.memory_info().rss
    return total


def childrens_cpu() -> float:
    """An env that waits for a program of its own still takes a core of this machine."""
    own = psutil.Process().cpu_times()
    total = own.children_user + own.children_system
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += sum(child.cpu_times()[:4])
    return total
