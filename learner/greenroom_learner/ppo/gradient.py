"""The gradient of `loss.ppo_loss`, derived by hand. A property test holds it to autograd.

For networks this small, recording and walking a graph costs as much as the arithmetic.
"""

from torch import Tensor

from greenroom_core.sampling import HALF_LOG_2PI
from greenroom_learner.ppo.loss import LARGEST_LOG_RATIO, Minibatch
from greenroom_learner.ppo.networks import Networks


def write_gradient(
    nets: Networks, batch: Minibatch, clip: float, entropy_weight: float
) -> tuple[Tensor, Tensor]:
    """Overwrites `nets.gradients`. Returns the policy's outputs and the critic's values, found on the way."""
    n = len(batch.features)
    outputs, inputs = nets.policy.forward(batch.features)
    if nets.log_std is None or nets.log_std_gradient is None:
        # d log p(a) / d logits = onehot(a) - p, and d entropy / d logits = -p * (log p + entropy).
        log_p, actions = outputs.log_softmax(0), batch.actions[None]
        p = log_p.exp()
        slope = _slope(log_p.gather(0, actions)[0], batch, clip)
        gradient = (p * -slope).scatter_add_(0, actions, slope[None])
        if entropy_weight:
            gradient.addcmul_(p, log_p - (p * log_p).sum(0), value=entropy_weight / n)
    else:
        # With z = (a - mean) / std: d log p / d mean = z / std, and d log p / d log_std = z^2 - 1.
        precision = (-nets.log_std).exp_()[:, None]
        z = (outputs - batch.actions.T).mul_(-precision)
        squares = z.square()
        slope = _slope(squares.sum(0).mul_(-0.5).sub_((nets.log_std + HALF_LOG_2PI).sum()), batch, clip)
        gradient = z.mul_(precision).mul_(slope)
        nets.log_std_gradient.copy_(squares.sub_(1) @ slope - entropy_weight)
    nets.policy.backward(inputs, gradient)

    values, inputs = nets.critic.forward(batch.features)
    nets.critic.backward(inputs, (values - batch.targets).div_(n))
    return outputs, values[0]


def _slope(log_probs: Tensor, batch: Minibatch, clip: float) -> Tensor:
    """d loss / d log_probs: -r * A / n, or 0 where r has already moved `clip` in the direction of A."""
    log_ratio = log_probs - batch.log_probs
    ratio = log_ratio.exp()
    flat = ((ratio - 1).mul_(batch.advantages.sign()) > clip).logical_or_(log_ratio > LARGEST_LOG_RATIO)
    return ratio.mul_(batch.advantages).masked_fill_(flat, 0).div_(-len(ratio))
