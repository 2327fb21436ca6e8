"""From a network's outputs to actions, and from those to what the env takes."""

import math

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.network.description import HIGHEST_LOG_STD, LOWEST_LOG_STD
from greenroom_core.network.native import choices as native
from greenroom_core.network.native import library
from greenroom_core.spaces import packing
from greenroom_core.spaces.action_range import UNBOUNDED
from greenroom_core.spaces.kinds import Box, Discrete, Space, counts, leaves
from greenroom_core.spaces.masks import BANNED_LOGIT

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


class ActionLayout:
    """A policy's outputs are the logits of each whole number in an action, and then the Boxes' means."""

    def __init__(self, space: Space) -> None:
        self.counts = counts(space)
        self.logits = int(self.counts.sum())
        self.means = sum(leaf.size for _, leaf in leaves(space) if isinstance(leaf, Box))
        choices = np.arange(self.counts.max(initial=1))
        # [whole numbers, the most choices]: which output each choice is, and where a row is too short.
        self.padding = choices >= self.counts[:, None]
        self.ragged = bool(self.padding.any())
        self.places = np.where(self.padding, 0, (np.cumsum(self.counts) - self.counts)[:, None] + choices)


def _choose(logits: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Inverts the cumulative distribution. A banned choice has no width in it, and so cannot be drawn."""
    if logits.dtype == np.float32 and library.load() is not None:
        return native.choose(logits.T, rng.random(len(logits), np.float32))
    shifted = logits.T - np.maximum.reduce(logits.T)
    below = np.add.accumulate(np.exp(shifted))
    total = below[-1]
    actions = (below > rng.random(len(total), total.dtype) * total).argmax(0)
    return actions, shifted[actions, np.arange(len(total))] - np.log(total)


class Categorical:
    def __init__(self, space: Discrete) -> None:
        self._start = space.start

    def sample(self, logits: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Actions [n] and their log-probabilities [n], from logits [n, choices]."""
        return _choose(logits, rng)

    def likeliest(self, logits: Array) -> Array:
        actions: Array = logits.argmax(axis=1)
        return actions

    def to_env(self, actions: Array) -> Array:
        return actions + self._start if self._start else actions


class Gaussian:
    """Independent normals. Where the box is bounded, [-1, 1] is stretched to its bounds."""

    def __init__(self, space: Box, log_std: Array) -> None:
        self._space = space
        self._std = np.exp(log_std)
        self._log_scale = float(log_std.sum()) + space.size * HALF_LOG_2PI
        self.low, self.high = (
            np.broadcast_to(bound, space.shape).ravel().astype(np.float64)
            for bound in (space.low, space.high)
        )
        bounded = self.high / 2 - self.low / 2 < UNBOUNDED
        low, high = np.where(bounded, self.low, -1.0), np.where(bounded, self.high, 1.0)
        self.reach = (high - low) / 2
        # A range that is open at one end is centred on its point nearest to zero.
        self.middle = np.clip((high + low) / 2, self.low, self.high)

    def sample(self, means: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Actions [n, size] and their log-probabilities [n], from means [n, size]."""
        noise = rng.standard_normal(means.shape, dtype=np.float32)
        return means + self._std * noise, -0.5 * np.square(noise).sum(axis=1) - self._log_scale

    def likeliest(self, means: Array) -> Array:
        return means

    def to_env(self, actions: Array) -> Array:
        actions = np.where(np.isnan(actions), 0, actions)  # A NaN observation must not spread to the env.
        scaled = np.minimum(np.maximum(self.middle + self.reach * actions, self.low), self.high)
        if self._space.dtype.kind != "f":
            scaled = np.rint(scaled)
        return np.asarray(scaled, self._space.dtype).reshape(len(actions), *self._space.shape)


class SquashedGaussian:
    """tanh of independent normals, from outputs [n, 2 * size]: the means, and then the raw deviations."""

    def __init__(self, space: Box) -> None:
        self._size, self.to_env = space.size, Gaussian(space, np.zeros(space.size)).to_env

    def sample(self, outputs: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Actions [n, size] in [-1, 1], and their log-probabilities [n]."""
        means, log_std = outputs[:, : self._size], bounded_log_std(outputs[:, self._size :])
        noise = rng.standard_normal(means.shape, dtype=np.float32)
        drawn = means + np.exp(log_std) * noise
        # log(1 - tanh(x)^2), in a form that stays finite where tanh rounds to 1.
        far = np.abs(drawn)
        log_slope = 2 * (math.log(2) - far - np.log1p(np.exp(-2 * far)))
        return np.tanh(drawn), (-0.5 * np.square(noise) - log_std - HALF_LOG_2PI - log_slope).sum(axis=1)

    def likeliest(self, outputs: Array) -> Array:
        actions: Array = np.tanh(outputs[:, : self._size])
        return actions


def bounded_log_std(raw: Array) -> Array:
    log_std: Array = LOWEST_LOG_STD + (HIGHEST_LOG_STD - LOWEST_LOG_STD) * (np.tanh(raw) + 1) / 2
    return log_std


class Composite:
    """Any other space. Outputs and actions have its whole numbers first, and then its Boxes' values."""

    def __init__(self, space: Space, log_std: Array | None, *, squashed: bool = False) -> None:
        self._space, self._layout = space, ActionLayout(space)
        # For each Box: its columns among the Boxes' values, and among the policy's outputs.
        self._boxes: list[tuple[slice, Array, Gaussian | SquashedGaussian]] = []
        start = 0
        for _, leaf in leaves(space):
            if isinstance(leaf, Box):
                columns = slice(start, start := start + leaf.size)
                means = self._layout.logits + np.arange(columns.start, columns.stop)
                if squashed:
                    both = np.append(means, means + self._layout.means)
                    self._boxes.append((columns, both, SquashedGaussian(leaf)))
                elif log_std is not None:
                    self._boxes.append((columns, means, Gaussian(leaf, log_std[columns])))

    def _logits(self, outputs: Array) -> Array:
        """[n, whole numbers, the most choices]"""
        return np.where(self._layout.padding, 2 * BANNED_LOGIT, outputs[:, self._layout.places])

    def sample(self, outputs: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        logits = self._logits(outputs)
        flat = _choose(logits.reshape(-1, logits.shape[2]), rng)
        chosen, log_probs = (each.reshape(logits.shape[:2]) for each in flat)
        drawn = [box.sample(outputs[:, own], rng) for _, own, box in self._boxes]
        actions = np.hstack([chosen.astype(np.float32), *(values for values, _ in drawn)])
        return actions, log_probs.sum(axis=1) + sum(each for _, each in drawn)

    def likeliest(self, outputs: Array) -> Array:
        values = [box.likeliest(outputs[:, own]) for _, own, box in self._boxes]
        return np.hstack([self._logits(outputs).argmax(axis=2).astype(np.float64), *values])

    def to_env(self, actions: Array) -> Array:
        values, boxes, start = [], iter(self._boxes), 0
        for _, leaf in leaves(self._space):
            if isinstance(leaf, Box):
                columns, _, box = next(boxes)
                values.append(box.to_env(actions[:, len(self._layout.counts) :][:, columns]))
            else:
                chosen = actions[:, start : (start := start + math.prod(leaf.shape))].astype(leaf.dtype)
                values.append((chosen.reshape(len(actions), *leaf.shape) + leaf.start).astype(leaf.dtype))
        return packing.pack(self._space, values)


class Uniform:
    """Every allowed choice alike, and Box values anywhere in [-1, 1]."""

    def __init__(self, space: Space) -> None:
        self._layout, self._single = ActionLayout(space), isinstance(space, Discrete)

    def sample(self, rows: int, banned: Array | None, rng: np.random.Generator) -> tuple[Array, Array]:
        """Actions in the form of a policy's, and their log-probabilities."""
        layout = self._layout
        ruled_out = layout.padding if banned is None else layout.padding | banned[:, layout.places]
        logits = np.broadcast_to(ruled_out * np.float32(BANNED_LOGIT), (rows, *layout.padding.shape))
        flat = _choose(logits.reshape(-1, logits.shape[2]), rng)
        chosen, log_probs = (each.reshape(logits.shape[:2]) for each in flat)
        values = rng.uniform(-1, 1, (rows, layout.means))
        actions = chosen[:, 0] if self._single else np.hstack([chosen, values]).astype(np.float32)
        return actions, log_probs.sum(axis=1) - layout.means * math.log(2)


def at_random(space: Space, rows: int, banned: Array | None, rng: np.random.Generator) -> Array:
    """Actions for the env, that need no policy."""
    layout = ActionLayout(space)
    outputs = np.zeros((rows, layout.logits + layout.means), np.float32)
    if banned is not None:
        outputs[:, : layout.logits][banned] = BANNED_LOGIT
    anything = distribution(space, np.zeros(layout.means, np.float32))
    return anything.to_env(anything.sample(outputs, rng)[0])


def distribution(
    space: Space, log_std: Array | None, *, squashed: bool = False
) -> Categorical | Gaussian | SquashedGaussian | Composite:
    if isinstance(space, Discrete):
        return Categorical(space)
    if isinstance(space, Box) and squashed:
        return SquashedGaussian(space)
    if isinstance(space, Box) and log_std is not None:
        return Gaussian(space, log_std)
    return Composite(space, log_std, squashed=squashed)
