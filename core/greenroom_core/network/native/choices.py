"""Draws from categorical distributions, in C."""

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.network.native import library
from greenroom_core.network.native.buffers import address, checked


def choose(logits: Array, uniform: Array) -> tuple[Array, Array]:
    """Actions [n] and their log-probabilities [n], from logits [choices, n] and draws [n] in [0, 1)."""
    code, logits = library.load(), np.ascontiguousarray(logits)
    assert code is not None
    choices, n = logits.shape
    if not choices:
        raise ValueError("there is nothing to choose from")
    actions, log_probs = np.empty(n, np.int64), np.empty(n, np.float32)
    code.choose(
        checked(logits, choices, n), choices, n, checked(uniform, n), address(actions), address(log_probs)
    )
    return actions, log_probs
