"""What must hold for any input to each decoder, and how spoilt inputs are made.

A `check_` function fails, or lets an exception out, if the input would cost anybody but its sender.
"""

import contextlib
import functools
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import safetensors.numpy
from google.protobuf.message import DecodeError

from fuzz import damage, rigs
from greenroom_core.base import arrays
from greenroom_core.base.errors import ProtocolError, UsageError
from greenroom_core.base.timers import Timer
from greenroom_core.envs.handle import read_info
from greenroom_core.network.policy import ActingPolicy, Critic, to_weights
from greenroom_core.network.weights import WeightsReader
from greenroom_core.protocol import messages as m
from greenroom_core.protocol import sim_messages
from greenroom_core.protocol.inquiry import Inquiry
from greenroom_core.runs import checkpoint
from greenroom_core.runs.checkpoint import Checkpoint, Counters, SourceCounters
from greenroom_core.spaces import packing, space_json
from greenroom_core.wire import entries, learner_pb2
from greenroom_core.wire.services import LEARNER, SIMULATOR
from greenroom_learner.experience.batch import assemble
from greenroom_learner.metrics import Metrics
from greenroom_simulator import hello, lines
from greenroom_simulator.fields import BadLine
from support import makers

# Fragments, and a worker's other messages.


def fragment(dice):
    design = dice.pick(rigs.DESIGNS)
    return check_fragment(design, damage.message(LEARNER.to_server, rigs.fragment(design), dice))


def check_fragment(design, data):
    """It is refused, or else it can be trained on beside a sound one. Returns the refusal."""
    learner = rigs.Learner(design)
    honest, suspect = learner.worker(), learner.worker()
    if isinstance(data, bytes):
        _check_count(data)
    suspect.say(data)
    honest.say(rigs.fragment(design))
    assert not (honest.refusal or learner.ending.outcome)
    books = learner.hub.collection_state().books
    assert books.collected == books.queued + sum(books.lost.values())
    arrivals = learner.take(1) + learner.take(books.queued - 1)
    batch, figures = assemble(arrivals), {}
    assert packing.sound(design.spaces.observation, batch.observations)
    if design.plain:  # The others need torch.
        state, figures = rigs.resumed(Checkpoint(design, rigs.stored(design)), batch)
        assert all(np.isfinite(each).all() for each in state.values())
    learner.record(learner.metrics.updated(batch, arrivals, figures, learner.hub.tally()))
    json.dumps(learner.metrics.counters, default=vars, allow_nan=False)
    return suspect.refusal


def _check_count(data):
    """Only a large message has its entries counted, so a low limit stands in for that."""
    try:
        message = learner_pb2.ToLearner.FromString(data)
    except DecodeError:
        message = learner_pb2.ToLearner()
    with contextlib.suppress(ValueError):
        assert not entries.exceed(data, message.DESCRIPTOR, len(data))
        if len(parts := message.fragment.ListFields()) > 1:
            assert entries.exceed(data, message.DESCRIPTOR, len(parts))


def messages(dice):
    design, role = dice.pick(rigs.DESIGNS), dice.pick([m.ACTOR, m.EVALUATOR])
    timers = tuple(Timer(name, 1.0, 1) for name in ("", "start", "env", "wait/lease", "inference"))
    later = [
        m.Report(timers, (m.SimulatorState("sim://:1", 1, "It is away.", 0.5),), 1.0),
        m.Score(0, np.ones(2), np.ones(2, np.int64), 0, 0.1, np.ones((2, 1))),
        m.Failure(role, "suspect", False, "It raised.", False, False),
        m.Demand(False),
        m.Channel(True),
        Inquiry(),
    ]
    sound = [m.Join(role, "suspect"), m.Ready(design.spaces, 2, sources=(m.SourceFile("env", 1),))]
    sound += [dice.pick(later) for _ in dice.times()]
    codec = LEARNER.to_server
    return check_messages(
        design, [damage.message(codec, each, dice) if dice.below(2) else each for each in sound]
    )


