import dataclasses
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from greenroom_core.base.errors import UsageError
from greenroom_core.network.description import describe
from greenroom_core.network.native import library
from greenroom_core.network.policy import ActingPolicy, Critic, to_weights
from greenroom_core.network.weights import WeightsReader
from greenroom_core.settings.ppo import PpoSettings
from greenroom_core.settings.schema import Settings
from greenroom_core.spaces.kinds import DictSpace, Discrete
from greenroom_learner.algorithms.ppo import shuffle
from greenroom_learner.algorithms.ppo.algorithm import PpoAlgorithm
from greenroom_learner.algorithms.ppo.engine import UpdatePlan
from greenroom_learner.algorithms.ppo.on_numpy import engine as numpy_engine
from greenroom_learner.algorithms.ppo.popart import PopArt
from greenroom_learner.algorithms.ppo.schedule import Schedule
from greenroom_learner.devices import device
from greenroom_learner.networks import adam
from greenroom_learner.networks.observations import ObservationNormaliser
from greenroom_learner.networks.on_numpy.trainable_mlp import TrainableMlp
from greenroom_learner.networks.on_torch.networks import Networks
from support.compiled import require_c
from support.makers import (
    MIXED,
    architecture,
    architectures,
    bans,
    box,
    image,
    learner,
    observations,
    random_batch,
    seeds,
    unheeded,
)

SETTINGS = PpoSettings(batch_steps=64, minibatch_steps=16, epochs=2, learning_rate=0.01, entropy=0.01)
KINDS = [
    architecture(box(3), Discrete(3)),
    architecture(box(3), box(2)),
    architecture(DictSpace.of({"eye": image(8, 8, 3), "n": Discrete(3)}), MIXED, memory="lstm"),
]


def trained(architecture, rng, **how):
    ppo = learner(architecture, SETTINGS, **how)
    for _ in range(2):
        ppo.update(random_batch(architecture, 67, rng, masked=True), 0, unheeded)
    return ppo


class Frozen:
    def __init__(self, normaliser):
        self.scaling, self.update = normaliser.scaling, unheeded


@settings(max_examples=100)
@given(architectures, seeds)
def test_actors_and_the_learner_agree_on_log_probabilities_and_values(architecture, seed):
    """The actor takes an episode step by step in NumPy, and the learner takes it as shuffled sequences."""
    rng, steps = np.random.default_rng(seed), 11
    ppo = trained(architecture, rng)
    state, seen = dict(ppo.state()), observations(architecture.spaces.observation, steps, rng)
    banned = bans(architecture.spaces.action, steps, rng) if seed % 2 else None
    actor = ActingPolicy(
        *WeightsReader(architecture.spaces).read(to_weights(1, architecture, ppo.policy()).data)
    )
    critic = Critic(actor, architecture, state)
    states, decisions, values = [np.zeros((1, architecture.state_size), np.float32)], [], []
    for row in (slice(t, t + 1) for t in range(steps)):
        values.append(critic(seen[row], states[-1])[0])
        decisions.append(actor.decide(seen[row], rng, None if banned is None else banned[row], states[-1]))
        states.append(decisions[-1].states)
    actions, log_probs = (np.concatenate(column) for column in list(zip(*decisions, strict=True))[:2])

    batch = dataclasses.replace(
        random_batch(architecture, steps, rng),
        observations=seen,
        actions=actions,
        log_probs=log_probs.astype(np.float32),
        banned=None if banned is None else np.packbits(banned, axis=1),
        states=np.concatenate(states[:-1]) if architecture.state_size else None,
    )
    engine = ppo._engine
    engine.load(batch, Frozen(ppo._observations))
    assert values == pytest.approx(
        engine.values()[0] * state["value.std"] + state["value.mean"], abs=1e-4, rel=1e-4
    )
    minibatches = (
        shuffle.sequences(np.array([0, 5, 6]), steps, 1, rng)
        if architecture.state_size
        else shuffle.rows(steps, 1, 1, rng)[0]
    )
    ones = np.ones(steps, np.float32)
    plan = UpdatePlan(PpoSettings(clip=2e-4), ones, ones, [minibatches], adam.scalars(0, 1, 1e-3))
    assert engine.descend(plan, unheeded).clip_fraction == 0  # So every ratio is within 2e-4 of 1.


