"""Where a process's time goes."""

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
    """Totals by name. A name such as "update/gae" is a part of "update"."""

    def __init__(self) -> None:
        self._totals: dict[str, tuple[float, int]] = {}

    def add(self, name: str, seconds: float, count: int = 1) -> None:
        total, calls = self._totals.get(name, (0.0, 0))
        self._totals[name] = (total + seconds, calls + count)

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        start = perf_counter()
        try:
            yield
        finally:
            self.add(name, perf_counter() - start)

    def clear(self) -> None:
        self._totals.clear()

    def read(self) -> tuple[Timer, ...]:
        return tuple(Timer(name, *total) for name, total in self._totals.copy().items())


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
    root["count"] = 1
    for timer in timers:
        branch = root
        for part in timer.name.split("/"):
            branch = branch["children"].setdefault(part, node())
        branch["total"] += timer.seconds
        branch["count"] += timer.count
    settle(root)
    return root
