"""The gradient of PPO's loss at the policy's outputs, derived by hand. A property test holds it to autograd.

`on_torch/loss.py` states the loss itself. Where the C code is built, its ppo_losses.c does the same faster.
"""

from typing import NamedTuple

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.network.sampling import HALF_LOG_2PI, ActionLayout
from greenroom_core.settings.ppo import PpoSettings
from greenroom_core.spaces.masks import BANNED_LOGIT
from greenroom_learner.algorithms.ppo.engine import LARGEST_LOG_RATIO


class Samples(NamedTuple):
    """The actions of some rows, and what came of them."""

    actions: Array  # [n, whole numbers and then values drawn]
    log_probs: Array  # [n], under the weights that acted
    advantages: Array  # [n]
    banned: Array | None  # bool [n, choices]


class _Choices:
    """The whole numbers of an action. Its arrays are [whole numbers, the most choices, n]."""

    def __init__(self, logits: Array, samples: Samples, layout: ActionLayout) -> None:
        self._layout, (wholes, most), rows = layout, layout.places.shape, logits.shape[1]
        if samples.banned is not None:
            logits[samples.banned.T] = BANNED_LOGIT
        if layout.ragged:
            logits = logits[layout.places]
            logits[layout.padding] = 2 * BANNED_LOGIT
        self._log_p = log_p = logits.reshape(wholes, most, rows)
        log_p -= log_p.max(1, keepdims=True)
        self._p = np.exp(log_p)
        total = self._p.sum(1, keepdims=True)
        self._p /= total
        log_p -= np.log(total)
        chosen = samples.actions.T[:wholes].astype(np.int64, copy=False)
        self._chosen = (chosen + np.arange(0, wholes * most, most)[:, None]) * rows + np.arange(rows)
        self.log_probs: Array = log_p.take(self._chosen).sum(0)

    def entropy(self) -> float:
        return -float(np.vdot(self._p, self._log_p))

    def gradient(self, slope: Array, bonus: float) -> Array:
        """d log p(a) / d logits = onehot(a) - p, and d entropy / d logits = -p * (log p + entropy)."""
        p, log_p = self._p, self._log_p
        gradient: Array = np.empty(p.shape, np.float32)
        np.multiply(
            p, bonus * (log_p - (p * log_p).sum(1, keepdims=True)) - slope if bonus else -slope, gradient
        )
        gradient.reshape(-1)[self._chosen] += slope
        return gradient[~self._layout.padding] if self._layout.ragged else gradient.reshape(-1, len(slope))


class _Normals:
    """The Boxes of an action. With z = (a - mean) / std: d log p / d mean = z / std."""

    def __init__(self, means: Array, samples: Samples, log_std: Array) -> None:
        self._precision = np.exp(-log_std)[:, None]
        self._z = np.subtract(samples.actions.T[-len(means) :], means, out=means)
        self._z *= self._precision
        self._squares = self._z * self._z
        self._log_scale = float(log_std.sum()) + len(means) * HALF_LOG_2PI
        self.log_probs: Array = -0.5 * self._squares.sum(0) - self._log_scale

    def entropy(self) -> float:
        return (self._log_scale + 0.5 * len(self._z)) * len(self.log_probs)

    def gradient(self, slope: Array, bonus: float) -> Array:
        gradient: Array = self._z * self._precision * slope
        return gradient

    def log_std_gradient(self, slope: Array, bonus: float) -> Array:
        """d log p / d log_std = z^2 - 1, and d entropy / d log_std = 1."""
        gradient: Array = (self._squares - 1) @ slope - bonus * len(slope)
        return gradient


class PolicyGradient:
    def __init__(self, layout: ActionLayout, log_std: Array | None) -> None:
        self._layout, self._log_std = layout, log_std

    def __call__(
        self,
        outputs: Array,
        samples: Samples,
        settings: PpoSettings,
        weight: float,
        log_std_gradient: Array | None,
        sums: Array | None,
    ) -> Array:
        """d loss / d outputs, where each row has `weight` in the loss. It uses `outputs` up.

        Writes `log_std_gradient`, and adds to `sums` the weighted loss, entropy, KL and share clipped.
        """
        parts, bonus = self._parts(outputs, samples), settings.entropy * weight
        log_ratio = sum((part.log_probs for part in parts), -samples.log_probs)
        sane = log_ratio <= LARGEST_LOG_RATIO
        ratio = np.exp(np.minimum(log_ratio, LARGEST_LOG_RATIO, out=log_ratio))
        change, gain = ratio - 1, ratio * samples.advantages
        if sums is not None:
            clipped = np.clip(ratio, 1 - settings.clip, 1 + settings.clip)
            loss = -np.minimum(gain, clipped * samples.advantages).sum()
            entropy, kl = sum(part.entropy() for part in parts), (np.expm1(log_ratio) - log_ratio).sum()
            sums += weight * np.array([loss, entropy, kl, (clipped != ratio).sum()])

        # d loss / d log p = -r * A, or 0 where r has already moved `clip` in the direction of A.
        slope = gain * (sane & (change * np.sign(samples.advantages) <= settings.clip))
        slope *= -weight
        if log_std_gradient is not None and isinstance(normals := parts[-1], _Normals):
            log_std_gradient[:] = normals.log_std_gradient(slope, bonus)
        blocks = [part.gradient(slope, bonus) for part in parts]
        return np.concatenate(blocks) if len(blocks) > 1 else blocks[0]

    def of_cloning(
        self,
        outputs: Array,
        samples: Samples,
        weight: float,
        log_std_gradient: Array | None,
        sums: Array,
    ) -> Array:
        """The same for the loss -log p(action), with the deviations held."""
        parts = self._parts(outputs, samples)
        sums[:2] += weight * sum(np.array([-part.log_probs.sum(), part.entropy()]) for part in parts)
        if log_std_gradient is not None:
            log_std_gradient[:] = 0
        slope = np.full(len(samples.actions), -weight, np.float32)
        return np.concatenate([part.gradient(slope, 0) for part in parts])

    def _parts(self, outputs: Array, samples: Samples) -> list[_Choices | _Normals]:
        logits, parts = self._layout.logits, list[_Choices | _Normals]()
        if logits:
            parts.append(_Choices(outputs[:logits], samples, self._layout))
        if self._log_std is not None:
            parts.append(_Normals(outputs[logits:], samples, self._log_std))
        return parts
