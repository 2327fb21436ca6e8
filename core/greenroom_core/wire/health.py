"""gRPC's standard health service, for Docker's and Kubernetes' probes. It needs no token."""

import contextlib

import grpc

from greenroom_core.base.address import Address
from greenroom_core.wire import tls
from greenroom_core.wire.endpoints import Service

_SECONDS = 5.0


def serve(server: grpc.aio.Server) -> None:
    """It answers from the thread that serves the streams, so an answer shows that they are served."""
    with contextlib.suppress(ImportError):  # A light install may leave it out.
        from grpc_health.v1 import health, health_pb2_grpc

        health_pb2_grpc.add_HealthServicer_to_server(health.aio.HealthServicer(), server)


def check(service: Service, address: Address) -> str | None:
    """What is wrong, if anything."""
    from grpc_health.v1 import health_pb2, health_pb2_grpc

    with tls.open_channel(service, address) as channel:
        try:
            stub = health_pb2_grpc.HealthStub(channel)
            reply = stub.Check(health_pb2.HealthCheckRequest(), timeout=_SECONDS)
        except grpc.RpcError as error:
            return f"the {service.title} does not answer: {error.details()}"
    # A server that is unwell says so in a reply, and not by an error.
    return None if reply.status == reply.SERVING else f"the {service.title} says that it is not serving"
