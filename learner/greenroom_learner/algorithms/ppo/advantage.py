"""Generalised advantage estimation."""

import numpy as np

from greenroom_core.base.arrays import Array

_NEGLIGIBLE = 1e-12


def gae(
    rewards: Array,
    values: Array,
    terminated: Array,
    final_rows: Array,
    final_values: Array,
    gamma: float,
    gae_lambda: float,
) -> Array:
    """Advantages [n] for a flat batch.

        delta[t] = rewards[t] + gamma * next_value[t] - values[t]
        A[t] = delta[t] + gamma * lambda * A[t + 1]

    `rewards`, `values` and `terminated` are [n]. Row t + 1 follows row t, except at two kinds of end, where
    the sum stops. After a terminated row the next value is 0. After each of `final_rows` [k], a truncation
    or a cut, it is `final_values` [k], the value of the true next observation.
    """
    next_values = np.where(terminated, 0, np.roll(values, -1))
    next_values[final_rows] = final_values
    advantages: Array = rewards + gamma * next_values - values
    decay = gamma * gae_lambda * (~terminated).astype(values.dtype)
    decay[final_rows] = 0
    # Each pass doubles how far ahead the sums reach, so the recurrence takes log2(n) passes and not n.
    reach = 1
    while reach < len(rewards) and decay.max() > _NEGLIGIBLE:
        advantages[:-reach] += decay[:-reach] * advantages[reach:]
        decay[:-reach] = decay[:-reach] * decay[reach:]
        reach *= 2
    return advantages
