"""Times an env's calls and keeps what they returned, underneath the pool that drives it."""

import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from greenroom_actor.jobs.check_env.findings import Timing
from greenroom_core.base.machine import times_blocked
from greenroom_core.envs.handle import Handle


class CallTime(NamedTuple):
    wall: float
    computing: float
    waiting: float


class CallRecorder:
    def __init__(self) -> None:
        self.resets: list[CallTime] = []
        self.steps: list[CallTime] = []
        self.last_step: Any = None
        self.thread: int | None = None  # The one that is inside the env now.
        self.stepping = False

    def attach(self, env: Any) -> None:
        """On the instance, because a wrapper would have to differ for each form of env."""
        reset, step = env.reset, env.step
        env.reset = lambda *args, **named: self.timed(self.resets, reset, *args, **named)
        env.step = lambda action: self.timed(self.steps, step, action)

    def attach_to_handle(self, handle: Handle) -> None:
        """Sending a call and awaiting its reply may be two methods, on two threads."""
        target: Any = handle
        reset, send_reset = handle.reset, handle.start_reset
        start, finish, sent = handle.start_step, handle.finish_step, 0.0

        def start_reset(request: Any) -> None:
            nonlocal sent
            sent = time.perf_counter()
            send_reset(request)

        def finish_reset(request: Any, answer: Any = None) -> Any:
            started = time.perf_counter() if answer is None else sent
            reply = reset(request, answer)
            self.resets.append(CallTime(seconds := time.perf_counter() - started, 0.0, seconds))
            return reply

        def start_step(actions: Any) -> None:
            nonlocal sent
            self.stepping, sent = True, time.perf_counter()
            start(actions)

        def finish_step() -> Any:
            reply = finish()
            self.stepping, seconds = False, time.perf_counter() - sent
            self.steps.append(CallTime(seconds, 0.0, seconds))
            return reply

        target.start_reset, target.reset = start_reset, finish_reset
        target.start_step, target.finish_step = start_step, finish_step

    def timed(self, times: list[CallTime], call: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
        if self.thread == threading.get_ident():  # A step() that calls its own reset().
            return call(*args, **named)
        self.thread, self.stepping = threading.get_ident(), times is self.steps
        own = time.thread_time()
        blocked, cpu, started = times_blocked(), time.process_time(), time.perf_counter()
        try:
            result = call(*args, **named)
        finally:
            wall, self.thread, self.stepping = time.perf_counter() - started, None, False
        cpu = time.process_time() - cpu
        waited = blocked is None or blocked != times_blocked()  # Else the machine is only crowded.
        waited &= cpu - (time.thread_time() - own) < 0.1 * wall  # Else its own threads were at work.
        # The CPU clock also counts reading the clocks, and only an env with threads is far above the wall's.
        computing = cpu if cpu > 1.5 * wall > 1e-4 else min(cpu, wall)
        times.append(CallTime(wall, computing, max(0.0, wall - cpu) * waited))
        if times is self.steps:
            self.last_step = result
        return result


def timing(times: list[CallTime]) -> Timing | None:
    if not times:
        return None
    wall, computing, waiting = np.array(times).T
    median, tail = np.median(wall), np.quantile(wall, 0.99, method="higher")
    return Timing(len(times), float(median), float(tail), float(computing.mean()), float(waiting.mean()))