@given(st.lists(st.sampled_from("...tf"), max_size=60), st.integers(1, 9), st.integers(1, 8), seeds)
def test_sequences_are_whole_stay_within_an_episode_and_cover_the_batch_once(ends, longest, count, seed):
    ends = np.array([*ends, "f"])
    starts = shuffle.sequence_starts(ends == "t", np.flatnonzero(ends == "f"), longest)
    minibatches = shuffle.sequences(starts, len(ends), count, np.random.default_rng(seed))
    for drawn in (minibatches, [part for minibatch in minibatches for part in shuffle.parts(minibatch, 3)]):
        assert sorted(np.concatenate([minibatch.rows for minibatch in drawn])) == list(range(len(ends)))
        for rows, (firsts, places, steps) in drawn:
            assert steps <= longest
            laid_out = np.full(steps * len(firsts), -1)
            laid_out[places] = rows
            for first, column in zip(firsts, laid_out.reshape(steps, -1).T.tolist(), strict=True):
                length = sum(row >= 0 for row in column)
                assert column[:length] == list(range(first, first + length))
                assert (ends[column[: length - 1]] == ".").all()


@given(seeds)
def test_each_epoch_covers_the_batch_once_and_any_two_minibatches_overlap_as_by_chance(seed):
    epochs = shuffle.rows(4000, 4, 12, np.random.default_rng(seed))
    drawn = np.zeros((12, 4, 4000))
    for epoch, minibatches in enumerate(epochs):
        for number, minibatch in enumerate(minibatches):
            drawn[epoch, number, minibatch.rows] += 1
    assert (drawn.sum(1) == 1).all()
    overlaps = np.einsum("amr,bnr->abmn", drawn, drawn)[~np.eye(12, dtype=bool)]
    assert overlaps.min() > 150 and overlaps.max() < 350  # Chance gives 250, give or take 12.


def test_the_three_schedules():
    def rates(schedule, kls):
        chosen, found, current = PpoSettings(learning_rate=1.0, schedule=schedule), [], Schedule()
        for i, kl in enumerate(kls):
            found.append(current.rate(chosen, i / len(kls)))
            current.observe(chosen, kl)
            current, before = Schedule(), current
            current.restore(before.state())
        return found

    assert rates("linear", [1] * 4) == [1, 0.75, 0.5, 0.25]
    assert rates("constant", [1, 0]) == [1, 1]
    assert rates("adaptive", [0.001, 0.01, 0.03, 0.03, 0]) == pytest.approx([1, 1.5, 1.5, 1, 1 / 1.5])
    assert (rates("adaptive", [0] * 30)[-1], rates("adaptive", [1] * 30)[-1]) == (10, 0.01)


@pytest.mark.parametrize("architecture", KINDS)
def test_a_restored_learner_makes_the_very_same_update(architecture):
    first = trained(architecture, np.random.default_rng(0))
    second = learner(architecture, SETTINGS)
    second.restore(first.state())
    for ppo in (first, second):
        ppo.update(random_batch(architecture, 64, np.random.default_rng(1)), 0.5, unheeded)
    np.testing.assert_equal(dict(first.state()), dict(second.state()))


