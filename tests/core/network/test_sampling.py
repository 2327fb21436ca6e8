import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenroom_core.network.sampling import Categorical, Gaussian
from greenroom_core.spaces.kinds import Discrete
from support.makers import box


def test_choices_come_as_often_as_their_probability():
    logits = np.log(np.tile(np.float32([0.7, 0.2, 0.1]), (20_000, 1))) + 50
    actions, log_probs = Categorical(Discrete(3)).sample(logits, np.random.default_rng(0))
    assert np.bincount(actions) / len(actions) == pytest.approx([0.7, 0.2, 0.1], abs=0.01)
    assert np.exp(log_probs) == pytest.approx(np.array([0.7, 0.2, 0.1])[actions], rel=1e-4)


def test_actions_are_scaled_only_where_bounded():
    largest = np.finfo(np.float32).max
    space = box(4, low=[10, -np.inf, 5, -largest], high=[100, np.inf, np.inf, largest])
    to_env = Gaussian(space, np.zeros(4)).to_env
    assert to_env(np.float32([[0, 0, 0, 0], [-3, -3, -3, -3], [1, 1, 1, 1]])).tolist() == [
        [55, 0, 5, 0],
        [10, -3, 5, -3],
        [100, 1, 6, 1],
    ]
    assert to_env(np.full((1, 4), np.nan)).tolist() == [[55, 0, 5, 0]]


@given(st.floats(width=32), st.sampled_from([np.float16, np.float32, np.float64, np.int8, np.uint8]))
def test_the_env_gets_only_members_of_its_space(sample, dtype):
    space = box(1, low=1.1, high=99.9, dtype=dtype)
    action = Gaussian(space, np.zeros(1)).to_env(np.float32([[sample]]))
    assert action.dtype == dtype
    assert space.low <= action <= space.high
