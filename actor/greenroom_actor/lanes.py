"""Threads for calls that wait."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")


class OwnThread:
    """Runs its jobs in order."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self.submit: Callable[[Callable[[], None]], None] = self._jobs.put  # For a job that does not raise.
        threading.Thread(target=self._run, name="env", daemon=True).start()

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

    def close(self) -> None:
        """It ends once it has done its jobs."""
        self._jobs.put(None)

    def _run(self) -> None:
        while job := self._jobs.get():
            job()


class Events(Generic[T]):
    """What jobs `post` for the main thread."""

    def __init__(self) -> None:
        self._events: queue.SimpleQueue[T | BaseException] = queue.SimpleQueue()
        self.post: Callable[[T], None] = self._events.put

    def run(self, thread: OwnThread | None, job: Callable[[], None]) -> None:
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
