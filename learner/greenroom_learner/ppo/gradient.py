"""The gradient of `loss.ppo_loss`, derived by hand. A property test holds it to autograd.

For MLPs this small, recording and walking a graph costs as much as the arithmetic. Autograd takes over where
they end, if there is a trunk before them.
"""

import torch
from torch import Tensor

from greenroom_core.sampling import HALF_LOG_2PI
from greenroom_learner.ppo.loss import LARGEST_LOG_RATIO, Minibatch, split
from greenroom_learner.ppo.networks import Networks


def write_gradient(
    nets: Networks, batch: Minibatch, clip: float, entropy_weight: float
) -> tuple[Tensor, Tensor]:
    """Overwrites `nets.gradients`. Returns the policy's outputs and the critic's values, found on the way."""
    x = shared = batch.features
    if nets.trunk:
        with torch.enable_grad():
            shared = nets.trunk(batch.features, batch.images, batch.states, batch.grid)[0]
        x = shared.detach()
    outputs, inputs = nets.policy.forward(x)
    gradient = _output_gradient(nets, outputs, batch, clip, entropy_weight)
    from_policy = nets.policy.backward(inputs, gradient, to_inputs=shared.requires_grad)
    values, inputs = nets.critic.forward(x)
    from_critic = nets.critic.backward(
        inputs, (values - batch.targets).div_(len(x)), to_inputs=shared.requires_grad
    )
    if nets.trunk:
        nets.gradients[: nets.trunk_size].zero_()
        if shared.requires_grad:  # The user's module may have nothing to learn.
            torch.autograd.backward(shared, from_policy.add_(from_critic))
    return outputs, values[0]


def _output_gradient(
    nets: Networks, outputs: Tensor, batch: Minibatch, clip: float, entropy_weight: float
) -> Tensor:
    logits, chosen, means, drawn = split(outputs, nets.log_std, batch.actions, nets.parts, batch.banned)
    terms = []
    if logits is not None:
        log_p = logits.log_softmax(1)
        terms.append(log_p.gather(1, chosen).sum((0, 1)))
    if nets.log_std is not None:
        precision = (-nets.log_std).exp_()[:, None]
        z = (means - drawn.T).mul_(-precision)
        squares = z.square()
        terms.append(squares.sum(0).mul_(-0.5).sub_((nets.log_std + HALF_LOG_2PI).sum()))
    slope, blocks = _slope(sum(terms[1:], terms[0]), batch, clip), []

    if logits is not None:
        # d log p(a) / d logits = onehot(a) - p, and d entropy / d logits = -p * (log p + entropy).
        p = log_p.exp()
        gradient = (p * -slope).scatter_add_(1, chosen, slope.expand_as(chosen))
        if entropy_weight:
            gradient.addcmul_(p, log_p - (p * log_p).sum(1, keepdim=True), value=entropy_weight / len(slope))
        blocks.append(
            gradient[0] if nets.parts is None else gradient.flatten(0, 1).index_select(0, nets.parts.real)
        )
    if nets.log_std_gradient is not None:
        # With z = (a - mean) / std: d log p / d mean = z / std, and d log p / d log_std = z^2 - 1.
        blocks.append(z.mul_(precision).mul_(slope))
        nets.log_std_gradient.copy_(squares.sub_(1) @ slope - entropy_weight)
    return torch.cat(blocks) if len(blocks) > 1 else blocks[0]


def _slope(log_probs: Tensor, batch: Minibatch, clip: float) -> Tensor:
    """d loss / d log_probs: -r * A / n, or 0 where r has already moved `clip` in the direction of A."""
    log_ratio = log_probs - batch.log_probs
    ratio = log_ratio.exp()
    flat = ((ratio - 1).mul_(batch.advantages.sign()) > clip).logical_or_(log_ratio > LARGEST_LOG_RATIO)
    return ratio.mul_(batch.advantages).masked_fill_(flat, 0).div_(-len(ratio))
