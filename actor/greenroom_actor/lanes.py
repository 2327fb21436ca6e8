"""Threads for calls that wait."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")


class Lanes(Generic[T]):
    """A thread for each lane, which runs its jobs in order. Jobs `post` events for the main thread."""

    def __init__(self) -> None:
        self._jobs: dict[int, queue.SimpleQueue[Callable[[], None] | None]] = {}
        self._events: queue.SimpleQueue[T | BaseException] = queue.SimpleQueue()
        self.post: Callable[[T], None] = self._events.put

    def submit(self, lane: int, job: Callable[[], None]) -> None:
        if lane not in self._jobs:
            self._jobs[lane] = queue.SimpleQueue()
            threading.Thread(
                target=self._run, args=(self._jobs[lane],), name=f"env-{lane}", daemon=True
            ).start()
        self._jobs[lane].put(job)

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

    def close(self) -> None:
        """Each thread ends once it has done its jobs."""
        while self._jobs:
            self._jobs.popitem()[1].put(None)

    def _run(self, jobs: queue.SimpleQueue[Callable[[], None] | None]) -> None:
        while job := jobs.get():
            try:
                job()
            except BaseException as error:
                self._events.put(error)


def in_background(call: Callable[[], T], meanwhile: Callable[[], None]) -> T:
    """Makes a blocking call on a thread, and until it is done calls `meanwhile`, which takes a moment."""
    done: Future[T] = Future()

    def run() -> None:
        try:
            done.set_result(call())
        except BaseException as error:
            done.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not done.done():
        meanwhile()
    return done.result()
