"""One MLP in training: its gradient, found in pieces, then clipped, and Adam's step."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.network.description import Mlp
from greenroom_core.network.native import mlp as native
from greenroom_learner.networks import adam
from greenroom_learner.networks.on_numpy.mlp import NumpyMlp


class ThreadGradient:
    """Where one thread writes the gradient of its piece of a minibatch."""

    def __init__(self, size: int, log_stds: int) -> None:
        self.gradient: Array = np.zeros(size, np.float32)
        self.log_std, self.layers = self.gradient[:log_stds] if log_stds else None, self.gradient[log_stds:]
        self.sums = np.zeros(4)  # For the metrics.
        self.sums_wanted = True  # Otherwise they will not be read.


class TrainableMlp:
    """`state` is its parameters and Adam's two moments, as [3, n]. Call `mlp.refresh` after a change to that.

    In a policy's, `log_stds` more parameters come before the layers.
    """

    def __init__(self, description: Mlp, state: Array, log_stds: int = 0) -> None:
        self._state, self._log_stds, flat = state, log_stds, state[0, log_stds:]
        self.layers, self.compiled = description.views(flat), native.suits(description)
        # Only the compiled kind takes a loss in C.
        self.mlp: Any = (native.NativeMlp if self.compiled else NumpyMlp)(description, flat)
        self.pieces: list[ThreadGradient] = []
        self.skipped = 0

    def begin(self, pieces: int) -> None:
        self.pieces = [ThreadGradient(self._state.shape[1], self._log_stds) for _ in range(pieces)]
        self.skipped = 0

    def gradient(
        self, rows: Array, write: Callable[[Array, ThreadGradient], None], threads: Executor
    ) -> Array:
        """The sum of what `write` gives for each thread's piece of the rows."""
        first, *others = self.pieces
        if not others:
            write(rows, first)
            return first.gradient
        ours, *theirs = np.array_split(rows, len(self.pieces))
        pending = threads.map(write, theirs, others)
        write(ours, first)
        for _, piece in zip(pending, others, strict=True):
            first.gradient += piece.gradient
        return first.gradient

    def step(self, gradient: Array, max_norm: float, size: float, epsilon: float) -> None:
        self.skipped += not adam.step(gradient, self._state, max_norm, size, epsilon)
        self.mlp.refresh()
