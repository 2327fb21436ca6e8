"""Values for unit tests."""

import numpy as np
from hypothesis import strategies as st

from greenroom_core.messages import Fragment
from greenroom_core.policy import Architecture
from greenroom_core.spaces import Box, Discrete, Spaces


def box(*shape, low=-1.0, high=1.0, dtype=np.float32):
    return Box(shape, np.array(low, dtype), np.array(high, dtype))


SPACES = Spaces(box(1), Discrete(2))
seeds = st.integers(0, 2**32 - 1)
architectures = st.builds(
    Architecture,
    st.builds(
        Spaces,
        st.sampled_from(
            [
                box(3),
                box(),
                box(20),
                box(2, 3, dtype=np.float64),
                box(4, low=0, high=255, dtype=np.uint8),
                Discrete(5, -2),
            ]
        ),
        st.sampled_from([Discrete(1), Discrete(4, 7), box(1), box(2, 2, low=0, high=10)]),
    ),
    st.lists(st.integers(1, 24), max_size=3).map(tuple),
    st.sampled_from(["tanh", "relu"]),
)


def observations(space, rows, rng):
    if isinstance(space, Discrete):
        return rng.integers(space.start, space.start + space.n, rows)
    return np.abs(rng.normal(40, 30, (rows, *space.shape))).astype(space.dtype)


def fragment(steps, start=0, **columns):
    """One run of env 0, in which the observation counts the steps."""
    counted = np.arange(start, start + steps + 1, dtype=np.float32)[:, None]
    defaults = {
        "run_env": np.array([0]),
        "run_start": np.array([start]),
        "run_length": np.array([steps]),
        "observations": counted[:-1],
        "actions": np.zeros(steps, np.int64),
        "log_probs": np.zeros(steps, np.float32),
        "versions": np.zeros(steps, np.int64),
        "rewards": np.ones(steps, np.float32),
        "terminated": np.zeros(steps, bool),
        "truncated": np.zeros(steps, bool),
        "final_observations": counted[-1:],
        "episode_returns": np.zeros(0),
        "episode_lengths": np.zeros(0, np.int64),
        "seconds": 0.01,
    }
    return Fragment(**defaults | columns)


def random_batch(spaces, rows, rng):
    from greenroom_learner.batch import Batch

    action = spaces.action
    discrete = isinstance(action, Discrete)
    terminated = np.append(rng.random(rows - 1) < 0.1, False)
    return Batch(
        observations=observations(spaces.observation, rows, rng),
        actions=rng.integers(action.n, size=rows)
        if discrete
        else rng.normal(size=(rows, action.size)).astype("f4"),
        log_probs=rng.normal(-1, 0.2, rows).astype("f4"),
        versions=np.zeros(rows, np.int64),
        rewards=rng.normal(size=rows).astype("f4"),
        terminated=terminated,
        truncated=np.zeros(rows, bool),
        final_rows=np.array([rows - 1]),
        final_observations=observations(spaces.observation, 1, rng),
        episode_returns=np.zeros(0),
    )
