"""The limiter alone, and with stream credit against simulated actors and a learner on a virtual clock."""

import math
from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greenroom_learner.experience.limiter import Limiter, window
from greenroom_learner.experience.stream_credit import StreamCredit, StreamPlan

TICK = 0.01
ratios = st.sampled_from([0.01, 0.1, 0.125, 1, 2.5, 8, 100])
# Steps that arrive, the share of them that is real-time, and the share of the allowance that is then used.
histories = st.lists(st.tuples(st.integers(0, 300), *[st.sampled_from([0, 0.3, 1])] * 2), max_size=40)


def lived(limiter, history):
    """After each event: the steps so far, those that could wait, and the gradient steps."""
    steps = waiting = trained = 0
    for new, realtime, used in history:
        limiter.arrived(new, realtime := int(realtime * new))
        limiter.trained(taken := int(used * limiter.allowed))
        steps, waiting, trained = steps + new, waiting + new - realtime, trained + taken
        yield steps, waiting, trained


@given(st.tuples(ratios, ratios).map(sorted), histories)
def test_it_keeps_between_its_ratios_and_never_has_both_sides_wait(both, history):
    (least, most), limiter = both, Limiter(*both)
    for steps, waiting, trained in lived(limiter, history):
        assert (
            least * waiting - 1 < trained + limiter.owed <= trained + limiter.allowed <= most * steps + 1e-6
        )
        assert 0 <= limiter.room <= window(least) and (limiter.owed or limiter.room == window(least))


@given(ratios, st.lists(st.integers(1, 50), max_size=40))
def test_equal_ratios_give_the_same_count_however_the_steps_are_cut(ratio, cuts):
    for steps, _, trained in lived(Limiter(ratio, ratio), [(each, 0, 1) for each in cuts]):
        assert trained == math.floor(round(ratio * steps, 6))


def test_neither_side_rushes_to_make_up_for_the_past():
    idle, eager = Limiter(1, 8), Limiter(1, 8)
    list(lived(idle, [(10, 1, 0)] * 10_000))
    assert idle.owed == 0 and 0 < idle.allowed < 8 * 2 * window(1)
    list(lived(eager, [(10, 0, 1)] * 10_000))
    eager.arrived(3 * window(1))
    assert eager.room == 0


@dataclass
class Actor:
    envs: int
    step_seconds: float
    realtime: bool = False
    freezes: float = math.inf
    limit: int = 0
    steps: int = 0
    sent: int = 0
    seconds: float = 0.0  # Of work on the step in progress.
    waited: float = 0.0

    def work(self):
        """Gives the steps of a fragment, when one is due."""
        self.waited += TICK * (self.steps >= self.limit)
        self.seconds = self.seconds + TICK if self.steps < self.limit else 0
        while self.seconds >= self.step_seconds and self.steps < self.limit:
            self.steps, self.seconds = self.steps + self.envs, self.seconds - self.step_seconds
        unsent = self.steps - self.sent
        due = self.steps >= self.limit or unsent / self.envs * self.step_seconds >= 0.2
        self.sent += unsent * due
        return unsent * due


def simulate(actors, least, most, gradient_seconds, budget):
    """The ratio at the end, and the most env steps that ever lacked their gradient steps."""
    limiter, credit = Limiter(least, most), StreamCredit(window(least), 1, budget)
    for number, actor in enumerate(actors):
        credit.join(number, actor.envs, realtime=actor.realtime)
    now = spare = steps = trained = furthest = 0
    while steps < budget or limiter.owed:
        now += TICK
        assert now < 600, "deadlock"
        credit.follow(StreamPlan(window(least), 1, limiter.room))
        for number, grant in credit.grants(0, 0, now):
            actors[number].limit = grant.limit
        for number, actor in enumerate(actors):
            if now < actor.freezes and (new := actor.work()):
                assert credit.covers(number, new)
                credit.spent(number, new, new / actor.envs * actor.step_seconds, now)
                credit.begin_update(credit.batch_size(new, now), now)
                limiter.arrived(new, new * actor.realtime)
                credit.end_update(now)
                steps += new
        furthest = max(furthest, limiter.owed / least)
        affordable, spare = divmod(spare + TICK, gradient_seconds)
        limiter.trained(taken := min(limiter.allowed, int(affordable)))
        trained += taken
    return trained / steps, furthest


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.sampled_from([1, 4, 130]), st.sampled_from([1e-4, 0.003, 0.05])), min_size=1, max_size=5
    ),
    st.sampled_from([0.125, 1, 4]),
    st.sampled_from([3e-4, 0.004]),
    st.integers(1, 1500),
)
def test_any_actors_reach_the_budget_and_stay_near_the_learner(kinds, least, gradient_seconds, budget):
    actors = [Actor(*kind) for kind in kinds]
    ratio, furthest = simulate(actors, least, 8, gradient_seconds, budget)
    envs = sum(actor.envs for actor in actors)
    assert least - 1 / budget <= ratio <= 8
    assert furthest <= 2 * window(least) + 3 * envs
    assert budget <= sum(actor.sent for actor in actors) < budget + envs


@pytest.mark.parametrize(("gradient_seconds", "expected"), [(0.001, 8), (0.0125, 4)])
def test_a_slow_simulator_never_waits_while_the_learner_keeps_up(gradient_seconds, expected):
    ratio, _ = simulate([simulator := Actor(1, 0.05)], 1, 8, gradient_seconds, 1000)
    assert ratio == pytest.approx(expected, rel=0.05) and simulator.waited == 0


def test_a_slow_learner_holds_back_all_but_a_real_time_env():
    actors = fast, realtime = Actor(4, 0.001), Actor(1, 0.05, realtime=True)
    simulate(actors, 1, 8, 0.1, 2000)
    assert realtime.waited < fast.waited / 10 and realtime.sent > 1.5 * fast.sent


@pytest.mark.parametrize(("taken", "steps"), [(20_000, 50), (1000, 2)])
def test_the_grants_of_many_actors_grow_with_the_steps_that_are_taken(taken, steps):
    """So they send few messages if the learner keeps up, and are not far ahead of one that does not."""
    credit = StreamCredit(64, 1, 10**9)
    credit.follow(StreamPlan(64, 1, 64))
    for number in range(1000):
        credit.join(number, 1)
    for turn in range(1000):
        credit.spent(turn, taken // 50, taken / 1000, turn / 50)
    first = next(grant for number, grant in credit.grants(0, 0, 20) if number == 0)
    assert first.limit - taken // 50 == pytest.approx(steps, rel=0.03)


def test_a_frozen_actor_holds_nobody_up():
    actors = frozen, other = Actor(4, 0.01, freezes=0.3), Actor(1, 0.01)
    simulate(actors, 1, 8, 0.001, 500)
    assert frozen.limit > frozen.sent and frozen.sent + other.sent == 500
