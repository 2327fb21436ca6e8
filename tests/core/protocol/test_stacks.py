"""Stacked frames are sent once each, and come back exactly."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenroom_core.base.errors import ProtocolError
from greenroom_core.protocol import stacks
from greenroom_core.spaces.kinds import Discrete
from greenroom_core.wire.services import LEARNER
from support.makers import box, fragment, image, seeds


def stacked(rows, depth, rng, dtype=np.uint8, restarts=()):
    seen = rng.integers(0, 256, (rows, depth, 16, 16)).astype(dtype)
    for row in set(range(1, rows)) - set(restarts):
        seen[row, :-1] = seen[row - 1, 1:]
    return fragment(rows, observations=seen)


@given(st.integers(1, 40), st.integers(1, 5), st.sampled_from("Bfd"), st.sets(st.integers(0, 40)), seeds)
def test_any_observations_come_back_byte_for_byte(rows, depth, dtype, restarts, seed):
    sent = stacked(rows, depth, np.random.default_rng(seed), dtype, restarts)
    if dtype != "B":
        sent.observations[:, :, 0, 0] = np.where(np.arange(rows) % 7, 0.0, -0.0)[:, None]
        sent.observations[:, :, 0, 1] = np.nan
    received = LEARNER.to_server.decode(LEARNER.to_server.encode(stacks.shrink(sent)))
    whole = stacks.restore(received, box(depth, 16, 16, low=0, dtype=dtype)).observations
    assert (whole.shape, whole.tobytes()) == (sent.observations.shape, sent.observations.tobytes())


def test_each_frame_is_sent_once():
    assert (
        len(stacks.shrink(stacked(50, 4, np.random.default_rng(0), restarts=[20])).observations) == 50 + 2 * 3
    )


@pytest.mark.parametrize(
    ("shifted", "space"),
    [
        (np.array([True] * 5), image(4, 16, 16)),
        (np.array([False, False, True, True, True]), image(4, 16, 16)),
        (np.array([0, 1, 1, 1, 1]), image(4, 16, 16)),
        (np.zeros(0, bool), image(4, 16, 16)),
        (np.arange(5) > 0, image(4, 16, 8)),
        (np.arange(5) > 0, Discrete(3)),
    ],
)
def test_frames_that_do_not_add_up_are_refused(shifted, space):
    sent = stacks.shrink(stacked(5, 4, np.random.default_rng(0)))
    with pytest.raises(ProtocolError, match="Fragment"):
        stacks.restore(dataclasses.replace(sent, shifted=shifted), space)
