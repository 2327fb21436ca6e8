"""Threads for calls that wait."""

import queue
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from greenroom_core.supervision import child

T = TypeVar("T")
Jobs = queue.SimpleQueue[Callable[[], None] | None]


class EnvThread(ABC):
    """Runs its jobs in order."""

    @abstractmethod
    def submit(self, job: Callable[[], None]) -> None:
        """For a job that does not raise."""

    @abstractmethod
    def close(self) -> None: ...

    def call(self, job: Callable[[], T]) -> Future[T]:
        done: Future[T] = Future()

        def run() -> None:
            try:
                if done.set_running_or_notify_cancel():
                    done.set_result(job())
            except BaseException as error:
                done.set_exception(error)

        self.submit(run)
        return done


class OwnThread(EnvThread):
    def __init__(self) -> None:
        self._jobs: Jobs = queue.SimpleQueue()
        threading.Thread(target=_work_through, args=(self._jobs,), name="env", daemon=True).start()

    def submit(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)

    def close(self) -> None:
        """It ends once it has done its jobs."""
        self._jobs.put(None)


class MainThread(EnvThread):
    """For the env that was built there. It works beside the others only while the thread is lent."""

    def __init__(self) -> None:
        self._jobs: Jobs | None = None

    def submit(self, job: Callable[[], None]) -> None:
        job() if self._jobs is None else self._jobs.put(job)

    def close(self) -> None:
        pass

    def lend(self, work: Callable[[], T]) -> T:
        """Has another thread do the caller's work, and meanwhile runs the jobs that it submits."""
        jobs = self._jobs = queue.SimpleQueue()
        other = OwnThread()
        done = other.call(work)
        other.submit(lambda: jobs.put(None))
        other.close()
        while True:
            try:
                _work_through(jobs)
                break
            except KeyboardInterrupt:
                child.tell_to_leave()  # The work heeds that.
        self._jobs = None
        return done.result()


def _work_through(jobs: Jobs) -> None:
    while job := jobs.get():
        job()


class Events(Generic[T]):
    """What jobs `post` for the main thread."""

    def __init__(self) -> None:
        self._events: queue.SimpleQueue[T | BaseException] = queue.SimpleQueue()
        self.post: Callable[[T], None] = self._events.put

    def run(self, thread: EnvThread | None, job: Callable[[], None]) -> None:
        """Without a thread, here and now."""

        def guarded() -> None:
            try:
                job()
            except BaseException as error:
                self._events.put(error)

        thread.submit(guarded) if thread else job()

    def take(self, wait: float) -> list[T]:
        """The events so far, after waiting up to `wait` seconds for the first. Raises what a job raised."""
        events: list[T] = []
        while True:
            try:
                event = self._events.get(block=bool(wait) and not events, timeout=wait)
            except queue.Empty:
                return events
            if isinstance(event, BaseException):
                raise event
            events.append(event)


def in_background(call: Callable[[], T], meanwhile: Callable[[], None]) -> T:
    """Makes a blocking call on a thread, and until it is done calls `meanwhile`, which takes a moment."""
    thread = OwnThread()
    done = thread.call(call)
    thread.close()
    while not done.done():
        meanwhile()
    return done.result()


def pausing(check: Callable[[], None] = child.leave_if_told) -> Callable[[], None]:
    """A `meanwhile` that calls `check`, which may raise, and then sleeps for a moment."""

    def meanwhile() -> None:
        check()
        time.sleep(0.02)

    return meanwhile
