import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from greenroom_core.base.machine import busy_seconds, wake_promptly


def test_a_thread_that_wakes_promptly_has_short_slices_and_keeps_its_niceness():
    def ask():
        before = os.nice(3)
        wake_promptly()
        return os.nice(0) - before, Path("/proc/thread-self/sched").read_text()

    with ThreadPoolExecutor() as thread:
        change, scheduling = thread.submit(ask).result()
    kernel = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    assert change == 0
    assert bool(re.search(r"se\.slice +: +100000\n", scheduling)) == (kernel >= (6, 12))


def test_the_busy_time_of_the_cores_holds_our_own_and_is_no_more_than_has_passed():
    started, before, until = time.monotonic(), busy_seconds(), time.process_time() + 0.3
    while time.process_time() < until:
        pass
    busy = busy_seconds() - before
    assert 0.2 / len(os.sched_getaffinity(0)) < busy < time.monotonic() - started + 0.1
