"""One MLP in training: its gradient, found in pieces, then clipped, and Adam's step."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.network.native import mlp as native
from greenroom_learner.networks import adam
from greenroom_learner.networks.on_numpy.mlp import Mlp
from greenroom_learner.networks.parameters import ParameterLayout


class ThreadGradient:
    """Where one thread writes the gradient of its piece of a minibatch."""

    def __init__(self, size: int, spreads: int) -> None:
        self.gradient: Array = np.zeros(size, np.float32)
        self.log_std, self.layers = self.gradient[:spreads] if spreads else None, self.gradient[spreads:]
        self.sums = np.zeros(4)  # For the metrics.


class TrainableMlp:
    """`name` is "policy" or "critic", and `state` the engine's. Call `mlp.refresh` after a change to that."""

    def __init__(self, name: str, layout: ParameterLayout, state: Array, activation: str) -> None:
        named = layout.named(state[0])
        self.layers = layout.layers(named, name)
        self._state = state[:, getattr(layout, name)]
        self._spreads = len(named.get(f"{name}.log_std", ()))  # They come before the layers.
        widths = [self.layers[0][0].shape[1], *(len(bias) for _, bias in self.layers)]
        self.compiled = native.suits(widths)
        # Each kind's `backward` takes what its own `forward` kept.
        self.mlp: Any = (native.NativeMlp if self.compiled else Mlp)(
            widths, activation, self._state[0, self._spreads :]
        )
        self.pieces: list[ThreadGradient] = []
        self.skipped = 0

    def begin(self, pieces: int) -> None:
        self.pieces = [ThreadGradient(self._state.shape[1], self._spreads) for _ in range(pieces)]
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
