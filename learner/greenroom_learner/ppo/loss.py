"""PPO's loss. `gradient` holds its derivative."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from greenroom_core.masks import BANNED_LOGIT
from greenroom_core.sampling import HALF_LOG_2PI, ActionLayout

# A step that arrives very late can be unlikely enough under its old weights to overflow the ratio.
LARGEST_LOG_RATIO = 20.0


class Grid(NamedTuple):
    """Where rows lie when their sequences stand side by side, padded to [steps, sequences]."""

    places: Tensor
    steps: int


@dataclass(frozen=True)
class Minibatch:
    features: Tensor  # [n, inputs]
    actions: Tensor  # [n] or [n, size]
    log_probs: Tensor  # [n], under the weights that acted
    advantages: Tensor  # [n]
    targets: Tensor  # [n], normalised
    images: tuple[Tensor, ...] = ()  # Each [n, ...], as the env gave it.
    banned: Tensor | None = None  # bool [n, choices]
    states: Tensor | None = None  # The memory before each row; with a grid, before each sequence.
    grid: Grid | None = None

    def take(self, rows: Tensor, firsts: Tensor | None = None, grid: Grid | None = None) -> "Minibatch":
        columns = (self.features, self.actions, self.log_probs, self.advantages, self.targets)
        features, actions, log_probs, advantages, targets = (
            column.index_select(0, rows) for column in columns
        )
        return Minibatch(
            features,
            actions,
            log_probs,
            advantages,
            targets,
            tuple(image.index_select(0, rows) for image in self.images),
            None if self.banned is None else self.banned.index_select(0, rows),
            None if self.states is None else self.states.index_select(0, rows if firsts is None else firsts),
            grid,
        )


@dataclass(frozen=True)
class Loss:
    total: Tensor
    policy: Tensor
    value: Tensor
    entropy: Tensor
    log_ratio: Tensor  # [n]


class Parts:
    """`sampling.ActionLayout` on the device, for an action that is not one Discrete or one Box."""

    def __init__(self, layout: ActionLayout, device: torch.device) -> None:
        self.whole_numbers, self.logits = len(layout.counts), layout.logits
        self.places, self.padding, self.real = (
            torch.from_numpy(each).to(device)
            for each in (layout.places, layout.padding[..., None], np.flatnonzero(~layout.padding))
        )


def split(
    outputs: Tensor, log_std: Tensor | None, actions: Tensor, parts: Parts | None, banned: Tensor | None
) -> tuple[Tensor | None, Tensor, Tensor, Tensor]:
    """Logits [whole numbers, choices, n] and the choices made [whole numbers, 1, n], if there are any.

    Then, for use if there is a `log_std`: means [size, n] and the values drawn [n, size].
    """
    if parts is None and log_std is not None:
        return None, actions, outputs, actions
    logits = outputs if parts is None else outputs[: parts.logits]
    if banned is not None:
        logits = logits.masked_fill(banned.T, BANNED_LOGIT)
    if parts is None:
        return logits[None], actions[None, None], outputs, actions
    rest = (
        actions[:, : parts.whole_numbers].T[:, None].long(),
        outputs[parts.logits :],
        actions[:, parts.whole_numbers :],
    )
    return (
        logits[parts.places].masked_fill(parts.padding, 2 * BANNED_LOGIT) if parts.logits else None
    ), *rest


def log_prob_and_entropy(
    outputs: Tensor,
    log_std: Tensor | None,
    actions: Tensor,
    parts: Parts | None = None,
    banned: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Log-probabilities [n] and the mean entropy, from outputs [logits and then means, n]."""
    logits, chosen, means, drawn = split(outputs, log_std, actions, parts, banned)
    log_probs = entropy = outputs.new_zeros(())
    if logits is not None:
        log_p = logits.log_softmax(1)
        log_probs, entropy = log_p.gather(1, chosen).sum((0, 1)), -(log_p.exp() * log_p).sum((0, 1)).mean()
    if log_std is not None:
        noise = (drawn - means.T) * (-log_std).exp()
        log_scale = (log_std + HALF_LOG_2PI).sum()
        log_probs, entropy = (
            log_probs - 0.5 * noise.square().sum(1) - log_scale,
            entropy + log_scale + 0.5 * len(log_std),
        )
    return log_probs, entropy


def ppo_loss(
    outputs: Tensor,
    log_std: Tensor | None,
    values: Tensor,
    batch: Minibatch,
    clip: float,
    entropy_weight: float,
    parts: Parts | None = None,
) -> Loss:
    """With r = pi(action) / behaviour(action), and means over the minibatch:

    policy = -min(r * A, clamp(r, 1 - clip, 1 + clip) * A)
    value = (values - targets)^2 / 2
    total = policy + value - entropy_weight * entropy
    """
    log_probs, entropy = log_prob_and_entropy(outputs, log_std, batch.actions, parts, batch.banned)
    log_ratio = (log_probs - batch.log_probs).clamp(max=LARGEST_LOG_RATIO)
    ratio = log_ratio.exp()
    policy = -torch.min(ratio * batch.advantages, ratio.clamp(1 - clip, 1 + clip) * batch.advantages).mean()
    value = 0.5 * (values - batch.targets).square().mean()
    return Loss(policy + value - entropy_weight * entropy, policy, value, entropy, log_ratio)
