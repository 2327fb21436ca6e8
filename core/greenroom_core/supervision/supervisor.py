"""The parent's side of supervision: it watches children, restarts them with back-off, and ends them."""

import contextlib
import logging
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from greenroom_core.errors import GreenroomError, UsageError
from greenroom_core.machine import ONE_THREAD
from greenroom_core.supervision import child, process
from greenroom_core.supervision.family import Family
from greenroom_core.supervision.pulse import Call, Pulse

TRIES = 5
HEALTHY_SECONDS = 30.0
_FIRST_BACK_OFF = 0.1
_TICK = 0.1
_SURVEY_TICKS = 10
_INTERRUPT_AFTER = 3.0
_KILL_AFTER = 5.0
_CLOSE_SECONDS = 60.0

log = logging.getLogger("greenroom")


@dataclass(frozen=True)
class Death:
    name: str
    text: str
    lasting: bool  # It will not be restarted.
    usage: bool  # The user's settings are at fault.

    def error(self) -> GreenroomError:
        return UsageError(self.text) if self.usage else GreenroomError(self.text)


class Supervisor:
    """`on_death` is called from a thread. With `stay`, a child that is done is started again too. Once
    `hurried()`, children that are leaving are killed instead of being given time to close their envs.
    Without `retry_errors`, a child that ends with an error of its own is given up at once.
    """

    def __init__(
        self,
        on_death: Callable[[Death], None],
        *,
        hurried: Callable[[], bool],
        stay: bool = False,
        one_thread: bool = True,
        tries: int = TRIES,
        retry_errors: bool = True,
    ) -> None:
        self._on_death, self._hurried, self._stay, self._tries = on_death, hurried, stay, tries
        self._retry_errors = retry_errors
        self._environment = ONE_THREAD if one_thread else {}
        self._lives: dict[str, _Life] = {}
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._reaper = process.spawn("greenroom_core.supervision.reaper")

    def start(self, name: str, module: str, job: Mapping[str, Any]) -> None:
        thread = threading.Thread(target=self._keep, args=(name, module, job), name=name, daemon=True)
        self._threads.append(thread)
        thread.start()

    @property
    def running(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    def ask_to_stop(self) -> None:
        self._stopping.set()

    def pid(self, name: str) -> int | None:
        return self._lives[name].pid if name in self._lives else None

    def worked(self, name: str) -> None:
        """For a child that cannot report its own steps."""
        self._lives[name].steps_reported += 1

    def replace(self, name: str, cause: str | None) -> None:
        """With a cause, the child is killed and that is a failure. Without one it is asked to leave."""
        life = self._lives[name]
        life.cause, life.renewing = cause or "", cause is None

    def close(self) -> None:
        """Returns when no child, and nothing that a child started, is left."""
        self.ask_to_stop()
        for thread in self._threads:
            thread.join()
        process.ask_to_leave(self._reaper)
        self._reaper.wait()

    def _keep(self, name: str, module: str, job: Mapping[str, Any]) -> None:
        failures, shown, stream = 0, "", (0, 0)
        while not self._stopping.is_set():
            try:
                life = self._lives[name] = _Life(name, module, job, stream, self._environment)
            except OSError as error:
                self._on_death(Death(name, f"Cannot start {name}: {error}", lasting=True, usage=False))
                return
            process.tell(self._reaper, f"+{life.pid}")
            life.watch(self._stopping, self._hurried)
            process.tell(self._reaper, f"-{life.pid}")
            stream = life.stream
            if self._stopping.is_set() or (life.status == child.DONE and not self._stay):
                return
            if life.renewing or life.status in (child.DONE, child.START_AFRESH):
                failures = 0
                self._stopping.wait(0 if life.renewing else 1.0)
                continue
            failures = 1 if life.healthy else failures + 1
            usage, text = life.status == child.MISUSED, life.cause
            final = usage or (life.status == child.FAILED and not self._retry_errors)
            lasting = final or failures == self._tries
            if not lasting:
                log.warning(
                    "%s failed and is restarting%s", name, ", as before." if text == shown else f":\n{text}"
                )
            elif not final and failures > 1:
                text = f"{name} failed {failures} times in a row, the last time with:\n{text}"
            shown = text
            self._on_death(Death(name, text, lasting, usage))
            if lasting:
                return
            self._stopping.wait(_FIRST_BACK_OFF * 2 ** (failures - 1))


class _Life:
    """One process, from its start to the end of everything that it started."""

    def __init__(
        self,
        name: str,
        module: str,
        job: Mapping[str, Any],
        stream: tuple[int, int],
        defaults: Mapping[str, str],
    ) -> None:
        self._pulse = Pulse.create()
        self._pulse.open_stream(*stream)
        try:
            self._process = process.spawn(module, capture=True, defaults=defaults)
        except OSError:
            self._pulse.close()
            raise
        self.pid = self._process.pid
        self._family = Family(self.pid)
        self._relay = process.relay(self._process, lambda line: log.info("[%s] %s", name, line))
        process.send_job(self._process, {**job, "pulse": str(self._pulse.path)})
        self._ages: dict[int, float] = {}
        self._first_step: float | None = None
        self._steps = self.steps_reported = 0
        self.healthy = self.renewing = False
        self.cause = ""

    def watch(self, stopping: threading.Event, hurried: Callable[[], bool]) -> None:
        ticks = 0
        while self._process.poll() is None and not self.cause:
            if stopping.wait(_TICK) or self.renewing:
                self._see_out(hurried)
                break
            ticks += 1
            if ticks % _SURVEY_TICKS == 0:
                self._family.survey()
            self._check_health()
            self._check_calls()
        self._family.kill()
        self.status = self._process.wait()
        process.ask_to_leave(self._process)
        self._relay.join(1.0)
        self.cause = self._pulse.last_words or self.cause or f"Its process {describe_exit(self.status)}"
        self.stream = self._pulse.stream
        self._pulse.close()

    def _check_health(self) -> None:
        """A child that has worked for a while has its earlier failures forgiven."""
        if (steps := self._pulse.total_steps + self.steps_reported) > self._steps:
            self._steps, now = steps, time.monotonic()
            self._first_step = self._first_step or now
            self.healthy = now - self._first_step >= HEALTHY_SECONDS

    def _check_calls(self) -> None:
        calls = self._pulse.calls()
        # Ticks are counted and the clock is not read, so that a suspended machine times nothing out.
        self._ages = {number: self._ages.get(number, -_TICK) + _TICK for number in calls}
        for number, call in calls.items():
            limit = _CLOSE_SECONDS if call is Call.CLOSE else self._pulse.limit(call)
            if self._ages[number] > limit:
                self.cause = _describe_hang(call, limit)
                if child.STACK_SIGNAL:
                    self._process.send_signal(child.STACK_SIGNAL)
                    time.sleep(0.2)
                return

    def _see_out(self, hurried: Callable[[], bool]) -> None:
        """The child may finish its call, is then interrupted, and has a long time to close its envs."""
        self._family.survey()
        process.ask_to_leave(self._process)
        started, closing, interrupted = time.monotonic(), False, False
        while not hurried():
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(0.02)
                return
            waited = time.monotonic() - started
            closing = closing or Call.CLOSE in self._pulse.calls().values()
            if waited > (_CLOSE_SECONDS if closing else _KILL_AFTER):
                log.warning(
                    "An env did not %s in time, so its process was killed.", "close" if closing else "return"
                )
                return
            if waited > _INTERRUPT_AFTER and not (closing or interrupted) and sys.platform != "win32":
                self._process.send_signal(signal.SIGINT)
                interrupted = True


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}."
    hint = " The system does that when memory runs out." if -status == signal.SIGKILL else ""
    name = signal.Signals(-status).name if -status in set(signal.Signals) else f"signal {-status}"
    return f"was killed by {name}.{hint}"


def _describe_hang(call: Call, limit: float) -> str:
    what = "constructor" if call is Call.START else f"{call.name.lower()}()"
    advice = "" if call is Call.CLOSE else f" If it is only slow, raise timeouts.{call.name.lower()}."
    return f"The env's {what} did not return in {limit:g} s; its stack is above.{advice}"
