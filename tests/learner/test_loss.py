import copy
import math

import numpy as np
import pytest
import torch
from greenroom_learner.ppo.gradient import write_gradient
from greenroom_learner.ppo.loss import Minibatch, Parts, log_prob_and_entropy, ppo_loss
from greenroom_learner.ppo.networks import Networks
from hypothesis import given
from hypothesis import strategies as st

from greenroom_core.sampling import ActionLayout
from greenroom_core.spaces import MultiDiscrete, TupleSpace
from greenroom_core.torch_arrays import as_tensor
from makers import architectures, box, random_batch, seeds

T = torch.tensor


def test_discrete_by_hand():
    # The policy is (3/4, 1/4) in every row, and clip is 0.2.
    #   action  behaviour  ratio  advantage  objective
    #   0       1/2        1.5    2          1.2 x 2 = 2.4   (clipped)
    #   0       1/2        1.5    -2         1.5 x -2 = -3
    #   1       1/2        0.5    4          0.5 x 4 = 2
    #   1       1/2        0.5    -1         0.8 x -1 = -0.8 (clipped)
    batch = Minibatch(
        None, T([0, 0, 1, 1]), T([0.5] * 4).log(), T([2.0, -2, 4, -1]), targets=T([1.0, 1, 1, 1])
    )
    loss = ppo_loss(
        T([[3.0] * 4, [1.0] * 4]).log(), None, T([1.0, 2, 3, 0]), batch, clip=0.2, entropy_weight=0.1
    )
    entropy = 0.75 * math.log(4 / 3) + 0.25 * math.log(4)
    assert loss.policy.item() == pytest.approx(-0.6 / 4, abs=1e-6)
    assert loss.value.item() == pytest.approx((0 + 1 + 4 + 1) / 2 / 4)
    assert loss.entropy.item() == pytest.approx(entropy)
    assert loss.total.item() == pytest.approx(-0.15 + 0.75 - 0.1 * entropy, abs=1e-6)


def test_gaussian_by_hand():
    # Means (1, 0) and deviations (2, 1). The action (3, -2) is 1 and 2 deviations away.
    log_prob, entropy = log_prob_and_entropy(T([[1.0], [0.0]]), T([2.0, 1.0]).log(), T([[3.0, -2.0]]))
    assert log_prob.item() == pytest.approx(-(1 + 4) / 2 - math.log(2) - math.log(2 * math.pi))
    assert entropy.item() == pytest.approx(math.log(2) + math.log(2 * math.pi * math.e))


@given(architectures, seeds, st.integers(1, 40), st.sampled_from([0, 0.3]))
def test_the_hand_derived_gradient_is_autograds(architecture, seed, rows, entropy_weight):
    rng = np.random.default_rng(seed)

    def normal(*shape, scale=1.0):
        return torch.from_numpy(rng.normal(0, scale, shape).astype(np.float32))

    nets = Networks(architecture, seed, torch.device("cpu"))
    nets.parameters[nets.trunk_size :] = normal(
        len(nets.parameters) - nets.trunk_size, scale=0.1 if nets.trunk else 0.3
    )
    nets.gradients.fill_(float("nan"))
    leaf = nets.parameters.clone().requires_grad_()
    named, features = nets.named(leaf), normal(rows, architecture.inputs.size)
    sample = random_batch(architecture, rows, rng, masked=seed % 3 == 0)
    images = tuple(map(as_tensor, architecture.inputs.split(sample.observations).images))
    actions, states = (
        torch.from_numpy(sample.actions),
        None if sample.states is None else as_tensor(sample.states),
    )
    choices = ActionLayout(architecture.spaces.action).logits
    banned = None if sample.banned is None else as_tensor(np.unpackbits(sample.banned, 1, choices).view(bool))
    shared = features
    if nets.trunk:
        its_own = {name: named[name] for name, _ in nets.trunk.named_parameters()}
        shared = torch.func.functional_call(copy.deepcopy(nets.trunk), its_own, (features, images, states))[0]

    def forward(name):
        x = shared
        for i in range(len(architecture.hidden) + 1):
            x = getattr(torch, architecture.activation)(x) if i else x
            x = torch.nn.functional.linear(x, named[f"{name}.{i}.weight"], named[f"{name}.{i}.bias"])
        return x.T

    outputs, log_std = forward("policy"), named.get("policy.log_std")
    behaviour = log_prob_and_entropy(outputs, log_std, actions, nets.parts, banned)[0].detach() + normal(
        rows, scale=0.3
    )
    behaviour[0] -= 200 * (seed % 2)  # A step so stale that its ratio would overflow.
    batch = Minibatch(features, actions, behaviour, normal(rows), normal(rows), images, banned, states)
    ppo_loss(outputs, log_std, forward("critic")[0], batch, 0.2, entropy_weight, nets.parts).total.backward()

    with torch.no_grad():
        write_gradient(nets, batch, 0.2, entropy_weight)
    torch.testing.assert_close(
        nets.gradients, leaf.grad, rtol=1e-3, atol=1e-4 * max(1, leaf.grad.abs().max().item() / 10)
    )


def test_a_composite_action_with_a_mask_by_hand():
    # Two whole numbers, of 3 and 2 choices, and one mean. The mask leaves the first (1/4, -, 3/4).
    space = TupleSpace((box(1), MultiDiscrete(np.array([3, 2]), np.zeros(2, np.int64))))
    outputs, banned = T([[1.0], [50], [3], [1], [1], [1]]).log(), T([[False, True, False, False, False]])
    parts = Parts(ActionLayout(space), torch.device("cpu"))
    log_prob, entropy = log_prob_and_entropy(outputs, T([0.0]), T([[2.0, 1, 1]]), parts, banned)
    assert log_prob.item() == pytest.approx(math.log(3 / 4 * 1 / 2) - 0.5 - math.log(2 * math.pi) / 2)
    discrete = 0.75 * math.log(4 / 3) + 0.25 * math.log(4) + math.log(2)
    assert entropy.item() == pytest.approx(discrete + math.log(2 * math.pi * math.e) / 2)
