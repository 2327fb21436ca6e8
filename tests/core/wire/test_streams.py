"""A real client and server: the token, TLS, addresses and the health check."""

import contextlib
import socket
import threading

import pytest

from greenroom_core.base.address import Address, check_exposure, read_token
from greenroom_core.base.errors import Refused, UsageError
from greenroom_core.protocol import messages as m
from greenroom_core.wire import client, greeting, health
from greenroom_core.wire.client import Disconnected, Link
from greenroom_core.wire.server import Server
from greenroom_core.wire.services import LEARNER
from support.makers import fragment
from support.processes import certificate, free_port, wait_until


class Echo:
    def __init__(self):
        self.peers = set()

    def received(self, peer, message):
        self.peers.add(peer)
        peer.send(m.Grant(message.steps, 0))

    def left(self, peer):
        self.peers.discard(peer)


@pytest.fixture
def served():
    echo = Echo()
    with contextlib.closing(Server(LEARNER, Address("127.0.0.1", 0), "secret", echo)) as server:
        yield server.address, echo


def test_messages_beyond_grpcs_default_limit_pass_and_a_proxy_is_ignored(served, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    with contextlib.closing(Link(LEARNER, served[0], "secret")) as link:
        link.send(fragment(500_000))
        assert link.receive() == m.Grant(500_000, 0)
    wait_until(lambda: not served[1].peers)


def test_what_another_thread_sent_first_arrives_first():
    class Ordered(Echo):
        def received(self, peer, message):
            other = threading.Thread(target=lambda: [peer.send(m.Grant(n, 0)) for n in (1, 2)])
            other.start()
            other.join()
            peer.send(m.Grant(3, 0))

    with (
        contextlib.closing(Server(LEARNER, Address("127.0.0.1", 0), "", Ordered())) as server,
        contextlib.closing(Link(LEARNER, server.address, "")) as link,
    ):
        link.send(m.Goodbye())
        assert [link.receive().limit for _ in range(3)] == [1, 2, 3]


@pytest.mark.parametrize("token", ["", "guess"])
def test_a_wrong_token_is_refused_by_name(served, token):
    with pytest.raises(Refused, match="wrong token"):
        Link(LEARNER, served[0], token)


def test_the_server_must_prove_the_token_too(served, monkeypatch):
    honest = greeting.prove
    proofs = iter([honest, honest, lambda *_: greeting.Proof(b"forged")])  # The third is the server's own.
    monkeypatch.setattr(greeting, "prove", lambda *arguments: next(proofs, honest)(*arguments))
    with pytest.raises(Refused, match="could not prove"):
        Link(LEARNER, served[0], "secret")


def test_another_protocol_version_is_refused_by_name(served, monkeypatch):
    send = Link.send
    monkeypatch.setattr(client.Link, "send", lambda link, _: send(link, greeting.Hello(2, bytes(16))))
    with pytest.raises(Refused, match="protocol version 2 and the learner version 1"):
        Link(LEARNER, served[0], "secret")


def test_a_second_server_on_one_port_is_refused(served):
    with pytest.raises(UsageError, match="already in use"):
        Server(LEARNER, served[0], "", Echo())


def test_an_absent_server_is_not_a_refusal():
    with pytest.raises(Disconnected, match="nothing is listening"):
        Link(LEARNER, Address("127.0.0.1", free_port()), "")


@pytest.mark.parametrize(
    ("text", "address"),
    [("lab-pc:70", ("lab-pc", 70)), (":70", ("127.0.0.1", 70)), ("[::1]:70", ("::1", 70))],
)
def test_addresses(text, address):
    assert Address.parse(text) == Address(*address)


@pytest.mark.parametrize("text", ["7000", "host", "host:99999", "http://host:1", "unix:/tmp/x"])
def test_what_is_not_an_address(text):
    with pytest.raises(UsageError, match="host:port"):
        Address.parse(text)


def test_listening_beyond_loopback_needs_a_token_or_consent():
    everywhere = Address("0.0.0.0", 1)
    check_exposure(everywhere, "secret", insecure=False)
    check_exposure(everywhere, "", insecure=True)
    with pytest.raises(UsageError, match="GREENROOM_TOKEN"):
        check_exposure(everywhere, "", insecure=False)


def test_a_token_file_as_notepad_saves_it(tmp_path, monkeypatch):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfsecret\r\n")
    monkeypatch.delenv("GREENROOM_TOKEN", raising=False)
    monkeypatch.setenv("GREENROOM_TOKEN_FILE", str(tmp_path / "token"))
    assert read_token() == "secret"


def test_a_server_that_never_answers_is_told_from_one_that_refuses():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Disconnected, match="timed out"):
        Link(LEARNER, Address(*silent.getsockname()), "")


def test_a_name_that_cannot_resolve_is_told_apart():
    with pytest.raises(Disconnected, match="name does not resolve"):
        Link(LEARNER, Address("no..name", 7000), "")  # It is malformed, so no server is asked.


def test_the_health_service_needs_no_token(served):
    assert health.check(LEARNER, served[0]) is None
    assert "does not answer" in health.check(LEARNER, Address("127.0.0.1", free_port()))


def test_tls_carries_a_stream_and_each_mismatch_is_named(served, tmp_path, monkeypatch):
    ours, theirs = certificate(tmp_path / "ours"), certificate(tmp_path / "theirs")
    monkeypatch.setenv("GREENROOM_TLS", str(ours))
    with pytest.raises(Refused, match="TLS is on here, but not at the learner"):
        Link(LEARNER, served[0], "secret")
    with contextlib.closing(Server(LEARNER, Address("127.0.0.1", 0), "secret", Echo())) as server:
        with contextlib.closing(Link(LEARNER, server.address, "secret")) as link:
            link.send(fragment(5))
            assert link.receive() == m.Grant(5, 0)
        with monkeypatch.context() as patch, pytest.raises(Refused, match="be for the name 'other'"):
            patch.setenv("GREENROOM_TLS_NAME", "other")
            Link(LEARNER, server.address, "secret")
        monkeypatch.setenv("GREENROOM_TLS", str(theirs))
        with pytest.raises(Refused, match="is not trusted"):
            Link(LEARNER, server.address, "secret")
        monkeypatch.delenv("GREENROOM_TLS")
        with pytest.raises(Disconnected, match="GREENROOM_TLS is set only there"):
            Link(LEARNER, server.address, "secret")

    monkeypatch.setenv("GREENROOM_TLS", str(ours))
    (ours / "tls.key").write_bytes((theirs / "tls.key").read_bytes())
    with pytest.raises(UsageError, match="not a PEM certificate and its key"):
        Server(LEARNER, Address("127.0.0.1", 0), "", Echo())
