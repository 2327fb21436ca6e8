import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenroom_core.base.errors import UsageError
from greenroom_core.settings import load, slow_env
from greenroom_core.settings.ppo import PpoSettings
from greenroom_learner.reporting import plan


def settings(*assignments):
    return load.validate(load.parse_assignments(["env=A-v0", "seed=1", *assignments], "--set"))


def sizes(ppo, env_steps, budget=10**6):
    sized = ppo.after(env_steps, budget)
    return sized.batch_steps, sized.minibatch_steps


@pytest.mark.parametrize(
    ("assignments", "rate", "first", "later", "epochs", "episodes"),
    [
        ([], 20, (256, 64), (2048, 256), 20, 3),
        ([], 0.1, (64, 32), (2048, 256), 20, 3),
        ([], 100, (1024, 256), (2048, 256), 10, 3),
        ([], 190, (2048, 256), (2048, 256), 10, 3),
        ([], 5000, (2048, 256), (2048, 256), 10, 20),
        ([], math.inf, (2048, 256), (2048, 256), 10, 20),
        (["steps=256"], 20, (128, 32), (2048, 256), 20, 3),
        (["ppo.batch_steps=4096", "eval.episodes=9"], 20, (4096, 256), (4096, 256), 10, 9),
        (["ppo.minibatch_steps=512"], 20, (2048, 512), (2048, 512), 20, 3),
        (["ppo.minibatch_steps=128"], 20, (512, 128), (2048, 128), 20, 3),
        (["ppo.minibatch_steps=8"], 20, (256, 8), (2048, 8), 20, 3),
        (["ppo.early_batch_steps=100", "ppo.epochs=3"], 20, (100, 32), (2048, 256), 3, 3),
    ],
)
def test_a_slow_env_changes_only_what_was_not_given(assignments, rate, first, later, epochs, episodes):
    suited = slow_env.suit(settings(*assignments), rate, rate)
    assert (sizes(suited.ppo, 0), sizes(suited.ppo, 4096)) == (first, later)
    assert (suited.ppo.epochs, suited.eval.episodes) == (epochs, episodes)


@pytest.mark.parametrize(
    ("steps", "rate", "first"), [(10**6, 20, 2048), (10**6, 5, 2048), (10**6, 1, 256), (16_384, 20, 256)]
)
def test_continuous_actions_start_small_only_on_a_very_slow_env_or_in_a_short_run(steps, rate, first):
    ppo = slow_env.suit(settings(f"steps={steps}"), rate, rate, continuous=True).ppo
    assert (sizes(ppo, 0)[0], ppo.epochs) == (first, 20)


@given(st.integers(1, 2048), st.integers(1, 2048), st.integers(1, 30_000))
def test_batches_are_small_then_whole_and_end_near_the_budget(early, minibatch, budget):
    ppo, done = PpoSettings(early_batch_steps=early, minibatch_steps=minibatch), 0
    while done < budget:
        batch, part = sizes(ppo, done, budget)
        assert 1 <= part <= min(batch, minibatch)
        if done < 4096:
            assert batch == early
        elif done + 2048 <= budget:
            assert (batch, part) == (2048, minibatch)
        done += batch
    assert done - budget < early


def test_without_an_early_size_the_last_batch_is_whole():
    assert sizes(PpoSettings(), 9999, 10_000) == (2048, 256)


def test_an_early_batch_that_is_the_larger_is_refused():
    with pytest.raises(UsageError, match=r"early_batch_steps \(512\) is larger than batch_steps \(256\)"):
        settings("ppo.early_batch_steps=512", "ppo.batch_steps=256")


def test_the_plan_and_its_change_name_the_early_batches():
    before = settings("steps=8192")
    after = slow_env.suit(before, 20, 20)
    assert plan.describe_slow_env(before, after, 20) == (
        "The env is slow, so the defaults change. For the first 4,096 steps, an update takes 256. That is "
        "about 13 s' worth. An update makes 20 passes over its batch. A score takes 3 episodes."
    )
    described = dict(plan.describe(after, local_actors=False))
    assert "about 18 updates" in described["Goal"] and "an update takes 256." in described["Batch"]
