import numpy as np
import pytest
import torch
from greenroom_learner.ppo.loss import Minibatch, log_prob_and_entropy
from hypothesis import given, settings
from hypothesis import strategies as st

from greenroom_core.errors import UsageError
from greenroom_core.inputs import Inputs
from greenroom_core.policy import ActingPolicy, Critic, to_weights
from greenroom_core.settings.sections import PpoSettings
from greenroom_core.spaces import DictSpace, Discrete
from greenroom_core.timers import Timers
from greenroom_learner import device
from greenroom_learner.ppo import shuffle
from greenroom_learner.ppo.adam import BETAS, EPSILON, Adam, clip_each
from greenroom_learner.ppo.normalisers import ObservationNormaliser, PopArt
from greenroom_learner.ppo.schedule import Schedule
from greenroom_learner.ppo.update import Ppo
from makers import MIXED, architecture, architectures, bans, box, image, observations, random_batch, seeds

SETTINGS = PpoSettings(batch_steps=64, minibatch_steps=16, epochs=2, learning_rate=0.01, entropy=0.01)
KINDS = [
    architecture(box(3), Discrete(3)),
    architecture(box(3), box(2)),
    architecture(DictSpace.of({"eye": image(8, 8, 3), "n": Discrete(3)}), MIXED, memory="lstm"),
]


def trained(architecture, rng, updates=2, on="cpu"):
    ppo = Ppo(SETTINGS, architecture, 1, torch.device(on), Timers(), 4)
    for _ in range(updates):
        ppo.update(random_batch(architecture, 67, rng, masked=True), 0, lambda *_, **__: None)
    return ppo


@settings(max_examples=100)
@given(architectures, seeds)
def test_actors_and_the_learner_agree_on_log_probabilities_and_values(architecture, seed):
    """The actor takes an episode step by step in NumPy, and the learner takes it as shuffled sequences."""
    rng, steps = np.random.default_rng(seed), 11
    ppo = trained(architecture, rng)
    state, seen = dict(ppo.state()), observations(architecture.spaces.observation, steps, rng)
    banned = bans(architecture.spaces.action, steps, rng) if seed % 2 else None
    actor = ActingPolicy.from_weights(to_weights(1, architecture, ppo.policy_later()()))
    critic = Critic(actor, architecture, state)
    states, decisions, values = [np.zeros((1, architecture.state_size), np.float32)], [], []
    for row in (slice(t, t + 1) for t in range(steps)):
        values.append(critic(seen[row], states[-1])[0])
        decisions.append(actor.decide(seen[row], rng, None if banned is None else banned[row], states[-1]))
        states.append(decisions[-1].states)
    actions, log_probs = (np.concatenate(column) for column in list(zip(*decisions, strict=True))[:2])

    nets, (features, images) = ppo._networks, ppo._observed(seen)
    before = torch.from_numpy(np.concatenate(states[:-1])) if architecture.state_size else None
    zeros, mask = torch.zeros(steps), None if banned is None else torch.from_numpy(banned)
    data = Minibatch(features, torch.from_numpy(actions), zeros, zeros, zeros, images, mask, before)
    ((deal,),) = shuffle.sequences(np.array([0, 5, 6]), steps, 1, 1, rng, torch.device("cpu"))
    batch = data.take(*deal)
    with torch.no_grad():
        x = (
            nets.trunk(batch.features, batch.images, batch.states, batch.grid)[0]
            if nets.trunk
            else batch.features
        )
        outputs = nets.policy.forward(x)[0]
        theirs, _ = log_prob_and_entropy(outputs, nets.log_std, batch.actions, nets.parts, batch.banned)
        assert log_probs[deal.rows.numpy()] == pytest.approx(theirs.numpy(), abs=1e-4, rel=1e-4)
        assert values == pytest.approx(ppo._value(features, images, before)[0].numpy(), abs=1e-4, rel=1e-4)


