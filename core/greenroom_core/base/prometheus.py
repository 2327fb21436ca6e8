"""An HTTP endpoint for Prometheus."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from greenroom_core.base.address import Address, bind


class Metric(NamedTuple):
    name: str  # It is a counter if this ends in _total, and then counts from this process's start.
    meaning: str
    samples: Sequence[tuple[dict[str, str], float | None]]  # Labels and a value; None is left out.


def own_seconds(tree: dict[str, Any], path: str = "") -> Iterator[tuple[str, float]]:
    """The parts of a timer tree, which add up to its whole."""
    yield path or "other", tree["self"]
    for name, child in tree["children"].items():
        yield from own_seconds(child, f"{path}/{name}" if path else name)


class _RisingCounters:
    """Keeps every counter from falling, which Prometheus would take for a restart, and count it all again.

    A timer's own time is a difference of sums that other threads are adding to, so it can dip for a moment.
    """

    def __init__(self) -> None:
        self._highest: dict[str, dict[tuple[tuple[str, str], ...], float]] = {}
        self._lock = threading.Lock()  # Each scrape has a thread.

    def at_highest(self, metric: Metric) -> Metric:
        if not metric.name.endswith("_total"):
            return metric
        with self._lock:
            highest = self._highest.setdefault(metric.name, {})
            for labels, value in metric.samples:
                if value is not None:
                    series = tuple(labels.items())
                    highest[series] = max(highest.get(series, 0), value)
            return metric._replace(samples=[(dict(series), value) for series, value in highest.items()])


@contextlib.contextmanager
def serving(address: Address, read: Callable[[], Iterable[Metric]]) -> Iterator[Address]:
    from prometheus_client import CollectorRegistry, metrics_core, start_http_server

    counters = _RisingCounters()

    class Collector:
        def collect(self) -> Iterator[metrics_core.Metric]:
            for name, meaning, samples in map(counters.at_highest, read()):
                kind = "counter" if name.endswith("_total") else "gauge"
                family = metrics_core.Metric(f"greenroom_{name.removesuffix('_total')}", meaning, kind)
                for labels, value in samples:
                    if value is not None:
                        family.add_sample(f"greenroom_{name}", labels, value)
                yield family

    registry = CollectorRegistry()
    registry.register(Collector())
    with bind(address) as vacant:  # It says why it cannot, and prefers IPv4 as gRPC's ports do.
        host = vacant.getsockname()[0]
    server, _ = start_http_server(address.port, host, registry)
    try:
        yield Address(address.host, server.server_port)
    finally:
        server.shutdown()
        server.server_close()