def check_messages(design, said):
    """With a sound actor at work, the run goes on, and its verdict and status can be worked out."""
    learner = rigs.Learner(design)
    honest, suspect = learner.worker(), learner.client()
    learner.bottleneck.begin(0, on_gpu=False, small_network=True)
    learner.timers.switch("update")
    for updates, message in enumerate(said, 1):
        suspect.say(message)
        learner.bottleneck.verdict = None
        learner.bottleneck.refresh(updates)
    honest.say(rigs.fragment(design))
    honest.say(Inquiry())
    assert not (honest.refusal or learner.ending.outcome)
    assert any('"collected"' in getattr(each, "json", "") for each in honest.heard)
    for member in learner.hub.snapshot().workers:
        if member.ready:  # Had it come first, they would be the run's.
            _check_spaces(member.ready.spaces)
    return suspect.refusal


def _check_spaces(spaces):
    written = json.dumps(space_json.to_json(spaces), allow_nan=False)
    assert space_json.from_json(json.loads(written)).difference(spaces) is None


# A simulator's lines, and its clients' calls.

_NESTED = {
    "eye": {"type": "box", "shape": [2, 2], "dtype": "uint8", "low": 0, "high": [[9, 9], [9, None]]},
    "rest": {
        "type": "tuple",
        "spaces": [
            {"type": "discrete", "n": 3, "start": -1},
            {"type": "multi_discrete", "nvec": [2, 3], "start": [0, 1], "dtype": "int8"},
            {"type": "multi_binary", "shape": [2]},
        ],
    },
}
HELLO = {
    "protocol": 1,
    "observation_space": {"type": "dict", "spaces": _NESTED},
    "action_space": {"type": "box", "shape": [2], "low": -1, "high": 1},
    "render_mode": "rgb_array",
    "render_fps": 30,
}
ANSWER = {
    "obs": {"eye": {"base64": "AAECAw==", "dtype": "uint8", "shape": [2, 2]}, "rest": [0, [1, 3], [0, 1]]},
    "reward": 0.5,
    "terminated": False,
    "info": {"speed": {"base64": "AA==", "dtype": "int8", "shape": [1]}},
    "frame": [[[0, 1, 2]]],
}


def line(dice):
    pair = dice.pick(
        [[HELLO, ANSWER], [HELLO | {"agents": True}, {"agents": {"7": ANSWER}, "info": {"a": 1}}]]
    )
    which = dice.below(2)
    texts = [json.dumps(each).encode() for each in pair]
    texts[which] = damage.raw(json.dumps(damage.tree(pair[which], dice)).encode(), dice)
    return check_lines(*texts)


def check_lines(first, second):
    """Each is refused, or else the host's clients can take what it says. Returns the refusal."""

    def carried(message):
        return SIMULATOR.to_client.decode(SIMULATOR.to_client.encode(message))

    try:
        description = hello.read(lines.parse(first))
        _check_spaces(carried(description).spaces)
        answer = lines.parse(second)
        with contextlib.suppress(BadLine):
            assert carried(sim_messages.Picture(lines.picture(answer, description))).pixels is not None
        state = lines.state(answer, description, {"", "7"})
    except BadLine as error:
        return carried(sim_messages.Lost(str(error))).reason
    frame, space = carried(sim_messages.Frame(1, **vars(state), instances=1)), description.spaces.observation
    assert frame.observations.shape == (len(frame.agents), *space.shape)
    assert frame.observations.dtype == space.dtype
    assert packing.outside_space(space, frame.observations) is None
    assert all(isinstance(read_info(text), dict) for text in (frame.info, *frame.agent_infos))
    return None


def calls(dice):
    reset = sim_messages.Reset(1, options='{"route": "B"}', max_steps=5)
    steps = [sim_messages.Step(1, number, np.zeros((1, 2), np.float32)) for number in (1, 2)]
    others = [sim_messages.Describe(), sim_messages.Render(1), sim_messages.Release(), Inquiry()]
    sound = [reset, *(dice.pick([reset, *steps, *others]) for _ in dice.times())]
    said = [damage.message(SIMULATOR.to_server, each, dice) if dice.below(2) else each for each in sound]
    return check_calls([(each, dice.below(4) > 0) for each in said])


