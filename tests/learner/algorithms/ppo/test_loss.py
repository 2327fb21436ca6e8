import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from greenroom_core.network.sampling import ActionLayout
from greenroom_core.settings.ppo import PpoSettings
from greenroom_core.spaces.kinds import Discrete, MultiDiscrete, TupleSpace
from greenroom_learner.algorithms.ppo import shuffle
from greenroom_learner.algorithms.ppo.engine import UpdatePlan
from greenroom_learner.algorithms.ppo.on_torch.loss import Samples, ppo_loss
from greenroom_learner.networks import adam
from greenroom_learner.networks.observations import ObservationNormaliser
from greenroom_learner.networks.on_torch.distribution import Distribution
from support.makers import architectures, box, learner, random_batch, seeds, unheeded

T = torch.tensor


def scores(space, log_std, outputs, actions, banned=None):
    distribution = Distribution(ActionLayout(space), log_std, torch.device("cpu"))
    return distribution.log_probs_and_entropies(outputs, actions, banned)


def test_discrete_by_hand():
    # The policy is (3/4, 1/4) in every row, and clip is 0.2.
    #   action  behaviour  ratio  advantage  objective
    #   0       1/2        1.5    2          1.2 x 2 = 2.4   (clipped)
    #   0       1/2        1.5    -2         1.5 x -2 = -3
    #   1       1/2        0.5    4          0.5 x 4 = 2
    #   1       1/2        0.5    -1         0.8 x -1 = -0.8 (clipped)
    samples = Samples(T([[0], [0], [1], [1]]), T([0.5] * 4).log(), T([2.0, -2, 4, -1]), T([1.0, 1, 1, 1]))
    found = scores(Discrete(2), None, T([[3.0] * 4, [1.0] * 4]).log(), samples.actions)
    loss = ppo_loss(*found, T([1.0, 2, 3, 0]), samples, T([0.25] * 4), clip=0.2, entropy_weight=0.1)
    entropy, kl = 0.75 * math.log(4 / 3) + 0.25 * math.log(4), -math.log(1.5 * 0.5) / 2
    assert loss.metrics.tolist() == pytest.approx(
        [-0.6 / 4, (0 + 1 + 4 + 1) / 2 / 4, entropy, kl, 1], abs=1e-6
    )
    assert loss.total.item() == pytest.approx(-0.15 + 0.75 - 0.1 * entropy, abs=1e-6)


def test_gaussian_by_hand():
    # Means (1, 0) and deviations (2, 1). The action (3, -2) is 1 and 2 deviations away.
    log_prob, entropy = scores(box(2), T([2.0, 1.0]).log(), T([[1.0], [0.0]]), T([[3.0, -2.0]]))
    assert log_prob.item() == pytest.approx(-(1 + 4) / 2 - math.log(2) - math.log(2 * math.pi))
    assert entropy.item() == pytest.approx(math.log(2) + math.log(2 * math.pi * math.e))


def test_a_composite_action_with_a_mask_by_hand():
    # Two whole numbers, of 3 and 2 choices, and one mean. The mask leaves the first (1/4, -, 3/4).
    space = TupleSpace((box(1), MultiDiscrete(np.array([3, 2]), np.zeros(2, np.int64))))
    outputs, banned = T([[1.0], [50], [3], [1], [1], [1]]).log(), T([[False, True, False, False, False]])
    log_prob, entropy = scores(space, T([0.0]), outputs, T([[2.0, 1, 1]]), banned)
    assert log_prob.item() == pytest.approx(math.log(3 / 4 * 1 / 2) - 0.5 - math.log(2 * math.pi) / 2)
    discrete = 0.75 * math.log(4 / 3) + 0.25 * math.log(4) + math.log(2)
    assert entropy.item() == pytest.approx(discrete + math.log(2 * math.pi * math.e) / 2)


@pytest.mark.usefixtures("either_way")
@settings(max_examples=80)
@given(
    architectures.filter(lambda each: each.plain),
    seeds,
    st.integers(1, 40) | st.integers(190, 200),
    st.sampled_from([0, 0.3]),
)
def test_the_hand_derived_gradient_is_autograds(architecture, seed, rows, entropy):
    """Unclipped, Adam's first mean is a tenth of the gradient."""
    rng = np.random.default_rng(seed)
    by_hand, autograd = (learner(architecture, **how)._engine for how in ({}, {"device": "cpu"}))
    state = np.zeros((3, by_hand.layout.size), np.float32)
    state[0] = rng.normal(0, 0.3, by_hand.layout.size)
    batch, action = (
        random_batch(architecture, rows, rng, masked=seed % 3 == 0),
        ActionLayout(architecture.spaces.action),
    )
    # About as likely as under these weights, so that ratios fall on both sides of the clip.
    batch.log_probs[:] += 1 - np.log(action.counts).sum() - 1.5 * action.means
    batch.log_probs[0] -= 200 * (seed % 2)  # A step so stale that its ratio would overflow.
    chosen = PpoSettings(entropy=entropy, max_grad_norm=1e30)
    columns = rng.normal(size=(2, rows)).astype(np.float32)
    plan = UpdatePlan(
        chosen, *columns, shuffle.rows(rows, 1, 1, rng), adam.scalars(0, 1, 1e-3), cloning=seed % 4 == 2
    )

    found = []
    for engine in (by_hand, autograd):
        engine.write(state)
        engine.load(batch, ObservationNormaliser(architecture.inputs))
        with np.errstate(over="ignore"):
            found.append(
                (np.concatenate(engine.values()), engine.descend(plan, unheeded), 10 * engine.read()[1])
            )
    for ours, theirs in zip(*found, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4 * max(1, np.abs(theirs).max() / 10))