@pytest.mark.parametrize(
    ("take", "lacks", "named"),
    [
        ("restore", "critic.", "critic.0.weight"),
        ("restore", "adam.", "adam.mean.policy.0.weight"),
        ("restore", "adam.steps", "adam.steps"),
        ("start_from", "critic.", "critic.0.weight"),
        ("start_from", "value.mass", "value.mass"),
        ("start_from", "observation.count", "observation.count"),
    ],
)
def test_a_state_that_lacks_a_tensor_is_refused_by_its_name_and_changes_nothing(take, lacks, named):
    state, ppo = trained(KINDS[0], np.random.default_rng(0)).state(), learner(KINDS[0], SETTINGS)
    before = dict(ppo.state())
    with pytest.raises(UsageError, match=f"which has no {named}"):
        getattr(ppo, take)({name: each for name, each in state.items() if not name.startswith(lacks)})
    np.testing.assert_equal(dict(ppo.state()), before)


@pytest.mark.parametrize("architecture", KINDS)
def test_without_the_compiled_code_the_update_and_the_policy_are_the_same(architecture, monkeypatch):
    require_c()
    usual = trained(architecture, np.random.default_rng(0)).state()
    seen = observations(architecture.spaces.observation, 5, np.random.default_rng(0))
    acted = ActingPolicy(architecture, usual).decide(seen, None).actions
    monkeypatch.setattr(library, "load", lambda: None)
    ppo = trained(architecture, np.random.default_rng(0))
    assert not architecture.plain or ppo._engine.library == "NumPy"
    np.testing.assert_allclose(ActingPolicy(architecture, usual).decide(seen, None).actions, acted, atol=1e-5)
    for name, array in ppo.state().items():
        np.testing.assert_allclose(array, usual[name], atol=1e-4)


@pytest.mark.parametrize("cores", [2, 6])
def test_threads_make_the_same_update_as_one(cores, monkeypatch):
    alone = trained(KINDS[1], np.random.default_rng(0)).state()
    for name in ("_WORK_FOR_A_THREAD", "_WORK_FOR_A_PIECE"):
        monkeypatch.setattr(numpy_engine, name, 1)
    ppo = trained(KINDS[1], np.random.default_rng(0), cores=cores)
    assert ppo._engine.threads(16) == cores
    for name, array in ppo.state().items():
        np.testing.assert_allclose(array, alone[name], atol=0 if cores == 2 else 1e-4)


def test_the_policy_is_final_when_half_of_the_update_is_left():
    ppo, seen = learner(KINDS[0], SETTINGS), {}

    def on_progress(done, learnt, epoch_end):
        seen[done] = learnt, ppo.policy()

    ppo.update(random_batch(KINDS[0], 64, np.random.default_rng(0)), 0, on_progress)
    assert [learnt for learnt, _ in seen.values()] == [min(1, step / 8) for step in range(1, 17)]
    np.testing.assert_equal(seen[0.5][1], ppo.policy())


def numpy_stepper(design):
    layout = learner(design)._engine.layout
    state = np.zeros((3, layout.size), np.float32)
    network = describe(design)
    pairs = (network.policy, layout.policy), (network.critic, layout.critic)
    networks = [(TrainableMlp(mlp, state[:, part]), part) for mlp, part in pairs]

    def step(gradient, scalars):
        for network, part in networks:
            network.step(gradient[part].copy(), 0.5, *scalars.tolist())

    return layout, state, step


