"""Direct connections to a host, and gRPC wherever there is none. The other tests here use them too."""

import contextlib
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import greenroom
from greenroom_core.base.address import parse_handle
from greenroom_core.base.errors import Refused
from greenroom_core.protocol import sim_messages as m
from greenroom_core.wire import direct
from greenroom_core.wire.client import Link
from greenroom_core.wire.direct import DirectLink
from greenroom_core.wire.services import SIMULATOR
from support.processes import (
    DEADLINE,
    NO_EVAL,
    QUICK,
    certificate,
    free_port,
    read_lines,
    sets,
    wait_until,
    zoo,
)
from support.relay import Relay
from support.spy import Spy, transitions

ACTION = np.zeros(1, np.int64)


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


def invited(stack, host):
    """A stream, and the description that it got."""
    stream = stack.enter_context(contextlib.closing(Link(SIMULATOR, parse_handle(host.handle), "")))
    return stream, call(stream, m.Describe(direct=True))


def call(link, message):
    link.send(message)
    return link.receive()


def offer(stack, port, secret):
    """A connection to the direct port, and what the host answers to the secret."""
    connection = stack.enter_context(socket.create_connection(("127.0.0.1", port), DEADLINE))
    connection.sendall(secret)
    with contextlib.suppress(ConnectionResetError):
        return connection, connection.recv(100)
    return connection, b""


def ports(host):
    listening = psutil.Process(host.process.pid).net_connections("tcp")
    return {each.laddr.port for each in listening if each.status == psutil.CONN_LISTEN}


def freeze_plant(stack, log):
    """So that the next step stays in progress."""
    plant = psutil.Process(read_lines(log, event="built")[0]["pid"])
    plant.suspend()
    stack.callback(plant.resume)
    return plant


def wait_for_call(plant):
    """Until the host has sent the frozen plant a line."""
    (its,) = (each for each in plant.net_connections("tcp") if each.raddr)

    def unread():
        with open("/proc/net/tcp") as table:  # noqa: PTH123
            rows = [row.split() for row in table if row.split()[1].endswith(f":{its.laddr.port:04X}")]
        return any(int(row[4].partition(":")[2], 16) for row in rows)

    wait_until(unread, "a call to reach the plant")


def test_only_a_streams_own_secret_opens_a_connection_and_only_once(shell, log, stack):
    host = shell.host(*zoo("Plant", log=log))
    (stream, found), (ended, stale) = invited(stack, host), invited(stack, host)
    port, secret, answer = vars(found.invitation).values()
    ended.close()
    assert secret != stale.invitation.secret
    for wrong in (bytes(16), answer, stale.invitation.secret, b"GET / HTTP/1.1\r\n\r\n"):
        assert offer(stack, port, wrong)[1] == b""
    connection, said = offer(stack, port, secret)
    assert said == answer
    assert offer(stack, port, secret)[1] == b""

    # A client that gave up before the answer came goes on with its stream.
    connection.close()
    assert call(stream, m.Step(call(stream, m.Reset(0)).lease, 1, ACTION)).observations.tolist() == [[1, 1]]

    # An earlier release does not ask.
    earlier = stack.enter_context(contextlib.closing(Link(SIMULATOR, parse_handle(host.handle), "")))
    assert call(earlier, m.Describe()).invitation is None


def test_a_late_repeated_or_malformed_step_never_moves_the_simulator(shell, log, stack):
    host = shell.host(*zoo("Plant", log=log))

    def connect():
        stream, found = invited(stack, host)
        link = direct.accept(found.invitation, stream, "127.0.0.1", found.spaces, pytest.fail)
        assert isinstance(link, DirectLink)
        return stack.enter_context(contextlib.closing(link))

    one, other = connect(), connect()
    lease = call(one, m.Reset(0)).lease
    assert call(one, m.Step(lease, 1, ACTION)).observations.tolist() == [[1, 1]]
    for link, step in ((one, m.Step(lease, 1, ACTION)), (one, m.Step(lease, 3, ACTION))):
        assert call(link, step) == m.Lost("the step was late or repeated")
    assert call(other, m.Step(lease, 2, ACTION)) == m.Lost("the lease has ended")
    with pytest.raises(Refused, match=r"must be 1 finite actions from Discrete\(2\)"):
        call(one, m.Step(lease, 2, ACTION + 2))
    assert call(other, m.Reset(0)).lease > lease

    for sent, complaint in (
        (b"\3\0\0\0\0ab", "a short Step has 25 bytes"),
        (b"\xff" * 4, "limit of 256 MiB"),
    ):
        stream, found = invited(stack, host)
        offer(stack, found.invitation.port, found.invitation.secret)[0].sendall(sent)
        with pytest.raises(Refused, match=complaint):
            stream.receive()
    assert len(read_lines(log, event="step")) == 1
    assert "Traceback" not in host.output


def test_a_connection_that_is_cut_in_a_step_costs_only_that_episode(shell, log, stack):
    port = free_port()
    host = shell.host(*zoo("Plant", log=log), *sets(simulator__direct_port=port))
    stream_port = parse_handle(host.handle).port
    _, relay = (stack.enter_context(Relay(each)) for each in (stream_port, port))
    env = stack.enter_context(greenroom.connect(f"sim://{Relay.HOST}:{stream_port}"))
    env.reset()
    before = relay.bytes
    assert env.step(0)[0].tolist() == [1, 1]
    assert relay.bytes > before

    plant = freeze_plant(stack, log)
    stepping = stack.enter_context(ThreadPoolExecutor()).submit(env.step, 0)
    wait_for_call(plant)
    relay.cut()
    seen, reward, terminated, truncated, info = stepping.result(DEADLINE)
    assert (seen.tolist(), reward, terminated, truncated) == ([1, 1], 0, False, True)
    assert info == {"simulator_lost": "the connection was lost"}
    plant.resume()
    assert [env.reset()[0].tolist(), env.step(0)[0].tolist()] == [[2, 0], [2, 1]]
    assert relay.connections == 2


