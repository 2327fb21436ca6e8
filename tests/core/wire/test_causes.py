"""Why a connection failed is never read from a host's name, or from a peer's words."""

import contextlib
import os
import signal
import socket
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest

from greenroom_core.base.address import Address
from greenroom_core.wire.client import Disconnected, Link, explain
from greenroom_core.wire.services import LEARNER
from support.processes import certificate, free_port, read_json

NAMES = ["verify", "refused", "dns", "unreachable", "timeout", "wrong_version_number", "lab"]
WORDS = [
    "could not verify the licence",
    "Connection refused by the database",
    "dns is down",
    "the rig timed out",
    "a queue is larger than max",
    "SSL routines:OPENSSL_internal:CERTIFICATE_VERIFY_FAILED upstream",
]
DIAL = """
import json, sys
from greenroom_core.base.address import Address
from greenroom_core.base.errors import GreenroomError
from greenroom_core.wire.client import Link
from greenroom_core.wire.services import LEARNER

def cause(host):
    try:
        Link(LEARNER, Address(host, 7000), "")
    except GreenroomError as error:
        return f"{type(error).__name__}: {error}"

print(json.dumps({host: cause(host) for host in sys.argv[1:]}))
"""


def dial_with_loopback_alone(shell, hosts, known=()):
    """In a network of its own, so that no query leaves the machine. The `known` names mean loopback."""
    (shell.cwd / "hosts").write_text("".join(f"127.0.0.1 {name}\n" for name in known))
    (shell.cwd / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    script = (
        "PATH=$PATH:/usr/sbin:/sbin && ip link set lo up && mount --bind hosts /etc/hosts && "
        'mount --bind resolv.conf /etc/resolv.conf && exec "$@"'
    )
    unshare = ["unshare", "--net", "--mount", *(["--user", "--map-root-user"] if os.geteuid() else [])]
    output = shell.program(*unshare, "sh", "-c", script, "sh", sys.executable, "-c", DIAL, *hosts).finish()
    return read_json(output.splitlines()[-1])


def test_a_hosts_name_makes_no_difference(shell):
    unknown, known = [f"{name}.invalid" for name in NAMES], [f"{name}.test" for name in NAMES]
    assert dial_with_loopback_alone(shell, [*unknown, *known, "192.0.2.1"], known) == {
        **dict.fromkeys(unknown, "Disconnected: its name does not resolve"),
        **dict.fromkeys(known, "Disconnected: nothing is listening there (connection refused)"),
        "192.0.2.1": "Disconnected: there is no route to it",
    }


@pytest.mark.parametrize("words", WORDS)
@pytest.mark.parametrize("code", ["UNAVAILABLE", "INTERNAL", "RESOURCE_EXHAUSTED"])
def test_a_servers_words_make_no_difference(code, words):
    def fail(_, context):
        context.abort(grpc.StatusCode[code], words)

    methods = {LEARNER.method: grpc.stream_stream_rpc_method_handler(fail)}
    server = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler(LEARNER.name, methods)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        with pytest.raises(Disconnected) as raised:
            Link(LEARNER, Address("127.0.0.1", port), "")
    finally:
        server.stop(0).wait()
    assert str(raised.value) == (words if code == "RESOURCE_EXHAUSTED" else "the connection was lost")


@pytest.mark.parametrize("words", WORDS)
def test_a_proxys_parting_words_make_no_difference(words):
    """As gRPC quotes them. On a live connection, a race decides which of these comes."""
    quoted = f"GOAWAY received; Error code: 2; Debug Text: {words}"
    connecting = f"failed to connect to all addresses; last error: UNAVAILABLE: ipv4:127.0.0.1:1: {quoted}"
    assert str(explain(connecting, LEARNER, "it")).startswith("it hangs up at once")
    for details in (quoted, f"Stream removed ({quoted})"):
        assert str(explain(details, LEARNER, "it")) == "the connection was lost"


def test_silence_in_the_tls_handshake_is_a_timeout(tmp_path, monkeypatch):
    monkeypatch.setenv("GREENROOM_TLS", str(certificate(tmp_path / "tls")))
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Disconnected, match="timed out"):
        Link(LEARNER, Address(*silent.getsockname()), "")


def test_a_server_that_freezes_is_a_timeout(shell):
    learner = shell.learner("CartPole-v1")
    with contextlib.closing(Link(LEARNER, Address.parse(learner.address), "")) as link:
        learner.process.send_signal(signal.SIGSTOP)
        with pytest.raises(Disconnected, match="timed out"):
            link.receive()


def said_of_docker(shell, host):
    """By `greenroom scale` and by the doctor, for a user who cannot override a file's mode."""
    python = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0) + [sys.executable, "-P"]
    doctor = "from greenroom._commands.doctor.install import services; print(services.check_docker()[0])"
    scale = shell.program(*python, "-m", "greenroom", "scale", 1, env={"DOCKER_HOST": host})
    return scale.finish(2), shell.program(*python, "-c", doctor, env={"DOCKER_HOST": host}).finish()


def test_a_docker_socket_that_is_closed_to_the_user_is_named(shell):
    # pytest's folder could be too long for a socket's path.
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as engine:
        engine.bind(str(path := Path(folder, "engine")))
        engine.listen()
        path.chmod(0)
        scale, doctor = said_of_docker(shell, f"unix://{path}")
    assert "you may not use its socket" in scale
    assert "You may not use its socket" in doctor


def test_dockers_address_makes_no_difference(shell):
    scale, doctor = said_of_docker(shell, f"tcp://127.0.0.1:{free_port()}/Permissions")
    assert "it is not running here" in scale
    assert "No engine answers" in doctor
