import contextlib
import dataclasses
import threading

import numpy as np
import pytest

import fussy
import zoo
from greenroom_actor.acting.fragments import FragmentBuilder
from greenroom_actor.acting.policy_runner import Choices
from greenroom_actor.pools.list_pool import ListPool
from greenroom_actor.pools.pool import NO_ENVS
from greenroom_actor.pools.vector_pool import VectorPool
from greenroom_actor.sizing.env_request import EnvRequest
from greenroom_core.base.errors import BrokenContract, UsageError
from greenroom_core.protocol.messages import EnvRecipe, Evaluate
from greenroom_core.supervision.activity import Activity
from support.pools import any_policy, build_pool, score

KINDS = ["together", "independent", "NEXT_STEP", "SAME_STEP", "DISABLED"]


def make_pool(kind, lengths, ending="terminated"):
    if kind.islower():
        return ListPool([zoo.Counter(length, ending) for length in lengths], Activity(), kind)
    return VectorPool(zoo.vector(kind, lengths, ending), Activity())


def collect(pool, vector_steps):
    builder = FragmentBuilder(pool)
    pool.begin(0)
    for _ in range(vector_steps):
        envs = pool.ready()
        zeros = np.zeros(len(envs), np.int64)
        builder.add(
            Choices(envs, pool.observations[envs], zeros, zeros, zeros, *np.zeros((2, len(envs), 0))),
            pool.step(envs, zeros),
        )
    while pool.stepping:
        builder.add(None, pool.step(NO_ENVS, NO_ENVS))
    return builder.take()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("ending", ["terminated", "truncated", "both"])
@pytest.mark.parametrize("lengths", [(3, 3), (3, 5, 1)])
def test_no_reset_is_a_step_and_final_observations_are_true(kind, ending, lengths):
    fragment = collect(make_pool(kind, lengths, ending), 60)
    length = np.repeat(np.array(lengths)[fragment.run_env], fragment.run_length)
    age = np.concatenate([np.arange(rows) for rows in fragment.run_length]) % length
    over = age == length - 1
    assert fragment.observations[:, 0].tolist() == age.tolist()
    assert (fragment.rewards == 1).all()
    assert fragment.truncated.tolist() == (over & (ending == "truncated")).tolist()
    assert fragment.terminated.tolist() == (over & (ending != "truncated")).tolist()
    assert fragment.final_observations[:, 0].tolist() == (age[fragment.final_rows()] + 1).tolist()
    assert sorted(fragment.episode_lengths) == sorted(fragment.episode_returns) == sorted(length[over])


@pytest.mark.parametrize("kind", KINDS)
def test_scoring_does_not_favour_short_episodes_and_caps_long_ones(kind):
    task = Evaluate(version=0, episodes=7, seed=0, deterministic=True, max_steps=9, reset_options="pay = 2.0")
    found = score(pool := make_pool(kind, (1, 4, 50)), any_policy(pool), task)
    assert found.lengths.tolist() == [1, 4, 9, 1, 4, 9, 1]
    assert found.returns.tolist() == (2 * found.lengths).tolist()
    assert found.capped == 2


@pytest.mark.parametrize(
    ("result", "complaint"),
    [
        ((np.zeros(1), 0, False, {}), "not 4 values.*shimmy"),
        ((np.zeros(2), 0, False, False, {}), r"observation has shape \(2,\), but should have \(1,\)"),
        ((0.0, 0, False, False, {}), r"observation has shape \(\)"),
        ((None, 0, False, False, {}), "observation must be numeric"),
        (([0], None, False, False, {}), "reward must be numeric"),
        (([0], [1, 2], False, False, {}), "reward has shape"),
    ],
)
def test_a_broken_contract_is_named(result, complaint):
    env = zoo.Counter()
    env.step = lambda _: result
    with pytest.raises(BrokenContract, match=complaint):
        collect(ListPool([env], Activity()), 1)


def test_when_one_env_raises_the_others_still_show_what_their_last_recorded_step_led_to():
    envs = [zoo.Counter(9) for _ in range(3)]
    pool = ListPool(envs, Activity())
    collect(pool, 2)
    envs[2].step = lambda _: 1 / 0
    with pytest.raises(ZeroDivisionError):
        pool.step(pool.ready(), np.zeros(3, np.int64))
    assert pool.observations[:, 0].tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("name", "args", "exact", "kind", "size"),
    [
        ("CartPole-v1", "", False, VectorPool, 6),
        ("zoo:Counter", "", False, ListPool, 6),
        ("zoo:Counter", "delay = 0.03", False, ListPool, 6),
        ("zoo:Busy", "", False, ListPool, 1),
        ("zoo:Busy", "", True, ListPool, 6),
        ("zoo:vector", "mode = 'SAME_STEP'", True, VectorPool, 4),
    ],
)
def test_how_many_envs_are_built(name, args, exact, kind, size):
    pool = build_pool(EnvRequest(EnvRecipe(name, args), [], 6, exact), Activity())
    assert (type(pool), pool.size) == (kind, size)


def test_envs_that_are_measured_to_wait_get_threads_and_the_others_do_not():
    class Noting(zoo.Counter):
        def step(self, action):
            self.thread = threading.current_thread()
            return super().step(action)

    envs = [Noting(length=-1, delay=delay) for delay in (0, 0.05, 0)]
    pool = ListPool(envs, Activity())
    fragment = collect(pool, 200)
    while 1 not in pool.ready():  # The others may be done before its new thread has even reset it.
        pool.step(NO_ENVS, NO_ENVS)
    pool.step(np.array([1]), np.array([0]))
    while pool.stepping:
        pool.step(NO_ENVS, NO_ENVS)
    assert [env.thread is threading.main_thread() for env in envs] == [True, False, True]
    assert fragment.run_length[1] < fragment.run_length[0] == 200


def test_over_a_thousand_waiting_envs_all_step_and_a_stated_limit_refuses_more():
    request = EnvRequest(EnvRecipe("zoo:Counter", "delay = 0.002"), [], 1100, exact=True)
    with contextlib.closing(build_pool(request)) as pool:
        assert pool.independent and all(each.thread for each in pool._instances)
        stepped = set()
        pool.begin(0)
        while len(stepped) < 1100:
            stepped |= set(pool.step(envs := pool.ready(), np.zeros(len(envs), np.int64)).envs.tolist())
    with pytest.raises(UsageError, match="at most 4,096, not 5,000"):
        build_pool(dataclasses.replace(request, envs=5000))


@pytest.mark.parametrize("deterministic", [True, False])
def test_a_score_is_the_same_however_many_envs_play_it(deterministic):
    pools = [ListPool([fussy.Guess() for _ in range(count)], Activity()) for count in (1, 3, 7)]
    task = Evaluate(0, 7, 5, deterministic, 100, "")
    one, *others = (score(pool, any_policy(pool), task).returns.tolist() for pool in pools)
    assert others == [one, one] and len(set(one)) > 1
