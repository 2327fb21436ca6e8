"""The start of a run in which every step turns out the same."""

import dataclasses

import numpy as np
import pytest

from greenroom_core.settings.ppo import PpoSettings
from greenroom_core.spaces.kinds import Discrete
from support.makers import architecture, box, learner, random_batch, unheeded

DESIGN, ROWS = architecture(box(3), Discrete(3)), 32
SETTINGS = PpoSettings(batch_steps=ROWS, minibatch_steps=ROWS, epochs=1)


def update(ppo, times, reward=-1.0, ends=False, last_reward=None):
    rng = np.random.default_rng(0)
    rewards, terminated = np.full(ROWS, reward, "f4"), np.zeros(ROWS, bool)
    rewards[-1], terminated[5] = reward if last_reward is None else last_reward, ends
    for _ in range(times):
        batch = dataclasses.replace(random_batch(DESIGN, ROWS, rng), rewards=rewards, terminated=terminated)
        ppo.update(batch, 0.0, unheeded)


def is_new(ppo, part="policy"):
    name = f"{part}.0.weight"
    return np.allclose(ppo.state()[name], learner(DESIGN, SETTINGS).state()[name], atol=1e-6)


@pytest.mark.parametrize("means", [{}, {"device": "cpu"}], ids=["numpy", "torch"])
def test_the_policy_starts_anew_after_each_16_updates_that_told_nothing(means):
    ppo = learner(DESIGN, SETTINGS, **means)
    for _ in range(2):
        update(ppo, 15)
        assert not is_new(ppo)
        update(ppo, 1)
        assert is_new(ppo) and not is_new(ppo, "critic")
    assert ppo.steps_without_signal == 32 * ROWS


@pytest.mark.parametrize("signal", [{"last_reward": 0.0}, {"ends": True}, {"reward": -2.0}], ids=str)
def test_one_step_that_differs_ends_the_search_for_good(signal):
    ppo = learner(DESIGN, SETTINGS)
    update(ppo, 3)
    update(ppo, 1, **signal)
    resumed = learner(DESIGN, SETTINGS)
    resumed.restore(ppo.state())
    for each in (ppo, resumed):
        for _ in range(20):
            update(each, 1)
            assert not is_new(each)
        assert each.steps_without_signal == 3 * ROWS


def test_an_episodes_end_tells_nothing_where_no_step_pays_or_costs():
    ppo = learner(DESIGN, SETTINGS)
    update(ppo, 3, reward=0.0, ends=True)
    assert ppo.steps_without_signal == 3 * ROWS


def test_a_resumed_run_goes_on_counting():
    ppo, resumed = learner(DESIGN, SETTINGS), learner(DESIGN, SETTINGS)
    update(ppo, 10)
    resumed.restore(ppo.state())
    update(resumed, 6)
    assert is_new(resumed) and resumed.steps_without_signal == 16 * ROWS


@pytest.mark.parametrize("take", ["start_from", "restore"])
def test_weights_from_another_run_or_an_older_release_are_never_thrown_away(take):
    ppo, other = learner(DESIGN, SETTINGS), learner(DESIGN, SETTINGS)
    update(ppo, 2)
    getattr(other, take)({k: v for k, v in ppo.state().items() if not k.startswith("search.")})
    for _ in range(20):
        update(other, 1)
        assert not is_new(other)
