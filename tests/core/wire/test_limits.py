"""The limits of a real server and client. Those that take long to reach are lowered."""

import contextlib
import queue
import resource
import socket
import sys
from pathlib import Path

import grpc
import numpy as np
import pytest

from greenroom_core.base import limits
from greenroom_core.base.address import Address
from greenroom_core.base.errors import GreenroomError, Refused
from greenroom_core.protocol import messages as m
from greenroom_core.protocol.inquiry import Inquiry, Status
from greenroom_core.spaces.kinds import Discrete, MultiBinary, MultiDiscrete, Spaces, TupleSpace
from greenroom_core.wire import endpoints, greeting, learner_pb2
from greenroom_core.wire.client import Disconnected, Link, inquire
from greenroom_core.wire.server import Server
from greenroom_core.wire.services import LEARNER
from support.makers import box, fragment, image
from support.processes import DEADLINE, wait_until

HELLO = LEARNER.to_server.encode(greeting.Hello(greeting.PROTOCOL, bytes(16)))
# The preface of HTTP/2, its empty settings, and an acknowledgement of the server's.
HTTP2 = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes.fromhex("000000040000000000000000040100000000")


class Handler:
    def __init__(self, act):
        self.act, self.gone = act, 0

    def received(self, peer, message):
        self.act(peer, message)

    def left(self, peer):
        self.gone += 1


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:

        def start(act=lambda peer, _: peer.send(m.Stop("heard"))):
            server = Server(LEARNER, Address("127.0.0.1", 0), "", handler := Handler(act))
            return stack.enter_context(contextlib.closing(server)).address, handler

        yield start


def answer(address, message):
    with contextlib.closing(Link(LEARNER, address, "")) as link:
        link._outbox.put(message) if isinstance(message, bytes) else link.send(message)
        return link.receive()


def status_of_bare_call(address, messages, **options):
    with grpc.insecure_channel(str(address), [("grpc.enable_http_proxy", 0)]) as channel:
        call = channel.stream_stream(f"/{LEARNER.name}/{LEARNER.method}")(messages, DEADLINE, **options)
        with contextlib.suppress(grpc.RpcError):
            list(call)
        return call.code(), call.details()


def test_grpc_knows_every_option():
    """It ignores a misspelt one in silence."""
    library = Path(grpc._cython.cygrpc.__file__).read_bytes()
    names = {name for name, _ in [*endpoints.CLIENT_OPTIONS, *endpoints.server_options(1)]}
    assert [name for name in names if name.encode() + b"\0" not in library] == []


def test_a_message_over_the_limit_is_refused_at_either_end(serve, monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 2**20)
    address, large = serve()[0], fragment(100_000)
    with pytest.raises(Refused, match="3 MiB is over the limit of 1 MiB"):
        answer(address, large)
    with pytest.raises(Refused, match=r"over the limit.*vs\. 1048576"):
        answer(address, LEARNER.to_server.encode(large))
    assert answer(address, fragment(5)) == m.Stop("heard")


def test_a_reply_over_the_limit_is_final(serve, monkeypatch):
    lowered = dict(endpoints.CLIENT_OPTIONS) | {"grpc.max_receive_message_length": 1000}
    monkeypatch.setattr("greenroom_core.wire.tls.CLIENT_OPTIONS", list(lowered.items()))
    address, _ = serve(lambda peer, _: peer.send(m.Weights(1, b"", bytes(2000))))
    with pytest.raises(Refused, match=r"over the limit.*vs\. 1000"):
        answer(address, Inquiry())


def test_a_stranger_may_send_neither_much_nor_anything_compressed(serve):
    address, _ = serve()
    code, details = status_of_bare_call(address, iter([HELLO + bytes(limits.GREETING_BYTES)]))
    assert (code, details) == (
        grpc.StatusCode.INVALID_ARGUMENT,
        "a greeting is over the limit of 65,536 bytes",
    )
    code, details = status_of_bare_call(address, iter([bytes(2**20)]), compression=grpc.Compression.Gzip)
    assert (code, "gzip" in details) == (grpc.StatusCode.UNIMPLEMENTED, True)


