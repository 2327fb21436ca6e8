import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenroom_actor.acting.fragments import Choices, FragmentBuilder
from greenroom_actor.pools.vector_pool import VectorPool
from greenroom_core.base.errors import ProtocolError
from greenroom_core.supervision.activity import Activity
from greenroom_learner.experience.batch import BatchMemory, assemble
from greenroom_learner.experience.intake import Arrival, Intake
from greenroom_learner.experience.validation import check_form, drop_bad_numbers
from support.makers import SPACES, fragment
from zoo import vector


@given(
    st.lists(st.lists(st.integers(1, 9), min_size=1, max_size=3), min_size=1, max_size=3),
    st.sampled_from(["terminated", "truncated"]),
    st.lists(st.tuples(st.integers(0, 2), st.integers(1, 6)), min_size=1, max_size=12),
    st.integers(1, 40),
)
def test_however_steps_are_cut_up_each_is_trained_once_and_followed_by_the_right_one(
    lengths, ending, turns, size
):
    pools = [VectorPool(vector("NEXT_STEP", each, ending), Activity()) for each in lengths]
    builders, intake = [FragmentBuilder(pool) for pool in pools], Intake()
    taken = [np.zeros(pool.size, np.int64) for pool in pools]
    for pool in pools:
        pool.begin(0)
    for turn, vector_steps in turns:
        actor = turn % len(pools)
        pool, sent = pools[actor], taken[actor].copy()
        for _ in range(vector_steps):
            envs = pool.ready()
            # The version column carries a label: who took this step, and which of theirs it is.
            label, zeros = (actor * 10 + envs) * 1000 + taken[actor][envs], np.zeros(len(envs), np.int64)
            builders[actor].add(
                Choices(envs, pool.observations[envs], zeros, zeros, label, *np.zeros((2, len(envs), 0))),
                pool.step(envs, zeros),
            )
            taken[actor][envs] += 1
        built = builders[actor].take()
        check_form(built, SPACES, sent, 10**6)
        intake.add(actor, built)

    labels, episodes, ends, memory = [], 0, 0, BatchMemory()
    while intake.queued:
        batch = assemble(intake.take(min(size, intake.queued)), memory)
        followed = np.isin(batch.versions + 1, batch.versions)
        assert (np.diff(batch.versions)[followed[:-1]] == 1).all()
        assert (
            batch.final_rows.tolist()
            == np.flatnonzero((batch.truncated | ~followed) & ~batch.terminated).tolist()
        )
        assert (batch.final_observations == batch.observations[batch.final_rows] + 1).all()
        labels += batch.versions.tolist()
        episodes += len(batch.episode_returns)
        ends += (batch.terminated | batch.truncated).sum()
    assert (
        len(set(labels))
        == len(labels)
        == sum(each.sum() for each in taken)
        == intake.collected
        == intake.taken
    )
    assert episodes == ends


def test_runs_are_not_joined_across_a_gap():
    intake = Intake()
    for start in (0, 2, 10):
        intake.add(0, fragment(2, start))
    assert assemble(intake.take(6)).final_rows.tolist() == [3, 5]


def test_a_batch_keeps_nothing_of_the_last_one_in_its_room():
    memory, masked = BatchMemory(), fragment(2, banned=np.ones((2, 1), np.uint8))
    first = assemble([Arrival(0, masked), Arrival(1, masked)], memory)
    second = assemble([Arrival(0, masked), Arrival(1, fragment(2))], memory)
    assert np.shares_memory(first.observations, second.observations)
    assert second.banned.ravel().tolist() == [1, 1, 0, 0]
    assert assemble([Arrival(0, fragment(9))], memory).banned is None


def test_steps_that_never_arrived_are_lost_once():
    intake = Intake()
    intake.add(0, fragment(30))
    intake.stream_closed(77, received=30)
    for stream in (77, 77, 5):
        intake.settle_stream(stream, collected=42)
    assert (intake.collected, intake.queued, dict(intake.lost)) == (42, 30, {"not delivered": 12})


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"run_length": np.array([2])}, "do not add up"),
        ({"run_env": np.array([-1])}, "wrong env"),
        ({"run_start": np.array([-1])}, "starts before"),
        ({"observations": np.zeros((3, 2), np.float32)}, "Fragment.observations"),
        ({"rewards": np.zeros(3)}, "Fragment.rewards is float64"),
        ({"actions": np.array([0, 1, 2])}, "actions are outside"),
        ({"versions": np.array([0, 0, 1])}, "never published"),
        ({"truncated": np.array([True, False, False])}, "Fragment.final_observations"),
        ({"seconds": float("nan")}, "not a duration"),
    ],
)
def test_a_malformed_fragment_is_named(change, complaint):
    with pytest.raises(ProtocolError, match=complaint):
        check_form(fragment(3, **change), SPACES, np.zeros(1, np.int64), 0)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e30])
@pytest.mark.parametrize(
    ("column", "name"),
    [("rewards", "reward"), ("observations", "observation[0]"), ("final_observations", "observation[0]")],
)
def test_a_bad_number_is_named_and_costs_only_the_steps_beside_it(column, name, value):
    two_runs = fragment(
        5,
        run_env=np.array([3, 4]),
        run_start=np.array([0, 0]),
        run_length=np.array([2, 3]),
        final_observations=np.float32([[2], [5]]),
    )
    getattr(two_runs, column)[-1] = value
    sound, found = drop_bad_numbers(two_runs, SPACES.observation)
    assert found == f"{name} is {value:g} in env 4"
    steps = 3 if column == "observations" else 4
    assert (sound.steps, sound.final_observations.tolist()) == (steps, [[2], [steps]])


@pytest.mark.parametrize("shape", [(), (3,), (2, 3), (40, 64)], ids=str)
def test_rows_of_any_size_land_in_their_places(shape):
    seen = np.random.default_rng(0).random((9, *shape), np.float32)
    parts = [
        fragment(3, start, observations=seen[start : start + 3], final_observations=seen[:1])
        for start in (6, 0, 3)
    ]
    assert (assemble([Arrival(0, part) for part in parts]).observations == seen).all()
