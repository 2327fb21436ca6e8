"""From a network's outputs to actions, and from those to what the env takes."""

import math

import numpy as np

from greenroom_core.arrays import Array
from greenroom_core.spaces import Box, Discrete, Space

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
# Envs write "no bound" as the dtype's largest value too, and scaling to that would wreck every action.
_WIDEST_BOUNDS = 1e9


class Categorical:
    def __init__(self, space: Discrete) -> None:
        self._start = space.start

    def sample(self, logits: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Actions [n] and their log-probabilities [n], from logits [n, choices]."""
        actions = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        shifted = logits - logits.max(axis=1, keepdims=True)
        return actions, shifted[np.arange(len(actions)), actions] - np.log(np.exp(shifted).sum(axis=1))

    def likeliest(self, logits: Array) -> Array:
        actions: Array = logits.argmax(axis=1)
        return actions

    def to_env(self, actions: Array) -> Array:
        return actions + self._start


class Gaussian:
    """Independent normals. Where the box is bounded, [-1, 1] is stretched to its bounds."""

    def __init__(self, space: Box, log_std: Array) -> None:
        self._space = space
        self._std = np.exp(log_std)
        self._log_scale = float(log_std.sum()) + space.size * HALF_LOG_2PI
        self._low, self._high = (
            np.broadcast_to(bound, space.shape).ravel().astype(np.float64)
            for bound in (space.low, space.high)
        )
        bounded = self._high / 2 - self._low / 2 < _WIDEST_BOUNDS
        low, high = np.where(bounded, self._low, -1.0), np.where(bounded, self._high, 1.0)
        self._reach = (high - low) / 2
        # A range that is open at one end is centred on its point nearest to zero.
        self._middle = np.clip((high + low) / 2, self._low, self._high)

    def sample(self, means: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Actions [n, size] and their log-probabilities [n], from means [n, size]."""
        noise = rng.standard_normal(means.shape, dtype=np.float32)
        return means + self._std * noise, -0.5 * np.square(noise).sum(axis=1) - self._log_scale

    def likeliest(self, means: Array) -> Array:
        return means

    def to_env(self, actions: Array) -> Array:
        actions = np.where(np.isnan(actions), 0, actions)  # A NaN observation must not spread to the env.
        scaled = np.minimum(np.maximum(self._middle + self._reach * actions, self._low), self._high)
        if self._space.dtype.kind != "f":
            scaled = np.rint(scaled)
        return np.asarray(scaled, self._space.dtype).reshape(len(actions), *self._space.shape)


def distribution(space: Space, log_std: Array | None) -> Categorical | Gaussian:
    if isinstance(space, Discrete):
        return Categorical(space)
    assert log_std is not None
    return Gaussian(space, log_std)
