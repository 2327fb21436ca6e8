"""The JSON lines of the attach protocol."""

import base64
import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenroom_simulator import lines
from greenroom_simulator.fields import BadLine
from greenroom_simulator.hello import read as read_hello

HELLO = {
    "protocol": 1,
    "observation_space": {"type": "box", "shape": [2, 3], "dtype": "uint8"},
    "action_space": {"type": "box", "shape": [2], "low": [-1, None], "high": 1},
}
WORLD = HELLO | {"agents": True}
PIXELS = [[0, 1, 2], [3, 4, 255]]


def state(message, hello=HELLO, known=("", "7")):
    return lines.state(lines.parse(json.dumps(message).encode()), read_hello(hello), set(known))


def test_missing_bounds_are_as_wide_as_the_dtype():
    spaces = read_hello(HELLO).spaces
    assert str(spaces.observation) == "Box(0, 255, (2, 3), uint8)"
    assert str(spaces.action) == "Box([-1, -inf], 1, (2,), float32)"


@pytest.mark.parametrize(
    "obs", [PIXELS, [0, 1, 2.0, 3, 4, 255], {"base64": base64.b64encode(np.uint8(PIXELS).tobytes()).decode()}]
)
def test_arrays_are_nested_flat_or_compact(obs):
    found = state({"obs": obs, "reward": 1, "terminated": 1, "truncated": True, "unknown": []})
    assert (found.observations.tolist(), found.observations.dtype) == ([PIXELS], np.uint8)
    assert (found.rewards, found.terminated, found.truncated, found.over) == ((1,), (True,), (False,), True)


def test_a_new_agent_owes_no_reward_and_its_end_is_not_the_worlds():
    found = state(
        {"agents": {"7": {"obs": PIXELS, "reward": 2, "terminated": True}, "8": {"obs": PIXELS}}}, WORLD
    )
    assert (found.agents, found.rewards, found.terminated, found.over) == (
        ("7", "8"),
        (2, 0),
        (True, False),
        False,
    )


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        ({"observation": PIXELS}, 'obs: it is missing; the keys here are ["observation"]'),
        ({"obs": PIXELS}, "reward: it is missing"),
        ({"obs": PIXELS, "reward": "1"}, 'reward: expected a number, got "1"'),
        ({"obs": PIXELS, "reward": 1, "terminated": "False"}, "terminated: expected true or false"),
        ({"obs": [1, 2]}, "obs: expected the shape [2, 3], nested or flat, got [2]"),
        ({"obs": [[0, 0]] * 3}, "got [3, 2]"),
        ({"obs": [[0], [0, 0]]}, "obs: its rows differ"),
        ({"obs": [0, 0, 0, 0, 0, 256]}, "obs: 256 does not fit uint8"),
        ({"obs": [0, 0, 0, 0, 0, None]}, "obs: expected only numbers"),
        ({"obs": {"base64": "AAAA"}}, "obs: it has 3 bytes"),
    ],
)
def test_a_wrong_field_is_named(message, complaint):
    with pytest.raises(BadLine, match=re.escape(complaint)):
        state(message)
    with pytest.raises(BadLine, match=r"^agents\.7\."):
        state({"agents": {"7": message}}, WORLD)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"protocol": 2}, "protocol: this host speaks 1"),
        ({"action_space": {"type": "text"}}, 'action_space.type: expected "box", "discrete", '),
        (
            {"action_space": {"type": "dict", "spaces": {"a": {"type": "text"}}}},
            "action_space.spaces.a.type: ",
        ),
        ({"action_space": {"type": "discrete", "n": 0}}, "action_space.n: expected a whole number from 1"),
        ({"action_space": {"type": "box", "shape": 2}}, "action_space.shape: expected a list"),
        ({"action_space": {"type": "box", "shape": [10**6, 10**6]}}, "over the limit"),
        (
            {"action_space": {"type": "box", "shape": [2], "low": 1, "high": 0}},
            "action_space.low: it is above high",
        ),
        (
            {"action_space": {"type": "box", "shape": [2], "low": [1, 2, 3]}},
            "action_space.low: expected the shape",
        ),
    ],
)
def test_a_wrong_hello_is_named(change, complaint):
    with pytest.raises(BadLine, match=re.escape(complaint)):
        read_hello(HELLO | change)


def test_what_printf_makes_of_a_nan_is_pointed_at():
    with pytest.raises(BadLine, match=r"column 13, near `.*-nan"):
        lines.parse(b'{"obs": [1, -nan]}\r\n')


KEYS = st.sampled_from(
    ["type", "shape", "dtype", "low", "high", "n", "start", "obs", "reward", "base64", "7"]
)
LEAVES = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["box", "discrete", "int8", "AA=="])
)
JSON = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=6) | st.dictionaries(KEYS, inner), max_leaves=12
)


@given(
    st.dictionaries(KEYS, JSON),
    st.sampled_from(["box", "discrete", "multi_discrete", "multi_binary", "dict", "tuple"]),
    JSON,
)
def test_any_json_gives_a_value_or_an_error_that_names_its_field(table, kind, value):
    space = {"shape": [2], "n": 2, "nvec": value, "spaces": value} | table | {"type": kind}
    try:
        assert read_hello(HELLO | {"action_space": space}).spaces.action.size > 0
    except BadLine as error:
        assert str(error).startswith("action_space")
    for message, hello, fields in (
        ({"obs": value} | table, HELLO, ("obs", "reward")),
        ({"agents": {"7": table}, "info": value}, WORLD, ("agents.7", "info")),
    ):
        try:
            assert state(message, hello).observations.shape == (1, 2, 3)
        except BadLine as error:
            assert str(error).startswith(fields)


@given(
    numbers=st.lists(st.floats() | st.integers(-(2**53), 2**53) | st.booleans(), min_size=6, max_size=6),
    dtype=st.sampled_from(["float32", "float64"]),
)
def test_a_flat_list_of_floats_is_read_as_a_nested_one_is(numbers, dtype):
    hello = HELLO | {"observation_space": {"type": "box", "shape": [2, 3], "dtype": dtype}}
    flat, nested = (
        state({"obs": each, "reward": 0}, hello) for each in (numbers, [numbers[:3], numbers[3:]])
    )
    np.testing.assert_array_equal(flat.observations, nested.observations, strict=True)