def check_calls(said):
    """`said` has each call, and whether it is answered before the next. Another client then has its turn."""
    simulator = rigs.Simulator(HELLO, ANSWER)
    suspect, honest = simulator.client(), simulator.client()
    for message, answered in said:
        suspect.say(message)
        if answered:
            simulator.answer()
    honest.say(sim_messages.Reset(1))
    simulator.host.left(suspect)
    simulator.answer()
    honest.say(sim_messages.Step(honest.heard[-1].lease, 1, np.zeros((1, 2), np.float32)))
    simulator.answer()
    assert honest.heard[-1].rewards == (0.5,)
    json.dumps(simulator.host.status(time.monotonic()), allow_nan=False)
    return suspect.refusal


# Weights and checkpoints.


def packed(tensors, header):
    """As `arrays.pack`, but it writes whatever it is given."""
    contiguous = {name: np.require(each, requirements="C") for name, each in tensors.items()}
    return safetensors.numpy.save(contiguous, {"greenroom": json.dumps(header)})


@functools.cache
def sound_weights(design):
    return to_weights(1, design, rigs.stored(design)).data


def weights(dice):
    design = dice.pick(rigs.DESIGNS)
    tensors, header = arrays.unpack(sound_weights(design))
    data = damage.raw(packed(damage.tensors(tensors, dice), damage.tree(header, dice)), dice)
    return check_weights(design, data, first=bool(dice.below(4)))


def check_weights(design, data, *, first=True):
    """They are refused, and sound ones are taken afterwards; or else they act. Returns the refusal."""
    reader = WeightsReader(design.spaces)
    if not first:
        reader.read(sound_weights(design))
    try:
        _act(*reader.read(data))
    except ProtocolError as error:
        _act(*reader.read(sound_weights(design)))
        return str(error)
    return None


@np.errstate(all="ignore")
def _act(architecture, tensors, *, value=False):
    if architecture.module:  # It would be imported.
        return
    rng, action = np.random.default_rng(0), architecture.spaces.action
    policy = ActingPolicy(architecture, tensors)
    seen = np.stack([packing.any_member(architecture.spaces.observation)] * 2)
    actions = policy.to_env(policy.decide(seen, rng).actions)
    assert actions.shape == (2, *action.shape)
    assert packing.outside_space(action, actions) is None
    assert not value or Critic(policy, architecture, tensors)(seen).shape == (2,)


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory()


@functools.cache
def sound_checkpoint(design):
    counters = Counters(8, 2, recent_returns=(1.0,), sources={"default": SourceCounters(8, (1.0,))})
    path = Path(_scratch().name, "sound")
    checkpoint.write(path, Checkpoint(design, rigs.stored(design), counters, 'env = "CartPole-v1"', 1.0))
    return path.read_bytes()


def signed(tensors, header):
    """With a checksum that fits, as from a faulty writer."""
    header = {key: value for key, value in header.items() if key != "checksum"}
    return packed(tensors, header | {"checksum": checkpoint._checksum(tensors, header)})


def saved(dice):
    tensors, header = arrays.unpack(sound_checkpoint(dice.pick(rigs.DESIGNS)))
    return check_checkpoint(
        damage.raw(signed(damage.tensors(tensors, dice), damage.tree(header, dice)), dice)
    )


@np.errstate(all="ignore")
def check_checkpoint(data):
    """It is refused by its name, or else it acts and resumes. Returns the refusal."""
    path = Path(_scratch().name, "spoilt")
    path.write_bytes(data)
    try:
        found = checkpoint.read(path)
    except UsageError as error:
        assert str(path) in str(error)
        return str(error)
    _act(found.architecture, found.tensors, value=True)
    if found.architecture.plain:
        batch = makers.random_batch(found.architecture, rigs.STEPS, np.random.default_rng(0))
        learner = rigs.Learner(found.architecture)
        board = Metrics(found.counters, rigs.SETTINGS, 0.0)
        board.begin(0)
        figures = rigs.resumed(found, batch)[1]
        learner.record(board.updated(batch, [], figures, learner.hub.tally()))
        LEARNER.to_client.encode(m.Grant(0, board.counters.updates * m.VERSIONS_PER_UPDATE))
    return None


ALL = {
    "fragment": fragment,
    "line": line,
    "weights": weights,
    "checkpoint": saved,
    "messages": messages,
    "calls": calls,
}
