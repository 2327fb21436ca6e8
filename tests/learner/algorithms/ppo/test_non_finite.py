"""Whatever overflows in an update, the state that follows it is finite, and lasting trouble is named."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greenroom_core.base.errors import GreenroomError
from greenroom_core.settings.ppo import PpoSettings
from greenroom_learner.algorithms.divergence import DivergenceGuard, sound
from support.makers import architecture, box, learner, random_batch, seeds, unheeded

SETTINGS = PpoSettings(batch_steps=64, minibatch_steps=16, epochs=2, schedule="adaptive")
DESIGN = architecture(box(3), box(2))
ENGINES = pytest.mark.parametrize("how", [{}, {"device": "cpu"}])


def spoilt(rng, column, rows, value):
    batch = random_batch(DESIGN, 64, rng)
    values = getattr(batch, column).copy()
    values[rows] = value
    return dataclasses.replace(batch, **{column: values})


@ENGINES
@given(
    column=st.sampled_from(["observations", "actions", "log_probs", "rewards", "final_observations"]),
    value=st.sampled_from([np.nan, np.inf, -np.inf, 3e38, -3e38, 1e20]),
    seed=seeds,
)
@settings(max_examples=30)
def test_any_value_in_a_batch_leaves_a_finite_state_that_goes_on_learning(how, column, value, seed):
    rng, ppo = np.random.default_rng(seed), learner(DESIGN, SETTINGS, **how)
    guard, state = DivergenceGuard(ppo, "Lower ppo.learning_rate"), ppo.state()
    for batch in (spoilt(rng, column, 0, value), random_batch(DESIGN, 64, rng)):
        ppo.update(batch, 0, unheeded)
        before, state = state, guard.sound_state(state)
        assert all(np.isfinite(each).all() for each in state.values()) and sound(ppo.policy())
    assert ppo.skipped == 0 and (state["policy.2.weight"] != before["policy.2.weight"]).any()


@ENGINES
def test_one_bad_row_costs_its_minibatches_and_one_warning(how, caplog):
    rng, ppo = np.random.default_rng(0), learner(DESIGN, SETTINGS, **how)
    guard = DivergenceGuard(ppo, "Lower ppo.learning_rate")
    for _ in range(4):
        ppo.update(spoilt(rng, "actions", 5, np.nan), 0, unheeded)
        guard.sound_state(ppo.state())
        assert ppo.skipped == 0.25
    assert caplog.text.count("25% of an update's gradients were infinite or NaN") == 1


@ENGINES
def test_gradients_that_are_never_finite_end_the_run(how):
    rng, ppo = np.random.default_rng(0), learner(DESIGN, SETTINGS, **how)
    guard, start, updates = DivergenceGuard(ppo, "Lower ppo.learning_rate"), ppo.state(), 0
    with pytest.raises(GreenroomError, match="keep making the weights or their gradients overflow"):
        for updates in range(1, 9):  # noqa: B007
            ppo.update(spoilt(rng, "actions", slice(None), np.nan), 0, unheeded)
            guard.sound_state(start)
    assert updates == 3
    np.testing.assert_equal(ppo.state()["policy.0.weight"], start["policy.0.weight"])
