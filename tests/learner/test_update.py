import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from greenroom_core.errors import UsageError
from greenroom_core.policy import ActingPolicy, Architecture, Critic, to_weights
from greenroom_core.settings.schema import PpoSettings
from greenroom_core.spaces import Discrete, Spaces
from greenroom_core.timers import Timers
from greenroom_learner import device
from greenroom_learner.ppo.adam import BETAS, EPSILON, Adam, clip_each
from greenroom_learner.ppo.loss import Minibatch, log_prob_and_entropy
from greenroom_learner.ppo.networks import Networks
from greenroom_learner.ppo.normalisers import ObservationNormaliser, PopArt
from greenroom_learner.ppo.update import Ppo
from makers import architectures, box, observations, random_batch, seeds

SETTINGS = PpoSettings(batch_steps=64, minibatch_steps=16, epochs=2, learning_rate=0.01, entropy=0.01)
BOTH = [Architecture(Spaces(box(3), action), (8, 8), "tanh") for action in (Discrete(3), box(2))]


def trained(architecture, rng, updates=2, on="cpu"):
    ppo = Ppo(SETTINGS, architecture, 1, torch.device(on), Timers())
    for _ in range(updates):
        ppo.update(random_batch(architecture.spaces, 67, rng), 0, lambda *_, **__: None)
    return ppo


@settings(max_examples=60)
@given(architectures, seeds)
def test_actors_and_the_learner_agree_on_log_probabilities_and_values(architecture, seed):
    rng = np.random.default_rng(seed)
    ppo = trained(architecture, rng)
    state, seen = dict(ppo.state()), observations(architecture.spaces.observation, 50, rng)
    actor = ActingPolicy.from_weights(to_weights(1, architecture, ppo.policy_later()()))
    actions, log_probs = actor.sample(seen, rng)

    nets, normaliser = (
        Networks(architecture, 0, torch.device("cpu")),
        ObservationNormaliser(architecture.spaces.observation),
    )
    nets.parameters.copy_(torch.from_numpy(nets.flatten(state)))
    normaliser.restore(state)
    features = normaliser.features(torch.from_numpy(seen))
    theirs, _ = log_prob_and_entropy(
        nets.policy.forward(features)[0], nets.log_std, torch.from_numpy(actions)
    )
    values = nets.critic.forward(features)[0][0].numpy() * state["value.std"] + state["value.mean"]
    assert log_probs == pytest.approx(theirs.numpy(), abs=1e-4)
    assert Critic(architecture, state)(seen) == pytest.approx(values, abs=1e-4)


@pytest.mark.parametrize("architecture", BOTH)
def test_a_restored_learner_makes_the_very_same_update(architecture):
    first = trained(architecture, np.random.default_rng(0))
    second = Ppo(SETTINGS, architecture, 1, torch.device("cpu"), Timers())
    second.restore(first.state())
    for ppo in (first, second):
        ppo.update(
            random_batch(architecture.spaces, 64, np.random.default_rng(1)), 0.5, lambda *_, **__: None
        )
    np.testing.assert_equal(dict(first.state()), dict(second.state()))


@pytest.mark.parametrize("architecture", BOTH)
def test_the_minibatch_loop_never_waits_for_the_device(architecture):
    """A meta tensor has no data, so anything that reads one back, or mixes in a CPU tensor, raises."""
    ppo, batch = (
        Ppo(SETTINGS, architecture, 1, torch.device("meta"), Timers()),
        random_batch(architecture.spaces, 64, np.random.default_rng(0)),
    )
    columns = (batch.observations, batch.actions, batch.log_probs, batch.rewards, batch.rewards)
    seen = []

    def on_progress(fraction, epoch_end):
        ppo.policy_later()
        seen.append((fraction, epoch_end))

    assert ppo.descend(
        Minibatch(*(torch.from_numpy(column).to("meta") for column in columns)), 0.1, on_progress
    ).is_meta
    assert seen == [(step / 8, step == 4) for step in range(1, 8)]


@given(seeds)
@settings(max_examples=10)
def test_flat_adam_is_torchs(seed):
    torch.manual_seed(seed)
    ours = torch.randn(10)
    theirs, gradient = ours.clone().requires_grad_(), torch.zeros(10)
    adam, reference = Adam(ours, gradient), torch.optim.Adam([theirs], 0.01, BETAS, EPSILON)
    for _ in range(20):
        theirs.grad = gradient.normal_().mul_(1e-4).clone()
        adam.step(0.01)
        reference.step()
    torch.testing.assert_close(ours, theirs.detach())


def test_each_gradient_is_clipped_alone_and_a_bad_one_is_zeroed():
    gradients = [torch.tensor(values) for values in ([3.0, 4], [0.125, 0], [np.nan, 1], [np.inf, 1])]
    clip_each(gradients, 0.5)
    assert torch.cat(gradients).tolist() == pytest.approx([0.3, 0.4, 0.125, 0, 0, 0, 0, 0])


@given(st.lists(st.integers(1, 30), min_size=1, max_size=5), seeds)
def test_the_normaliser_holds_the_moments_of_all_it_has_seen(sizes, seed):
    seen = np.random.default_rng(seed).normal(1000, 2, (sum(sizes), 2))
    normaliser = ObservationNormaliser(box(2))
    for part in np.split(seen, np.cumsum(sizes)[:-1]):
        normaliser.update(torch.from_numpy(part))
    assert normaliser.state()["observation.mean"] == pytest.approx(seen.mean(0))
    assert normaliser.state()["observation.variance"] == pytest.approx(seen.var(0), abs=1e-2)


@given(st.lists(st.tuples(st.floats(-1e4, 1e4), st.floats(0, 1e6)), min_size=1, max_size=5))
def test_popart_leaves_the_critics_estimates_where_they_were(batches):
    weight, bias = torch.tensor([2.0], dtype=torch.float64), torch.tensor([1.0], dtype=torch.float64)
    popart = PopArt(weight, bias)
    for mean, variance in batches:
        popart.update(mean, variance)
        assert (3 * weight + bias).item() * popart.std + popart.mean == pytest.approx(7)


def test_a_device_that_is_listed_but_cannot_compute_is_found_out():
    assert device.why_not(torch.device("cpu")) is None
    assert device.why_not(torch.device("meta"))


def test_an_absent_device_is_an_error_when_asked_for():
    with pytest.raises(UsageError, match="Cannot train on cuda:99: "):
        device.choose("cuda:99", torch.get_num_threads())


@pytest.mark.gpu
@pytest.mark.parametrize("architecture", BOTH)
def test_cuda_makes_the_same_update_as_the_cpu(architecture):
    assert device.choose("auto", 1).device.type == "cuda"
    cpu, cuda = (trained(architecture, np.random.default_rng(0), on=on).state() for on in ("cpu", "cuda"))
    for name in cpu:
        np.testing.assert_allclose(cuda[name], cpu[name], rtol=1e-2, atol=1e-3)
