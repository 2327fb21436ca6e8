"""PPO's loss. `gradient` holds its derivative."""

from dataclasses import dataclass

import torch
from torch import Tensor

from greenroom_core.sampling import HALF_LOG_2PI

# A step that arrives very late can be unlikely enough under its old weights to overflow the ratio.
LARGEST_LOG_RATIO = 20.0


@dataclass(frozen=True)
class Minibatch:
    features: Tensor  # [n, inputs]
    actions: Tensor  # [n] or [n, size]
    log_probs: Tensor  # [n], under the weights that acted
    advantages: Tensor  # [n]
    targets: Tensor  # [n], normalised


@dataclass(frozen=True)
class Loss:
    total: Tensor
    policy: Tensor
    value: Tensor
    entropy: Tensor
    log_ratio: Tensor  # [n]


def log_prob_and_entropy(outputs: Tensor, log_std: Tensor | None, actions: Tensor) -> tuple[Tensor, Tensor]:
    """Log-probabilities [n] and the mean entropy, from logits [choices, n] or from means [size, n]."""
    if log_std is None:
        log_probs = outputs.log_softmax(0)
        return log_probs.gather(0, actions[None])[0], -(log_probs.exp() * log_probs).sum(0).mean()
    noise = (actions - outputs.T) * (-log_std).exp()
    log_scale = (log_std + HALF_LOG_2PI).sum()
    return -0.5 * noise.square().sum(1) - log_scale, log_scale + 0.5 * len(log_std)


def ppo_loss(
    outputs: Tensor,
    log_std: Tensor | None,
    values: Tensor,
    batch: Minibatch,
    clip: float,
    entropy_weight: float,
) -> Loss:
    """With r = pi(action) / behaviour(action), and means over the minibatch:

    policy = -min(r * A, clamp(r, 1 - clip, 1 + clip) * A)
    value = (values - targets)^2 / 2
    total = policy + value - entropy_weight * entropy
    """
    log_probs, entropy = log_prob_and_entropy(outputs, log_std, batch.actions)
    log_ratio = (log_probs - batch.log_probs).clamp(max=LARGEST_LOG_RATIO)
    ratio = log_ratio.exp()
    policy = -torch.min(ratio * batch.advantages, ratio.clamp(1 - clip, 1 + clip) * batch.advantages).mean()
    value = 0.5 * (values - batch.targets).square().mean()
    return Loss(policy + value - entropy_weight * entropy, policy, value, entropy, log_ratio)
