"""Peers that send what they should not, at a real learner, a real simulator host and a real actor."""

import contextlib
import dataclasses
import json
import queue
import socket
import sys
import threading
from concurrent.futures import Future

import numpy as np
import pytest

from fuzz import targets
from greenroom_core.base import limits
from greenroom_core.base.address import Address, parse_handle
from greenroom_core.base.errors import Refused
from greenroom_core.network.policy import to_weights
from greenroom_core.protocol import messages as m
from greenroom_core.protocol import sim_messages
from greenroom_core.settings import load
from greenroom_core.spaces.kinds import Discrete, Spaces
from greenroom_core.wire import common_pb2, learner_pb2
from greenroom_core.wire.client import Link
from greenroom_core.wire.server import Server
from greenroom_core.wire.services import LEARNER, SIMULATOR
from greenroom_learner.server.roster import Roster
from support import makers, untrained
from support.makers import box, fragment, image
from support.processes import DEADLINE, ENDLESS, NO_EVAL, QUICK, sets, wait_until

CART_POLE = Spaces(box(4), Discrete(2))


def refusal(service, address, *messages):
    with contextlib.closing(Link(service, address, "")) as link, pytest.raises(Refused) as refused:
        for message in messages:
            link._outbox.put(message) if isinstance(message, bytes) else link.send(message)
        (timer := threading.Timer(DEADLINE, link.close)).start()
        try:
            while True:
                link.receive()
        finally:
            timer.cancel()
    return str(refused.value)


def declaring(*shape, depth=0):
    """A Ready of a few bytes."""
    ready = learner_pb2.ToLearner.FromString(LEARNER.to_server.encode(m.Ready(CART_POLE, 1)))
    space = common_pb2.Space(multi_binary={"shape": shape})
    for _ in range(depth):
        space = common_pb2.Space(tuple={"parts": [space]})
    ready.ready.spaces.observation.CopyFrom(space)
    return ready.SerializeToString()


def test_a_run_outlasts_every_kind_of_bad_worker(shell):
    learner = shell.learner("CartPole-v1", *QUICK, *NO_EVAL, *ENDLESS)
    address, join, ready = Address.parse(learner.address), m.Join(m.ACTOR, "suspect"), m.Ready(CART_POLE, 8)
    # The first actor sets the run's spaces, so these come before a sound one does.
    for message, complaint in (
        (declaring(2**40, 2**40), "limit of 33,554,432 values"),
        (declaring(1, depth=17), "limit of 16 levels"),
        (declaring(2**24), "limit of 262,144"),
        (m.Ready(Spaces(box(2**24), CART_POLE.action), 1), "over the limit of 500 MiB of weights"),
        (m.Ready(CART_POLE, 2**31), "limit of 1,048,576"),
    ):
        assert complaint in refusal(LEARNER, address, join, message)
    shell.start("actor", "--learner", address)
    run = shell.results()
    run.wait_for_updates()

    seen = np.zeros((5, 4), np.float32)
    sound = fragment(4, observations=seen[:4], final_observations=seen[4:])
    for message, complaint in (
        (LEARNER.to_server.encode(sound)[:-20], "malformed"),
        (dataclasses.replace(sound, rewards=np.array(1, np.float32)), "do not add up"),
        (dataclasses.replace(sound, actions=np.full(4, 2)), "actions are outside"),
        (dataclasses.replace(sound, envs=2**31), "limit of 1,048,576"),
        (fragment(5000), "more steps than were granted"),
        (m.Score(0, seen, seen, 0, 0), "not expected"),
    ):
        assert complaint in refusal(LEARNER, address, join, ready, message)
    spoilt = [fragment(1, i, observations=seen[:1] + np.nan, final_observations=seen[:1]) for i in range(20)]
    own = dataclasses.replace(join, own_env=True), dataclasses.replace(ready, envs=32)
    older = dataclasses.replace(own[0], abilities=1), own[1]  # It does not judge its envs itself.
    for messages in ((*own, dataclasses.replace(spoilt[0], beyond_repair=True)), (*older, *spoilt)):
        assert "is nan in env 0. Look for the cause in the env" in refusal(LEARNER, address, *messages)
    finite = {"observations": seen[:1], "final_observations": seen[:1]}
    diverged = (fragment(1, i, log_probs=np.float32([np.nan]), **finite) for i in range(20))
    assert "The policy has diverged" in refusal(LEARNER, address, *own, *diverged)

    run.wait_for_updates(2)
    learner.process.terminate()
    assert "Traceback" not in learner.finish(143)
    assert [actor["env_steps"] for actor in run["actors"]].count(0) == 6


def test_frames_that_would_restore_to_gigabytes_are_refused(shell):
    learner = shell.learner("none", *NO_EVAL, *sets(model__hidden=[1], model__images="flat"))
    ready, rows = m.Ready(Spaces(image(64, 64, 64), Discrete(2)), 10_000), 4100
    packed = fragment(rows, observations=np.zeros((63 + rows, 64, 64), np.uint8), shifted=np.arange(rows) > 0)
    said = refusal(LEARNER, Address.parse(learner.address), m.Join(m.ACTOR, "suspect"), ready, packed)
    assert "1,025 MiB, which is over the limit of 1,024 MiB" in said


