import contextlib
import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from greenroom_core.base.errors import ProtocolError
from greenroom_core.protocol import sim_messages as m
from greenroom_core.spaces.kinds import Box, Discrete, Spaces
from greenroom_core.wire.direct_codec import DirectCodec, take_message
from support.messages import plain, spaces, values

FLAGS = Box((2,), np.array(False), np.array(True))


def row(space):
    return hnp.arrays(space.dtype, (1, *space.shape))


def carried(data, cut):
    """It arrives in two parts, and the next message has begun."""
    received = bytearray(data[: cut % len(data)])
    assert take_message(received, len(data)) is None
    received += data[len(received) :] + b"\1"
    message = take_message(received, len(data))
    assert received == b"\1"
    return message


@given(space=spaces, data=st.data(), cut=st.integers(0, 100), short=st.booleans())
def test_steps_and_frames_survive_in_either_form(space, data, cut, short):
    codec = DirectCodec(Spaces(space, space))
    step, frame = data.draw(values(m.Step)), data.draw(values(m.Frame))
    if short:
        step = dataclasses.replace(step, actions=data.draw(row(space)))
        one = {name: (data.draw(st.booleans()),) for name in ("terminated", "truncated")}
        one |= {
            "agents": ("",),
            "observations": data.draw(row(space)),
            "rewards": (data.draw(values(float)),),
        }
        frame = dataclasses.replace(frame, **one, agent_infos=(), sources=())
    call, reply = carried(codec.write_call(step), cut), carried(codec.write_reply(frame), cut)
    assert plain((codec.read_call(call), codec.read_reply(reply))) == plain((step, frame))
    assert not short or call[0] == reply[0] == 0


@given(data=st.binary(max_size=70), short=st.booleans())
def test_any_bytes_are_a_message_or_a_protocol_error(data, short):
    codec = DirectCodec(Spaces(FLAGS, Discrete(2)))
    for read, kinds in ((codec.read_call, m.Step), (codec.read_reply, m.Frame)):
        with contextlib.suppress(ProtocolError):
            found = read(b"\0" * short + data)
            assert not short or isinstance(found, kinds)


def test_the_short_step_is_as_the_proto_says_and_any_byte_is_a_sound_bool():
    codec, numbers = DirectCodec(Spaces(FLAGS, FLAGS)), b"\0\7" + bytes(7) + b"\2" + bytes(7)
    assert codec.write_call(m.Step(7, 2, np.array([[True, False]]))) == b"\x13\0\0\0" + numbers + b"\1\0"
    assert codec.read_call(numbers + b"\5\0").actions.tobytes() == b"\1\0"


def test_a_message_is_refused_by_its_size_before_it_has_come():
    with pytest.raises(ProtocolError, match="2 MiB, which is over the limit of 1 MiB"):
        take_message(bytearray((2**20 + 1).to_bytes(4, "little")), 2**20)
