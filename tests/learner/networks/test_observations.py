"""The observation normaliser, as both engines feed it and as actors apply it."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greenroom_core.base import arrays
from greenroom_core.network.policy import ActingPolicy, to_weights
from greenroom_core.network.scaling import Scaling
from greenroom_core.spaces.kinds import Discrete
from support.makers import architecture, box, learner, random_batch, seeds, unheeded
from support.networks import SETTINGS

ENGINES = pytest.mark.parametrize("how", [{}, {"device": "cpu"}], ids=["numpy", "torch"])


def trained_on(batches, **how):
    design = architecture(box(batches[0].shape[1], dtype=batches[0].dtype), Discrete(2))
    ppo, rng = learner(design, SETTINGS, **how), np.random.default_rng(0)
    for seen in batches:
        ppo.update(
            dataclasses.replace(
                random_batch(design, len(seen), rng), observations=seen, final_observations=seen[:1]
            ),
            0,
            unheeded,
        )
    return design, ppo


def features(design, ppo, seen):
    return ActingPolicy(design, ppo.policy()).trunk(seen, None)[0]


@ENGINES
@pytest.mark.parametrize(
    ("unit", "origin", "dtype"),
    [
        (1e-8, 0, "f4"),
        (1e-30, 0, "f4"),
        (1e12, 0, "f4"),
        (1, 1.7e9, "f8"),
        (1e-9, 1, "f8"),
        (1000, 1e12, "i8"),
    ],
)
def test_a_numbers_unit_and_origin_make_no_difference(how, unit, origin, dtype):
    plain = np.random.default_rng(0).integers(-999, 999, (3, 64, 2)) / 1000
    moved = (origin + unit * plain).round(0 if dtype == "i8" else 40).astype(dtype)
    (design, ppo), (other_design, other) = trained_on(plain.astype("f4"), **how), trained_on(moved, **how)
    expected = features(design, ppo, plain[0].astype("f4"))
    np.testing.assert_allclose(features(other_design, other, moved[0]), expected, atol=1e-4)
    np.testing.assert_allclose(other._engine.read()[0], ppo._engine.read()[0], atol=1e-4)


@ENGINES
def test_a_number_that_never_varied_cannot_move_the_policy(how):
    seen = np.float32([[0, 7, 1, n] for n in range(64)])
    seen[::2, 2] = np.nextafter(seen[0, 2], 2)
    assert (
        features(*trained_on([seen, seen], **how), np.float32([[0.01, 1e9, 1.1, 0]]))[0, :3].tolist()
        == [0] * 3
    )


@ENGINES
def test_rare_values_that_keep_coming_stay_distinct_and_one_glitch_is_clipped(how):
    batches = np.random.default_rng(0).normal(0, 0.01, (10, 1000, 2)).astype("f4")
    batches[:, :2, 0], batches[3, 0, 1] = [5, 10], 1e4
    x = features(*trained_on(batches, **how), np.float32([[5, 1e4], [10, 0], [1e6, 0]]))
    assert x[1, 0] == pytest.approx(2 * x[0, 0], rel=0.01) and x[1, 0] > 20
    assert x[2, 0] == pytest.approx(x[1, 0]) and x[0, 1] == 10


@given(st.sampled_from([1e-6, 1e-3, 1, 1e3]), seeds)
@settings(max_examples=12)
def test_older_workers_compute_the_same_features_or_are_known_not_to(unit, seed):
    seen = (unit * np.random.default_rng(seed).normal(3, [1, 0], (64, 2))).astype("f4")
    design, ppo = trained_on([seen])
    sent = arrays.unpack(to_weights(0, design, ppo.policy()).data)[0]
    theirs = ((2 * seen - sent["observation.mean"]) / np.sqrt(sent["observation.variance"] + 1e-8)).clip(
        -10, 10
    )
    same = np.allclose(features(design, ppo, 2 * seen), theirs, atol=1e-4)
    assert same == Scaling.of(sent, precise=False).suits_older_workers == (unit > 1e-4)


def test_a_run_of_an_older_format_keeps_its_scaling():
    seen = np.float32([[1e-6 * n, 0] for n in range(64)])
    design, ppo = trained_on([seen])
    newer = ("scale", "limit", "low", "high", "outliers")
    ppo.restore({k: v for k, v in ppo.state().items() if k.removeprefix("observation.") not in newer})
    ppo.update(
        dataclasses.replace(random_batch(design, 64, np.random.default_rng(0)), observations=seen),
        0,
        unheeded,
    )
    expected = (np.float32([0, 1]) - seen.mean(0)) / np.sqrt(seen.var(0) + 1e-8)
    np.testing.assert_allclose(
        features(design, ppo, np.float32([[0, 1]]))[0], expected.clip(-10, 10), rtol=1e-4
    )
