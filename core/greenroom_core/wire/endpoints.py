"""The gRPC services, and the channel options that both of their ends must agree on.

Here they know only the messages that greet a server and ask for its status. services.py adds the others.
"""

from dataclasses import dataclass

from greenroom_core.base import limits
from greenroom_core.protocol.inquiry import Inquiry, Status
from greenroom_core.wire import learner_pb2, simulator_pb2
from greenroom_core.wire.codec import Codec
from greenroom_core.wire.greeting import Challenge, Hello, Proof

_SHARED_OPTIONS = [
    # No compression, by which a small message could become a huge one before its size is looked at.
    ("grpc.compression_enabled_algorithms_bitset", 1),
    ("grpc.keepalive_time_ms", 2000),
    ("grpc.keepalive_timeout_ms", 5000),
    # Without this one, gRPC takes a minute to notice a frozen peer, whatever keepalive_timeout_ms says.
    ("grpc.http2.ping_timeout_ms", 5000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
]
CLIENT_OPTIONS = [
    *_SHARED_OPTIONS,
    ("grpc.max_receive_message_length", limits.REPLY_BYTES),
    # gRPC would send even loopback traffic to $http_proxy.
    ("grpc.enable_http_proxy", 0),
    # A new channel must not inherit an old one's back-off or resolved address.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_retries", 0),
    # Despite its name, the time allowed for connecting. A short one tries afresh soon after a cut is mended.
    ("grpc.min_reconnect_backoff_ms", 4000),
    ("grpc.dns_ares_query_timeout", 4000),
]


def server_options(connections: int) -> list[tuple[str, int]]:
    return [
        *_SHARED_OPTIONS,
        ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
        ("grpc.max_allowed_incoming_connections", connections),
        # Pings do not reach a caller that stalls in TLS's handshake, nor drop one that opens no stream.
        ("grpc.server_handshake_timeout_ms", int(1000 * limits.GREETING_SECONDS)),
        ("grpc.max_connection_idle_ms", int(1000 * limits.GREETING_SECONDS)),
        ("grpc.http2.min_ping_interval_without_data_ms", 500),
        # Otherwise each connection keeps a read buffer as large as its messages: a gigabyte for 256 actors.
        ("grpc.experimental.tcp_max_read_buffer_size", 2**18),
        # By default a second server binds the same port in silence, and takes half of the connections.
        ("grpc.so_reuseport", 0),
    ]


@dataclass(frozen=True)
class Service:
    """One bidirectional stream."""

    title: str
    token_variable: str
    tls_variable: str
    name: str
    method: str
    to_server: Codec
    to_client: Codec


LEARNER = Service(
    "learner",
    "GREENROOM_TOKEN",
    "GREENROOM_TLS",
    "greenroom.v1.Learner",
    "Work",
    Codec(learner_pb2.ToLearner, Hello, Proof, Inquiry),
    Codec(learner_pb2.FromLearner, Challenge, Proof, Status),
)
SIMULATOR = Service(
    "simulator host",
    "GREENROOM_SIM_TOKEN (or GREENROOM_TOKEN)",
    "GREENROOM_SIM_TLS",
    "greenroom.v1.Simulator",
    "Use",
    Codec(simulator_pb2.ToSimulator, Hello, Proof, Inquiry),
    Codec(simulator_pb2.FromSimulator, Challenge, Proof, Status),
)
