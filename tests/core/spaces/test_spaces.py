import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector.utils import batch_space
from hypothesis import given
from hypothesis import strategies as st

from greenroom_core.base.errors import BrokenContract
from greenroom_core.envs import contract
from greenroom_core.network.inputs import Image, Inputs, image_paths
from greenroom_core.network.sampling import at_random
from greenroom_core.spaces import packing, space_json
from greenroom_core.spaces.gym_spaces import from_gym, to_gym
from greenroom_core.spaces.kinds import Discrete, Spaces, counts
from greenroom_core.spaces.masks import Masks
from greenroom_simulator import bridge, hello, lines
from support.makers import GRID, MIXED, bans, box, image, seeds

S = gym.spaces
gym_spaces = st.recursive(
    st.sampled_from(
        [
            *(
                S.Box(-1, 2, (2, 3)),
                S.Box(0, 9, (), np.float64),
                S.Box(0, 255, (3,), np.uint8),
                S.Box(-3, 3, (1,), np.float16),
            ),
            *(S.Box(0, 1, (2,), bool), S.Discrete(3, start=-1), S.MultiBinary(3), S.MultiBinary([2, 2])),
            *(
                S.MultiDiscrete([[2, 3], [4, 1]], start=[[0, -1], [5, 0]]),
                S.MultiDiscrete([200, 3], np.uint8),
            ),
        ]
    ),
    lambda parts: (
        st.lists(parts, min_size=1, max_size=3).map(S.Tuple)
        | st.dictionaries(st.text(max_size=2), parts, min_size=1, max_size=3).map(
            lambda d: S.Dict(list(d.items()))
        )
    ),
    max_leaves=5,
)


@given(gym_spaces, seeds)
def test_a_member_survives_packing_alone_in_a_batch_and_as_a_line(theirs, seed):
    space = from_gym(theirs, "space")
    assert to_gym(space) == theirs
    assert (
        space_json.from_json(space_json.to_json(Spaces(space, space))).difference(Spaces(space, space))
        is None
    )
    for each, rows in ((theirs, ()), (batch_space(theirs, 3), (3,))):
        each.seed(seed)
        member = each.sample()
        packed = contract.observation(member, space, rows)
        assert (packed.shape, packed.dtype) == ((*rows, *space.shape), space.dtype)
        assert data_equivalence(packing.unpack(space, packed), member, exact=True)

    def line(message):
        return lines.parse(json.dumps(message, default=bridge._jsonable).encode())

    form, member = bridge._space(theirs), theirs.sample()
    described = hello.read(line({"protocol": 1, "observation_space": form, "action_space": form}))
    assert described.spaces.difference(Spaces(space, space)) is None
    (packed,) = lines.state(line({"obs": member}), described, set()).observations
    action = bridge._action(line({"action": lines.action(space, np.asarray(packed))})["action"], theirs)
    assert data_equivalence(action, member, exact=True)


@given(gym_spaces, seeds)
def test_the_env_gets_only_members_that_its_mask_allows(theirs, seed):
    space, rng = from_gym(theirs, "space"), np.random.default_rng(seed)
    banned = bans(space, 20, rng)
    actions = at_random(space, 20, banned, rng)
    assert all(theirs.contains(packing.unpack(space, actions[row, ...])) for row in range(20))
    if banned is not None:
        inputs = Inputs(space, ())
        assert not np.take_along_axis(banned, inputs.split(actions).ones - inputs.numbers, 1).any()


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        (([0, 0], 0, {"a": 0}), r"observation\[2\] lacks the key 'b'"),
        (([0, 0], 0), "must be a tuple of 3, not a tuple of 2"),
        (([0], 0, {"a": 0, "b": [0, 1]}), r"observation\[0\] has shape \(1,\), but should have \(2,\)"),
        (([0, 0], 2, {"a": 0, "b": [0, 1]}), r"observation\[1\] 2, which is not in its space"),
        (([0, 0], 0, {"a": 0, "b": [0, 256]}), r"observation\[2\]\['b'\] .*not in its space"),
        (([0, 0], 0, {"a": "x", "b": [0, 1]}), r"observation\[2\]\['a'\] must be numeric"),
    ],
)
def test_a_wrong_observation_is_named_by_its_key(value, complaint):
    with pytest.raises(BrokenContract, match=complaint):
        contract.observation(value, MIXED)


def test_a_mask_is_flat_or_in_parts_and_a_bad_one_is_named():
    masks = Masks(Spaces(box(1), GRID))
    parts = ((np.int8([1, 0]), [0, 1, 1]), ([True] * 4, [1]))
    assert counts(GRID).tolist() == [2, 3, 4, 1]
    assert masks.read(parts).tolist() == masks.read([1, 0, 0, *[1] * 7]).tolist() == [0, 1, 1, *[0] * 7]
    for mask, complaint in (([1, 1], "has 2 entries"), ([0, 3] * 5, "only 1"), (["a"] * 10, "booleans")):
        with pytest.raises(BrokenContract, match=complaint):
            masks.read(mask)
    with pytest.raises(BrokenContract, match="allows no choice for whole number 1"):
        masks.check(masks.read([1, 0, 0, 0, 0, *[1] * 5])[None])


@pytest.mark.parametrize(
    ("shape", "found"),
    [
        ((84, 84, 3), (84, 84, 3)),
        ((4, 84, 60), (84, 60, 4)),
        ((9, 8), (9, 8, 1)),
        ((4, 96, 96, 3), (96, 96, 12)),
    ],
)
def test_either_channel_order_is_an_image(shape, found):
    layout = Image.of(image(*shape))
    assert (layout.height, layout.width, layout.channels) == found
    assert image_paths(image(*shape), "auto") == image_paths(box(*shape), "cnn") == ("",)
    assert image_paths(box(*shape), "auto") == image_paths(image(*shape), "flat") == ()


def test_what_is_no_image():
    assert not any(
        image_paths(space, "cnn") for space in (image(128), image(4, 128), image(3, 3, 2), Discrete(9))
    )


def test_pixels_that_a_cast_would_blacken_are_warned_of_once(caplog):
    for value in (200.0, 0.5, 0.25):
        contract.observation(np.full((2, 2), value), image(2, 2), what="picture")
    assert [record.getMessage()[:28] for record in caplog.records] == ["The env's picture holds 0.5,"]
