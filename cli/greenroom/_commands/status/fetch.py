"""`greenroom status`: gets a run's status from its learner, its folder or its cluster."""

import contextlib
import importlib.util
from pathlib import Path
from typing import Any

from greenroom_core.base.address import Address, is_handle, parse_handle, read_simulator_token, read_token
from greenroom_core.base.errors import Refused


def fetch(where: str | None, project: str | None) -> dict[str, Any]:
    if where is not None:
        if is_handle(where):
            return _ask(parse_handle(where), simulator=True)
        path = Path(where).expanduser()
        if ":" in where and not (path.exists() or path.drive):
            return _of_learner(Address.parse(where).from_here())
    from greenroom._commands.status import local_runs  # It needs NumPy, and asking a server needs gRPC.

    return local_runs.of_whatever_runs(project) if where is None else local_runs.of_named(where)


def _ask(address: Address, *, simulator: bool) -> dict[str, Any]:
    from greenroom_core.wire import client, endpoints

    if simulator:
        return client.inquire(endpoints.SIMULATOR, address, read_simulator_token())
    return client.inquire(endpoints.LEARNER, address, read_token())


def _of_learner(address: Address) -> dict[str, Any]:
    try:
        return _ask(address, simulator=False)
    except Refused:
        # A cluster here has a token that its user never saw. Whoever may use Docker can read it anyway.
        if address.loopback and not read_token() and importlib.util.find_spec("docker"):
            from greenroom._cluster import compose

            with contextlib.suppress(compose.NoCluster), compose.engine() as client:
                for cluster in compose.clusters(client):
                    if cluster.publishes(address.port):
                        return cluster.status()
        raise