def test_a_holder_that_is_killed_in_a_step_leaves_its_reply_to_nobody(shell, log, stack):
    handle = shell.host(*zoo("Plant", log=log)).handle
    code = f"import greenroom, os, time; env = greenroom.connect({handle!r}); env.reset(); print('held')\n"
    holder = shell.program(
        sys.executable, "-uc", f"{code}while not os.path.exists('go'): time.sleep(0.01)\nenv.step(0)"
    )
    holder.wait_for("held")
    plant = freeze_plant(stack, log)
    (shell.cwd / "go").touch()
    wait_for_call(plant)
    holder.kill()
    env = stack.enter_context(greenroom.connect(handle))
    plant.resume()
    assert [env.reset()[0].tolist(), env.step(0)[0].tolist()] == [[2, 0], [2, 1]]


def test_a_step_ends_when_its_host_freezes(shell, stack):
    host = shell.host(*zoo("Counter"))
    env = stack.enter_context(greenroom.connect(host.handle))
    env.reset()
    assert env.unwrapped.handle.direct
    host.process.send_signal(signal.SIGSTOP)
    assert "does not answer" in env.step(0)[4]["simulator_lost"]
    host.process.send_signal(signal.SIGCONT)
    assert env.reset()[0] == [0]


def test_a_port_that_does_not_lead_to_the_host_is_tried_once(shell, stack):
    port = free_port()
    host = shell.host(*zoo("Camera"), *sets(simulator__direct_port=port))
    stack.enter_context(Relay(stream_port := parse_handle(host.handle).port))
    stranger = stack.enter_context(socket.create_server((Relay.HOST, port)))
    stack.enter_context(ThreadPoolExecutor()).submit(
        lambda: stack.enter_context(stranger.accept()[0]).sendall(bytes(16))
    )

    def episode(handle, *, is_direct):
        with greenroom.connect(handle) as env:
            assert bool(env.unwrapped.handle.direct) == is_direct
            return [env.reset(seed=1), *(env.step([0.25, 0]) for _ in range(4))]

    expected = episode(host.handle, is_direct=True)
    for _ in range(2):
        np.testing.assert_equal(episode(f"sim://{Relay.HOST}:{stream_port}", is_direct=False), expected)
    stranger.setblocking(False)
    with pytest.raises(BlockingIOError):
        stranger.accept()


def test_a_run_says_once_that_the_direct_port_cannot_be_reached(shell, stack):
    host = shell.host(*zoo("Counter"))
    port = host.wait_for(r"its direct port, (\d+)")[1]
    stack.enter_context(Relay(stream_port := parse_handle(host.handle).port))
    handle = f"sim://{Relay.HOST}:{stream_port}"
    output = shell.run("train", handle, *QUICK, "--steps", 256, "--actors", 2, *NO_EVAL)
    assert output.count(f"direct port, {Relay.HOST}:{port}, cannot be reached") == 1


def test_a_direct_port_that_is_taken_is_named(shell):
    port = free_port()
    arguments = ("--listen", f"127.0.0.1:{port}", *sets(simulator__direct_port=port))
    assert "Set simulator.direct_port to" in shell.run("simulator", "CartPole-v1", *arguments, status=2)


@pytest.mark.parametrize("why", ["tls", "grpc_only"])
def test_there_is_no_direct_port_under_tls_or_if_it_is_turned_off(shell, stack, monkeypatch, why):
    env = {"GREENROOM_TLS": str(certificate(shell.cwd / "tls"))} if why == "tls" else {}
    arguments = ("--attach", "127.0.0.1:0", *sets(simulator__grpc_only=not env, simulator__direct_port=1))
    host = shell.host(*zoo("Counter"), *arguments, env=env)
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    host.wait_for("does not open simulator.direct_port")
    assert invited(stack, host)[1].invitation is None
    assert ports(host) == {parse_handle(host.handle).port, int(host.attach.partition(":")[2])}
    with greenroom.connect(host.handle) as remote:
        assert [remote.reset()[0], remote.step(0)[0]] == [[0], [1]]


def test_an_actor_that_acts_before_it_records_sends_the_same_steps_either_way(shell, log):
    """A synchronous run repeats exactly, so it shows a step that took the wrong weights or action."""
    runs = []
    for grpc_only in (False, True):
        spy, its_log = Spy(shell, f"spy-{grpc_only}"), log.with_stem(f"plant-{grpc_only}")
        plant = zoo("Plant", log=its_log, delay=0, length=7)
        settings = sets(
            simulator__grpc_only=grpc_only, seed=1, ppo__max_lag=0, ppo__batch_steps=64, ppo__epochs=4
        )
        spy.start("train", *plant, "--shared", "--actors", 1, "--steps", 192, *settings, *NO_EVAL).finish()
        (shell.cwd / "run").rename(shell.cwd / f"run-{grpc_only}")
        runs.append(batches := spy.batches())
        before, after = transitions(batches)
        np.testing.assert_equal(after - before, np.tile([0, 1], (len(before), 1)))
        assert len(read_lines(its_log, event="step")) == sum(len(each["rewards"]) for each in batches) == 192
    np.testing.assert_equal(*runs)