@given(st.lists(st.sampled_from("...tf"), max_size=60), st.integers(1, 9), st.integers(1, 8), seeds)
def test_sequences_are_whole_stay_within_an_episode_and_cover_the_batch_once(
    ends, longest, minibatches, seed
):
    ends = np.array([*ends, "f"])
    starts = shuffle.sequence_starts(ends == "t", np.flatnonzero(ends == "f"), longest)
    for deals in shuffle.sequences(
        starts, len(ends), minibatches, 2, np.random.default_rng(seed), torch.device("cpu")
    ):
        assert sorted(torch.cat([deal.rows for deal in deals]).tolist()) == list(range(len(ends)))
        for rows, firsts, grid in deals:
            assert grid.steps <= longest
            laid_out = torch.full((grid.steps * len(firsts),), -1).index_copy(0, grid.places, rows)
            for first, column in zip(firsts.tolist(), laid_out.view(grid.steps, -1).T.tolist(), strict=True):
                length = sum(row >= 0 for row in column)
                assert column[:length] == list(range(first, first + length))
                assert (ends[column[: length - 1]] == ".").all()


def test_the_three_schedules():
    def rates(schedule, kls):
        chosen, found, plan = PpoSettings(learning_rate=1.0, schedule=schedule), [], Schedule()
        for i, kl in enumerate(kls):
            found.append(plan.rate(chosen, i / len(kls)))
            plan.observe(chosen, kl)
            plan, before = Schedule(), plan
            plan.restore(before.state())
        return found

    assert rates("linear", [1] * 4) == [1, 0.75, 0.5, 0.25]
    assert rates("constant", [1, 0]) == [1, 1]
    assert rates("adaptive", [0.001, 0.01, 0.03, 0.03, 0]) == pytest.approx([1, 1.5, 1.5, 1, 1 / 1.5])
    assert (rates("adaptive", [0] * 30)[-1], rates("adaptive", [1] * 30)[-1]) == (10, 0.01)


@pytest.mark.parametrize("architecture", KINDS)
def test_a_restored_learner_makes_the_very_same_update(architecture):
    first = trained(architecture, np.random.default_rng(0))
    second = Ppo(SETTINGS, architecture, 1, torch.device("cpu"), Timers(), 4)
    second.restore(first.state())
    for ppo in (first, second):
        ppo.update(random_batch(architecture, 64, np.random.default_rng(1)), 0.5, lambda *_, **__: None)
    np.testing.assert_equal(dict(first.state()), dict(second.state()))


@pytest.mark.parametrize("architecture", KINDS)
def test_the_minibatch_loop_never_waits_for_the_device(architecture):
    """A meta tensor has no data, so anything that reads one back, or mixes in a CPU tensor, raises."""
    ppo = Ppo(SETTINGS, architecture, 1, torch.device("meta"), Timers())
    batch = random_batch(architecture, 64, np.random.default_rng(0))
    features, images = ppo._observed(batch.observations)
    columns = map(ppo._moved, (batch.actions, batch.log_probs, batch.rewards, batch.rewards))
    banned = bans(architecture.spaces.action, 64, np.random.default_rng(0))
    optional = (None if each is None else ppo._moved(each) for each in (banned, batch.states))
    starts = None if batch.states is None else np.arange(0, 64, 4)
    seen = []

    def on_progress(fraction, epoch_end):
        ppo.policy_later()
        seen.append((fraction, epoch_end))

    with torch.no_grad():
        assert ppo.descend(Minibatch(features, *columns, images, *optional), 0.1, on_progress, starts).is_meta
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
    normaliser = ObservationNormaliser(Inputs(box(2), ()))
    for part in np.split(seen, np.cumsum(sizes)[:-1]):
        normaliser.update(torch.from_numpy(part).float())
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
@pytest.mark.parametrize("architecture", KINDS)
def test_cuda_makes_the_same_update_as_the_cpu(architecture):
    assert device.choose("auto", 1).device.type == "cuda"
    cpu, cuda = (trained(architecture, np.random.default_rng(0), on=on).state() for on in ("cpu", "cuda"))
    for name in cpu:
        np.testing.assert_allclose(cuda[name], cpu[name], rtol=1e-2, atol=1e-3)
