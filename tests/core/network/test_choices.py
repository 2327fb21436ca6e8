"""Drawing from logits, in C and in NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenroom_core.network.sampling import Categorical
from greenroom_core.spaces.kinds import Discrete
from greenroom_core.spaces.masks import BANNED_LOGIT
from support.makers import seeds

pytestmark = pytest.mark.usefixtures("either_way")


class Fixed:
    def __init__(self, uniform):
        self.random = lambda size, dtype: np.full(size, uniform, dtype)


def sample(logits, uniform):
    return Categorical(Discrete(logits.shape[1])).sample(logits.astype("f4"), Fixed(uniform))


@given(st.integers(1, 20), st.integers(1, 300), st.sampled_from([0.01, 1, 30]), seeds)
def test_a_draw_falls_in_its_choices_share_and_has_its_log_probability(rows, choices, spread, seed):
    rng = np.random.default_rng(seed)
    logits, uniform = rng.normal(0, spread, (rows, choices)).astype("f4"), rng.random(rows, "f4")
    actions, log_probs = sample(logits, uniform)
    exact = logits - np.logaddexp.reduce(logits.astype(float), 1, keepdims=True)
    chosen, up_to = (each[np.arange(rows), actions] for each in (exact, np.exp(exact).cumsum(1)))
    np.testing.assert_allclose(log_probs, chosen, atol=1e-5)
    assert (up_to - np.exp(chosen) - 1e-5 <= uniform).all() and (uniform <= up_to + 1e-5).all()


@pytest.mark.parametrize("uniform", [0, 1 - 2**-24])
def test_not_even_the_extreme_draws_take_a_banned_choice(uniform):
    logits = np.random.default_rng(0).normal(size=(500, 5))
    logits[:, [0, 2, 4]] = BANNED_LOGIT
    assert set(sample(logits, uniform)[0]) == {3 if uniform else 1}


def test_a_nan_logit_gives_a_valid_action_and_shows_in_its_own_log_probability():
    actions, log_probs = sample(np.array([[0, np.nan, 1], [0, 0, 0], [0, 1, np.nan]]), 0.5)
    assert actions.tolist() == [0, 1, 0] and np.isnan(log_probs).tolist() == [True, False, True]