def torch_stepper(design):
    networks = Networks(design, 0, torch.device("cpu"))
    networks.state.zero_()

    def step(gradient, scalars):
        networks.gradients.copy_(torch.from_numpy(gradient))
        networks.step(0.5, *torch.from_numpy(scalars))

    return networks.layout, networks.state.numpy(), step


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("stepper", [numpy_stepper, torch_stepper])
@given(seed=seeds)
@settings(max_examples=5)
def test_a_step_clips_each_network_alone_zeroes_a_bad_gradient_and_is_torchs_adam(stepper, seed):
    rng, (layout, state, step) = np.random.default_rng(seed), stepper(KINDS[0])
    parts = {
        torch.zeros(part.stop - part.start, requires_grad=True): part
        for part in (layout.policy, layout.critic)
    }
    reference = torch.optim.Adam(list(parts), 0.01, adam.BETAS, adam.EPSILON)
    for number, scalars in enumerate(adam.scalars(0, 20, 0.01)):
        gradient = rng.normal(0, 1e-4, layout.size).astype(np.float32)
        gradient[layout.critic] *= rng.choice([1, 1e4])
        gradient[0] = {5: np.nan, 9: np.inf}.get(number, gradient[0])
        step(gradient, scalars)
        for theirs, part in parts.items():
            theirs.grad = (
                torch.tensor(gradient[part]) if np.isfinite(gradient[part]).all() else 0 * theirs.detach()
            )
            torch.nn.utils.clip_grad_norm_(theirs, 0.5)
        reference.step()
    np.testing.assert_allclose(state[0], torch.cat(list(parts)).detach(), atol=1e-5)


@pytest.mark.parametrize("how", [{}, {"device": "cpu"}])
@given(sizes=st.lists(st.integers(1, 3000), min_size=1, max_size=3), seed=seeds)
@settings(max_examples=15)
def test_the_normaliser_holds_the_moments_of_all_it_has_seen(how, sizes, seed):
    rng, normaliser, engine = (
        np.random.default_rng(seed),
        ObservationNormaliser(KINDS[0].inputs),
        learner(KINDS[0], **how)._engine,
    )
    seen = rng.normal(1000, [2, 50, 0], (sum(sizes), 3)).astype(np.float32)
    for part in np.split(seen, np.cumsum(sizes)[:-1]):
        engine.load(
            dataclasses.replace(random_batch(KINDS[0], len(part), rng), observations=part), normaliser
        )
    assert normaliser.state()["observation.mean"] == pytest.approx(seen.mean(0, np.float64))
    assert normaliser.state()["observation.variance"] == pytest.approx(seen.var(0, np.float64), 1e-3, 1e-2)


@given(st.lists(st.tuples(st.floats(-1e4, 1e4), st.floats(0, 1e6)), min_size=1, max_size=5))
def test_popart_moves_the_critics_estimates_by_their_error_alone(batches):
    output, popart = 7.0, PopArt()
    for number, (mean, variance) in enumerate(batches, 1):
        factor, shift = popart.update(mean, variance, 0.5)
        output = output * factor + shift
        assert output * popart.std + popart.mean == pytest.approx(7 + 0.5 * number)


def test_a_device_that_is_listed_but_cannot_compute_is_found_out():
    assert device.why_not("cpu") is None
    assert device.why_not("meta")


@pytest.mark.parametrize(
    ("seen", "hidden", "rows", "tried"),
    [
        (box(4), (64, 64), 256, False),
        (box(4), (64, 64), 4096, True),
        (box(4), (512, 512), 256, True),
        (box(2000), (64, 64), 256, True),
        (image(16, 16, 3), (8,), 32, True),
    ],
)
def test_auto_tries_a_gpu_only_where_it_would_gain(monkeypatch, seen, hidden, rows, tried):
    monkeypatch.setattr(device, "has_gpu_driver", lambda: True)
    monkeypatch.setattr(device, "why_not", lambda _: "it was tried")
    settings = Settings(env="none", ppo={"batch_steps": 4096, "minibatch_steps": rows})
    worth = PpoAlgorithm(settings).worth_a_gpu(architecture(seen, Discrete(2), hidden))
    assert ("it was tried" if tried else "too small") in device.choose("auto", worth_a_gpu=worth).remark


def test_auto_takes_the_cpu_where_there_is_a_gpu_but_no_torch(monkeypatch):
    monkeypatch.setattr(device, "has_gpu_driver", lambda: True)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert device.choose("auto") == device.Choice("cpu", "a GPU needs torch: pip install torch")


def test_an_absent_device_is_an_error_when_asked_for():
    with pytest.raises(UsageError, match="Cannot train on cuda:99: "):
        device.choose("cuda:99")
