"""Where a process's time goes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter
from typing import Any


@dataclass(frozen=True)
class Timer:
    name: str
    seconds: float
    count: int


class Timers:
    """Each moment of one thread belongs to one name, so nothing is missed or counted twice.

    A name such as "update/gae" is a part of "update". The name "" is the whole, and its own time is what no
    other explains. Any thread may `read`, and sees the span in progress too.
    """

    def __init__(self, name: str = "") -> None:
        self._name = name
        self.clear()

    def clear(self) -> None:
        self._own: defaultdict[str, list[float]] = defaultdict(lambda: [0.0, 0])
        self._since = perf_counter()

    def switch(self, name: str, count: int = 1) -> float:
        """Returns the time."""
        now = perf_counter()
        since, self._since = self._since, now
        self._own[self._name][0] += now - since
        self._own[name][1] += count
        self._name = name
        return now

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        before = self._name
        self.switch(name)
        try:
            yield
        finally:
            self.switch(before, 0)

    def read(self) -> tuple[Timer, ...]:
        own = {name: tuple(total) for name, total in self._own.copy().items()}
        spans = [(name, total[0]) for name, total in own.items()] + [
            (self._name, perf_counter() - self._since)
        ]
        totals: defaultdict[str, float] = defaultdict(float)
        for name, seconds in spans:
            totals[name] += seconds
            while name:
                totals[name := name.rpartition("/")[0]] += seconds
        return tuple(
            Timer(name, max(0, total), int(own.get(name, (0, 0))[1])) for name, total in totals.items()
        )


class BackgroundTimers:
    """Time spent on other threads, each with names of its own."""

    def __init__(self) -> None:
        self._totals: dict[str, tuple[float, int]] = {}

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        started = perf_counter()
        try:
            yield
        finally:
            seconds, count = self._totals.get(name, (0.0, 0))
            self._totals[name] = seconds + perf_counter() - started, count + 1

    def read(self) -> tuple[Timer, ...]:
        return tuple(Timer(name, *total) for name, total in self._totals.copy().items())


def add_up(timers: Iterable[Timer]) -> tuple[Timer, ...]:
    by_name: defaultdict[str, list[Timer]] = defaultdict(list)
    for timer in timers:
        by_name[timer.name].append(timer)
    return tuple(
        Timer(name, sum([each.seconds for each in same]), sum([each.count for each in same]))
        for name, same in by_name.items()
    )


def tree(timers: Iterable[Timer]) -> dict[str, Any]:
    """Nests timers by name, adding up those that share one."""

    def node() -> dict[str, Any]:
        return {"total": 0.0, "count": 0, "self": 0.0, "children": {}}

    def settle(branch: dict[str, Any]) -> float:
        inner = sum(settle(child) for child in branch["children"].values())
        branch["total"] = max(branch["total"], inner)
        branch["self"] = branch["total"] - inner
        return float(branch["total"])

    root = node()
    for timer in timers:
        branch = root
        for part in timer.name.split("/") if timer.name else ():
            branch = branch["children"].setdefault(part, node())
        branch["total"] += timer.seconds
        branch["count"] += timer.count
    settle(root)
    root["count"] = 1
    return root
