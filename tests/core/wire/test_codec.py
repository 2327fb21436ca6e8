import dataclasses
import typing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from greenroom_core.base.arrays import DTYPES, Array
from greenroom_core.base.errors import ProtocolError
from greenroom_core.protocol import messages as m
from greenroom_core.protocol import sim_messages
from greenroom_core.spaces import space_json
from greenroom_core.spaces.kinds import Box, DictSpace, Discrete, MultiBinary, Space, Spaces, TupleSpace
from greenroom_core.wire import learner_pb2, simulator_pb2
from greenroom_core.wire.services import LEARNER, SIMULATOR
from support.makers import GRID, SPACES, fragment

dtypes = st.sampled_from(sorted(DTYPES))
shapes = hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4)
arrays = hnp.arrays(dtypes, shapes) | hnp.arrays(dtypes, shapes).map(lambda array: array.T)


@st.composite
def boxes(draw):
    shape, dtype = draw(hnp.array_shapes(min_dims=0, max_dims=2, max_side=3)), draw(dtypes)
    finite = {"allow_nan": False, "allow_infinity": False} if dtype.startswith("float") else None
    bounds = hnp.arrays(dtype, st.sampled_from([(), shape]), elements=finite)
    one, other = draw(bounds), draw(bounds)
    low = np.array(-np.inf, dtype) if finite and draw(st.booleans()) else np.minimum(one, other)
    return Box(shape, np.asarray(low), np.asarray(np.maximum(one, other)))


spaces = st.recursive(
    boxes()
    | st.builds(Discrete, st.integers(1, 2**16), st.integers(-(2**40), 2**40))
    | st.sampled_from([GRID, MultiBinary((2, 3))]),
    lambda parts: (
        st.lists(parts, min_size=1, max_size=3).map(lambda each: TupleSpace(tuple(each)))
        | st.dictionaries(st.text(max_size=3), parts, min_size=1, max_size=3).map(DictSpace.of)
    ),
    max_leaves=4,
)
PLAIN = {
    Array: arrays,
    int: st.integers(0, 2**32 - 1),
    float: st.floats(allow_nan=False),
    Space: spaces,
}


def values(hint):
    if hint in PLAIN:
        return PLAIN[hint]
    if dataclasses.is_dataclass(hint):
        return st.builds(hint, **{name: values(part) for name, part in typing.get_type_hints(hint).items()})
    if typing.get_origin(hint) is tuple:
        return st.lists(values(typing.get_args(hint)[0]), max_size=3).map(tuple)
    return st.one_of(*map(values, typing.get_args(hint))) if typing.get_args(hint) else st.from_type(hint)


def plain(value):
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.shape, value.tobytes()
    if dataclasses.is_dataclass(value):
        return type(value), [plain(getattr(value, field.name)) for field in dataclasses.fields(value)]
    return tuple(map(plain, value)) if isinstance(value, tuple) else value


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
