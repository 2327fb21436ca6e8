"""NaN on its way from each kind of pool to a batch."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fussy
from greenroom_actor.pools.list_pool import ListPool
from greenroom_actor.pools.pool import NO_ENVS
from greenroom_actor.pools.vector_pool import VectorPool
from greenroom_core.protocol.messages import Evaluate
from greenroom_core.supervision.activity import Activity
from greenroom_learner.experience.batch import assemble
from greenroom_learner.experience.intake import Arrival, Intake
from greenroom_learner.experience.validation import drop_bad_numbers
from support.makers import SPACES, fragment
from support.pools import any_policy, score


@given(st.sets(st.integers(0, 12)), st.sets(st.integers(0, 11)))
def test_only_steps_that_begin_or_end_in_a_nan_are_lost(bad, ends):
    counted, terminated = np.arange(13, dtype=np.float32)[:, None], np.isin(np.arange(12), list(ends))
    counted[list(bad)] = np.nan
    finals = counted[12:][: 11 not in ends]
    whole = fragment(12, observations=counted[:12], terminated=terminated, final_observations=finals)
    sound, _ = drop_bad_numbers(whole, SPACES.observation)
    kept = [t for t in range(12) if t not in bad and (t in ends or t + 1 not in bad)]
    assert sound.observations[:, 0].tolist() == kept
    if kept:
        batch = assemble([Arrival(0, sound)])
        cuts = [t for t in kept if t not in ends and t + 1 not in kept]
        assert [kept[row] for row in batch.final_rows] == cuts
        assert batch.final_observations[:, 0].tolist() == [t + 1 for t in cuts]


def test_an_episode_counts_even_if_all_steps_of_its_fragment_are_lost():
    lost = fragment(
        2, rewards=np.float32([np.nan] * 2), episode_returns=np.array([5.0]), episode_lengths=np.array([9])
    )
    intake = Intake()
    intake.add(0, drop_bad_numbers(lost, SPACES.observation)[0], dropped=2)
    intake.add(0, fragment(2, 2))
    assert assemble(intake.take(2)).episode_returns.tolist() == [5]


@pytest.mark.parametrize("kind", ["together", "independent", "NEXT_STEP", "SAME_STEP", "DISABLED"])
def test_one_env_is_cut_off_and_the_others_go_on(kind):
    envs = [fussy.Guess(), fussy.Guess()]
    if kind.islower():
        pool = ListPool(envs, Activity(), kind)
    else:
        mode = gym.vector.AutoresetMode[kind]
        pool = VectorPool(
            gym.vector.SyncVectorEnv([lambda e=e: e for e in envs], autoreset_mode=mode), Activity()
        )

    def settle():
        while pool.busy:
            pool.step(NO_ENVS, NO_ENVS)

    pool.begin(0)
    settle()
    pool.step(pool.ready(), np.zeros(2, np.int64))
    settle()
    assert list(pool.cut_off([1]).broken) == [1]
    settle()
    assert [env.t for env in envs] == [1, 0] and pool.ready().tolist() == [0, 1]


@pytest.mark.parametrize(("episodes", "returns"), [([2], [30, 30, 30]), ([2, 3], [30, np.nan, np.nan])])
def test_a_score_plays_an_episode_that_blew_up_once_more(episodes, returns):
    pool = ListPool([fussy.Gappy(10, 99, 30, episodes)], Activity())
    np.testing.assert_equal(score(pool, any_policy(pool), Evaluate(0, 3, 0, True, 100, "")).returns, returns)