def test_an_actor_keeps_its_weights_when_new_ones_are_malformed(shell):
    design = makers.architecture(CART_POLE.observation, CART_POLE.action)
    tensors = untrained.tensors(design, np.random.default_rng(0))
    roster = Roster(load.validate({"env": "CartPole-v1", "envs_per_actor": 1}), 0, m.RedisKey("", ""), None)
    inbox, joined = queue.SimpleQueue(), Future()

    class Learner:
        def received(self, peer, message):
            if isinstance(message, m.Join):
                peer.send(roster.admit(peer, message).assignment)
                joined.set_result(peer)
            inbox.put(message)

        def left(self, peer):
            pass

    def next_of(kind):
        while not isinstance(message := inbox.get(timeout=DEADLINE), kind):
            pass
        return message

    with contextlib.closing(Server(LEARNER, Address("127.0.0.1", 0), "", Learner())) as server:
        actor = shell.start("actor", "--learner", server.address)
        peer = joined.result(DEADLINE)
        next_of(m.Ready)
        peer.send(to_weights(1, design, tensors))
        peer.send(m.Grant(1, 1))
        assert next_of(m.Fragment).versions.tolist() == [1]

        peer.send(m.Weights(2, b"", to_weights(2, design, tensors).data[:-1]))
        next_of(m.Channel)  # It asks again.
        peer.send(m.Grant(2, 1))
        assert next_of(m.Fragment).versions.tolist() == [1]

        peer.send(to_weights(2, design, tensors))
        peer.send(m.Grant(3, 2))
        assert next_of(m.Fragment).versions.tolist() == [2]
        peer.send(m.Stop("finished"))
        assert "malformed weights (it is cut short" in actor.finish()


def dial(stack, host):
    name, port = host.attach.split(":")
    return stack.enter_context(
        stack.enter_context(socket.create_connection((name, port), DEADLINE)).makefile("rwb")
    )


def ask(wire, line):
    wire.write((line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n")
    wire.flush()
    return json.loads(wire.readline())


def host_with(shell, **lowered):
    script = (
        f"from greenroom_core.base import limits; vars(limits).update({lowered}); import greenroom.__main__"
    )
    addresses = ("--listen", "127.0.0.1:0", "--attach", "127.0.0.1:0")
    return shell.program(sys.executable, "-c", script, "simulator", *addresses)


def test_a_host_outlasts_every_kind_of_bad_simulator_and_client(shell):
    host = host_with(shell, LINE_BYTES=2**20)
    address, world = parse_handle(host.handle), targets.HELLO | {"agents": True}
    deep = json.loads('{"a":' * 65 + "1" + "}" * 65)
    with contextlib.ExitStack() as stack:
        for line, complaint in (
            (b" " * 2**21, "longer than the limit of 1 MiB"),
            (b"[" * 100_000, "limit of 64 levels"),
            (world | {"action_space": {"type": "box", "shape": [10**9]}}, "limit of 33,554,432 values"),
            (
                world | {"action_space": {"type": "dict", "spaces": {"\ud800": world["action_space"]}}},
                "Unicode",
            ),
        ):
            assert complaint in ask(dial(stack, host), line)["error"]
        for options, complaint in ((deep, "limit of 64 levels"), ({"a": " " * 2**20}, "limit of 1 MiB")):
            assert complaint in refusal(
                SIMULATOR, address, sim_messages.Reset(1, options=json.dumps(options))
            )

        client = stack.enter_context(contextlib.closing(Link(SIMULATOR, address, "")))

        def reply_to_a_reset(line):
            client.send(sim_messages.Reset(1))
            wire = dial(stack, host)
            assert ask(wire, world)["reset"]
            wire.write(json.dumps(line, separators=(",", ":")).encode() + b"\n")
            wire.flush()
            while isinstance(reply := client.receive(), sim_messages.Notice):
                pass
            return reply

        for line, complaint in (
            ({"agents": {}, "info": deep}, "info: it is nested beyond the limit of 64 levels"),
            ({"agents": dict.fromkeys(range(limits.AGENTS + 1), 0)}, "limit of 100,000"),
            ({"error": "caf\udce9"}, r"caf\udce9"),
        ):
            assert complaint in reply_to_a_reset(line).reason
        assert reply_to_a_reset({"agents": {"7": targets.ANSWER}}).agents == ("7",)
    assert "Traceback" not in host.output


def test_the_attach_port_turns_away_a_crowd_and_drops_those_who_never_speak(shell):
    host = host_with(shell, CONNECTIONS=2, HELLO_SECONDS=2.0)
    with contextlib.ExitStack() as stack:
        wires = [dial(stack, host) for _ in range(3)]
        errors = [json.loads(wire.readline())["error"] for wire in wires]
    assert ["no hello came in 2 s" in each for each in errors] == [True, True, False]
    assert "limit of 2 connections" in errors[2]

    def has_room():
        with contextlib.ExitStack() as stack:
            return "protocol" in ask(dial(stack, host), {})["error"]

    wait_until(has_room)
