"""Generalised advantage estimation."""

from torch import Tensor


def gae(
    rewards: Tensor,
    values: Tensor,
    terminated: Tensor,
    final_rows: Tensor,
    final_values: Tensor,
    gamma: float,
    gae_lambda: float,
) -> Tensor:
    """Advantages [n] for a flat batch.

        delta[t] = rewards[t] + gamma * next_value[t] - values[t]
        A[t] = delta[t] + gamma * lambda * A[t + 1]

    `rewards`, `values` and `terminated` are [n]. Row t + 1 follows row t, except at two kinds of end, where
    the sum stops. After a terminated row the next value is 0. After each of `final_rows` [k], a truncation
    or a cut, it is `final_values` [k], the value of the true next observation.
    """
    next_values = values.roll(-1).masked_fill(terminated, 0).index_copy(0, final_rows, final_values)
    advantages = rewards + gamma * next_values - values
    decay = (gamma * gae_lambda * (~terminated).to(values.dtype)).index_fill(0, final_rows, 0)
    # Each pass doubles how far ahead the sums reach, so the recurrence takes log2(n) passes and not n.
    reach = 1
    while reach < len(rewards):
        advantages[:-reach] += decay[:-reach] * advantages[reach:]
        decay[:-reach] = decay[:-reach] * decay[reach:]
        reach *= 2
    return advantages
