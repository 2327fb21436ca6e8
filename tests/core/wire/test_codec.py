import dataclasses
import typing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenroom_core.base.errors import ProtocolError
from greenroom_core.protocol import messages as m
from greenroom_core.protocol import sim_messages
from greenroom_core.spaces import space_json
from greenroom_core.spaces.kinds import Spaces
from greenroom_core.wire import learner_pb2, simulator_pb2
from greenroom_core.wire.services import LEARNER, SIMULATOR
from support.makers import SPACES, fragment
from support.messages import plain, spaces, values

KINDS = [(LEARNER.to_server, kind) for kind in typing.get_args(m.ToLearner)]
KINDS += [(LEARNER.to_client, kind) for kind in typing.get_args(m.FromLearner)]
KINDS += [(SIMULATOR.to_server, kind) for kind in typing.get_args(sim_messages.ToSimulator)]
KINDS += [(SIMULATOR.to_client, kind) for kind in typing.get_args(sim_messages.FromSimulator)]


@pytest.mark.parametrize(("codec", "kind"), KINDS)
@given(data=st.data())
def test_every_message_survives_the_wire(codec, kind, data):
    message = data.draw(values(kind))
    assert plain(codec.decode(codec.encode(message))) == plain(message)


@pytest.mark.parametrize("kind", [kind for _, kind in KINDS])
def test_dataclasses_have_the_fields_of_the_proto(kind):
    proto = learner_pb2 if kind.__module__ == m.__name__ else simulator_pb2
    described = proto.DESCRIPTOR.message_types_by_name[kind.__name__]
    assert [field.name for field in dataclasses.fields(kind)] == [field.name for field in described.fields]


@pytest.mark.parametrize("message", [fragment(5), m.Ready(SPACES, 3)], ids=["fragment", "ready"])
def test_a_message_that_is_cut_short_anywhere_is_a_protocol_error(message):
    whole = LEARNER.to_server.encode(message)
    for length in range(1, len(whole)):
        with pytest.raises(ProtocolError, match="a malformed message"):
            LEARNER.to_server.decode(whole[:length])


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"dtype": "object"}, "not a dtype"),
        ({"shape": [2**60, 2**60]}, "are not an array"),
        ({"data": b"1"}, "1 bytes"),
    ],
)
def test_a_tensor_that_lies_is_named(change, complaint):
    envelope = learner_pb2.ToLearner.FromString(LEARNER.to_server.encode(fragment(2)))
    envelope.fragment.rewards.MergeFrom(type(envelope.fragment.rewards)(**change))
    with pytest.raises(ProtocolError, match=f"Fragment.rewards.*{complaint}"):
        LEARNER.to_server.decode(envelope.SerializeToString())


def test_a_later_releases_message_is_ignored():
    assert LEARNER.to_server.decode(b"\xa2\x06\x00") is None  # Field 100.


def test_big_endian_arrays_keep_their_values():
    sent = fragment(2, rewards=np.array([1.5, -2], ">f4"))
    assert LEARNER.to_server.decode(LEARNER.to_server.encode(sent)).rewards.tolist() == [1.5, -2]


@given(spaces)
def test_spaces_survive_json(space):
    assert plain(space_json.from_json(space_json.to_json(Spaces(space, space)))) == plain(
        Spaces(space, space)
    )