def test_a_small_message_of_countless_entries_is_refused(serve, monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_ENTRIES", 1000)
    crowded = learner_pb2.ToLearner()
    crowded.fragment.rewards.shape.extend([1] * limits.MESSAGE_ENTRIES)
    address, _ = serve()
    for data in (crowded.SerializeToString(), LEARNER.to_server.encode(m.Demand(False)) * 2000):
        with pytest.raises(Refused, match="over the limit of 1,000 fields and list entries"):
            answer(address, data)
    assert answer(address, fragment(5000)) == m.Stop("heard")


def test_callers_that_never_speak_are_dropped(serve, monkeypatch):
    monkeypatch.setattr(limits, "GREETING_SECONDS", 0.5)
    address, _ = serve()
    with contextlib.ExitStack() as stack:
        mute, streamless = (
            stack.enter_context(socket.create_connection((address.host, address.port), 60)) for _ in range(2)
        )
        streamless.sendall(HTTP2)
        outbox = queue.SimpleQueue()
        stack.callback(outbox.put, None)
        code, details = status_of_bare_call(address, iter(outbox.get, None))
        assert (code, "limit of 0.5 s" in details) == (grpc.StatusCode.DEADLINE_EXCEEDED, True)
        while mute.recv(999) or streamless.recv(999):
            pass


def test_a_full_server_says_so_and_takes_callers_again(serve, monkeypatch, caplog):
    monkeypatch.setattr(limits, "CONNECTIONS", 2)
    address, _ = serve()
    with contextlib.closing(Link(LEARNER, address, "")) as first:
        with contextlib.closing(Link(LEARNER, address, "")):
            for _ in range(2):
                with pytest.raises(Disconnected, match="limit of 2 connections"):
                    Link(LEARNER, address, "")
        first.send(Inquiry())
        assert first.receive() == m.Stop("heard")
    assert answer(address, Inquiry()) == m.Stop("heard")
    assert caplog.text.count("turns callers away") == 1


def test_sockets_beyond_the_limit_are_hung_up_on(serve, monkeypatch):
    monkeypatch.setattr(limits, "CONNECTIONS", 2)
    address, _ = serve()
    with contextlib.ExitStack() as stack:

        def greeted():
            caller = stack.enter_context(socket.create_connection((address.host, address.port), DEADLINE))
            with contextlib.suppress(ConnectionError):
                caller.sendall(HTTP2)
                return bool(caller.recv(999))
            return False

        assert [greeted() for _ in range(20)] == [True] * 18 + [False] * 2


@pytest.mark.parametrize(("hard", "room"), [(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 500), (300, 236)])
def test_connections_get_descriptors_but_never_the_last(shell, hard, room):
    script = (
        "import resource; from greenroom_core.base import descriptors;"
        f"resource.setrlimit(resource.RLIMIT_NOFILE, (100, {hard})); print(descriptors.room_for(500))"
    )
    assert int(shell.program(sys.executable, "-c", script).finish()) == room


def test_a_client_that_reads_nothing_is_dropped(serve):
    def flood(peer, _):
        for _ in range(limits.UNSENT_MESSAGES + 1):
            peer.send(m.Stop("again"))

    address, handler = serve(flood)
    with pytest.raises(Refused, match="limit of 4,096 messages unread"):
        answer(address, Inquiry())
    wait_until(lambda: handler.gone)


def test_a_long_refusal_in_any_script_arrives(serve):
    address, _ = serve(lambda peer, _: peer.refuse("観測" * 5000))
    with pytest.raises(Refused, match="観測観測"):
        answer(address, Inquiry())


def test_text_that_is_not_unicode_still_travels(serve):
    address, _ = serve(lambda peer, _: peer.send(m.Caution("caf\udce9.py")))
    assert answer(address, Inquiry()) == m.Caution(r"caf\udce9.py")


def test_a_malformed_status_is_named(serve):
    address, _ = serve(lambda peer, _: peer.send(Status("[")))
    with pytest.raises(GreenroomError, match="malformed status"):
        inquire(LEARNER, address, "")


def test_real_spaces_are_within_the_limits():
    spaces = Spaces(image(2160, 3840, 3), TupleSpace((Discrete(1400), MultiBinary((1000,)), box(100))))
    assert (spaces.observation.size, spaces.action.size) == (2160 * 3840 * 3, 1400 + 2 * 1000 + 100)


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: Discrete(2**40), "limit of 33,554,432 values"),
        (lambda: MultiBinary((2**20, 2**20)), "limit of 33,554,432 values"),
        (lambda: MultiDiscrete(np.full(4, 2**62), np.zeros(4, int)), "limit of 33,554,432 values"),
        (lambda: TupleSpace((box(2**25), box(1))), "limit of 33,554,432 values"),
        (
            lambda: Spaces(box(), TupleSpace((Discrete(2**20), MultiBinary((2**10,))))),
            "the most choices of one",
        ),
        (lambda: box(*[1] * 17), "17 axes is over the limit of 16"),
        (lambda: Discrete(2, 2**63 - 1), "do not fit int64"),
        (lambda: MultiDiscrete(np.int8([100]), np.int8([100])), "do not fit its int8"),
        (lambda: box(low=np.nan), "bound"),
        (lambda: box(low=np.inf, high=np.inf), "bound"),
    ],
)
def test_a_space_that_cannot_work_is_never_made(make, complaint):
    with pytest.raises(ValueError, match=complaint):
        make()
