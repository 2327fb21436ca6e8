"""An HTTP endpoint for Prometheus."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from greenroom_core.address import Address, bind


class Metric(NamedTuple):
    name: str  # It is a counter if this ends in _total.
    meaning: str
    samples: Sequence[tuple[dict[str, str], float | None]]  # Labels and a value; None is left out.


def own_seconds(tree: dict[str, Any], path: str = "") -> Iterator[tuple[str, float]]:
    """The parts of a timer tree, which add up to its whole."""
    yield path or "other", tree["self"]
    for name, child in tree["children"].items():
        yield from own_seconds(child, f"{path}/{name}" if path else name)


@contextlib.contextmanager
def serving(address: Address, read: Callable[[], Iterable[Metric]]) -> Iterator[Address]:
    from prometheus_client import CollectorRegistry, metrics_core, start_http_server

    class Collector:
        def collect(self) -> Iterator[metrics_core.Metric]:
            for name, meaning, samples in read():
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
