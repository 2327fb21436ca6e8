import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenroom_learner.algorithms.ppo.advantage import gae
from support.makers import seeds


def test_by_hand():
    # gamma 0.5 and lambda 0.5, so each advantage adds a quarter of the next.
    #   row  reward  value  next value       delta  advantage
    #   0    1       2      4                1      1 + -2 / 4 = 0.5
    #   1    2       4      0 (terminated)   -2     -2
    #   2    3       1      6                5      5 + 3 / 4 = 5.75
    #   3    4       6      10 (truncated)   3      3
    #   4    5       2      8 (cut)          7      7
    advantages = gae(
        rewards=np.array([1.0, 2, 3, 4, 5]),
        values=np.array([2.0, 4, 1, 6, 2]),
        terminated=np.array([False, True, False, False, False]),
        final_rows=np.array([3, 4]),
        final_values=np.array([10.0, 8]),
        gamma=0.5,
        gae_lambda=0.5,
    )
    assert advantages.tolist() == [0.5, -2, 5.75, 3, 7]


@given(seeds, st.integers(1, 300), st.floats(0, 1), st.floats(0, 1), st.sampled_from([0, 0.02, 0.5]))
def test_it_equals_the_recurrence(seed, n, gamma, gae_lambda, end_rate):
    rng = np.random.default_rng(seed)
    rewards, values, finals = rng.normal(size=(3, n))
    terminated = rng.random(n) < end_rate
    cut = ((rng.random(n) < end_rate) | (np.arange(n) == n - 1)) & ~terminated
    expected = np.zeros(n)
    for t in reversed(range(n)):
        next_value = 0 if terminated[t] else finals[t] if cut[t] else values[t + 1]
        onward = 0 if terminated[t] or cut[t] else expected[t + 1]
        expected[t] = rewards[t] + gamma * next_value - values[t] + gamma * gae_lambda * onward
    arrays = (rewards, values, terminated, np.flatnonzero(cut), finals[cut])
    assert gae(*arrays, gamma, gae_lambda) == pytest.approx(expected)
