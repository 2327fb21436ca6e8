"""PPO's losses in C, for `NativeMlp.gradient`. Every size is checked here, since nothing does there."""

import ctypes

import numpy as np

from greenroom_core.base.arrays import Array
from greenroom_core.network.native.buffers import address, checked
from greenroom_core.network.native.mlp import Loss
from greenroom_core.spaces.masks import BANNED_LOGIT

_AT, _COUNT, _FLOAT = ctypes.c_void_p, ctypes.c_int64, ctypes.c_float


class _CriticLoss(ctypes.Structure):
    _fields_ = (("targets", _AT), ("sums", _AT), ("weight", _FLOAT))


class _PolicyLoss(ctypes.Structure):
    _fields_ = (
        *((name, _COUNT) for name in ("wholes", "logits", "means")),
        *((name, _AT) for name in ("choices", "samples", "banned", "log_std", "at_log_std", "sums")),
        *((name, _FLOAT) for name in ("weight", "clip", "entropy", "largest_log_ratio", "banned_logit")),
    )


def of_critic(targets: Array, weight: float, sums: Array) -> Loss:
    """Half the squared error, in which each row has `weight`. It adds the loss to `sums[0]`."""
    given = _CriticLoss(checked(targets, len(targets)), checked(sums, 4, dtype=np.float64), weight)
    return Loss("critic_loss", given, 1, len(targets), (targets, sums))


class PolicyLoss:
    """For one batch. A row of `samples` is an action, its log-probability and its advantage.

    `choices` are those of each whole number in an action. The `log_std` may change between calls.
    """

    def __init__(
        self,
        choices: Array,
        log_std: Array | None,
        samples: Array,
        banned: Array | None,
        *,
        clip: float,
        entropy: float,
        largest_log_ratio: float,
    ) -> None:
        choices, rows = np.array(choices, np.int64), len(samples)
        if (choices < 1).any():
            raise ValueError("a whole number needs a choice")
        logits, self._means = int(choices.sum()), 0 if log_std is None else len(log_std)
        self._outputs, self._rows, self._kept = (
            logits + self._means,
            rows,
            (choices, log_std, samples, banned),
        )
        self._first = (
            *(len(choices), logits, self._means, address(choices)),
            checked(samples, rows, len(choices) + self._means + 2),
            None if banned is None else checked(banned, rows, logits, dtype=np.bool_),
            None if log_std is None else checked(log_std, self._means),
        )
        self._last = clip, entropy, largest_log_ratio, BANNED_LOGIT

    def __call__(self, weight: float, at_log_std: Array | None, sums: Array) -> Loss:
        """It will write `at_log_std`, and add to `sums` the weighted loss, entropy, KL and share clipped."""
        at_log_std = np.empty(0, np.float32) if at_log_std is None else at_log_std
        at_log_std.fill(0)
        written = checked(at_log_std, self._means), checked(sums, 4, dtype=np.float64)
        given = _PolicyLoss(*self._first, *written, weight, *self._last)
        return Loss("policy_loss", given, self._outputs, self._rows, (self._kept, at_log_std, sums))
