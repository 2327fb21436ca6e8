"""The gRPC services, with all their messages."""

from dataclasses import replace
from typing import Any

from greenroom_core.protocol import messages, sim_messages
from greenroom_core.wire import endpoints
from greenroom_core.wire.endpoints import Service


def _carrying(service: Service, to_server: Any, to_client: Any) -> Service:
    return replace(
        service, to_server=service.to_server.plus(to_server), to_client=service.to_client.plus(to_client)
    )


LEARNER = _carrying(endpoints.LEARNER, messages.ToLearner, messages.FromLearner)
SIMULATOR = _carrying(endpoints.SIMULATOR, sim_messages.ToSimulator, sim_messages.FromSimulator)
