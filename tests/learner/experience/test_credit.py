"""Credit, against a simulated learner and simulated actors on a virtual clock."""

import heapq
import itertools
import math
import random
from collections import deque
from dataclasses import dataclass, field

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greenroom_core.protocol.messages import Grant
from greenroom_learner.experience.credit import Credit
from greenroom_learner.experience.intake import Intake
from support.makers import fragment

TICKS = 10  # Times in an update that the learner reports its progress.


@dataclass
class Actor:
    envs: int
    step_seconds: float
    joins: float = 0.0
    goes: float = math.inf
    how: str = "leaves"  # Or "freezes": it stays connected, and holds its credit for ever.
    limits: deque = field(default_factory=deque)
    connected: bool = False
    busy: bool = False
    collected: int = 0
    received: int = 0
    unsent: int = 0
    unsent_seconds: float = 0.0
    worked: float = 0.0
    limit: int = 0
    fragment_seconds: float = 0.25


class World:
    def __init__(self, actors, batch, max_lag, update_seconds, updates, latency=0.0002, seed=0):
        self.actors, self.batch, self.max_lag = actors, batch, max_lag
        self.update_seconds, self.budget, self.latency = update_seconds, updates * batch, latency
        self.credit, self.intake, self.rng = (
            Credit(batch, max_lag, self.budget),
            Intake(),
            random.Random(seed),
        )
        self.now, self.events, self.order = 0.0, [], itertools.count()
        self.trained = self.training = self.version = 0
        self.batches, self.lags, self.most_ahead, self.fragments = [], [], 0, []
        self.credit_pause = self.credit_due = 0.0  # The hub shares credit out less often among many actors.

    def after(self, seconds, action, *arguments):
        heapq.heappush(self.events, (self.now + seconds, next(self.order), action, arguments))

    def run(self):
        for number, actor in enumerate(self.actors):
            self.after(actor.joins, self.join, number)
        self.tick()
        slowest = max(actor.step_seconds for actor in self.actors)
        patience = (
            10
            + self.budget * 3 * (slowest + 2 * self.latency)
            + 50 * (self.update_seconds + len(self.actors))
        )
        while self.trained < self.budget:
            self.now, _, action, arguments = heapq.heappop(self.events)
            assert self.now < patience, "deadlock"
            action(*arguments)
        return self

    def tick(self):
        self.dispatch()
        self.after(0.05 + self.now / 100, self.tick)

    def join(self, number):
        actor = self.actors[number]
        actor.connected = True
        self.credit.join(number, actor.envs)
        if actor.how == "leaves" and actor.goes < math.inf:
            self.after(max(0, actor.goes - self.now), self.leave, number)
        self.dispatch()

    def leave(self, number):
        self.actors[number].connected = False
        self.credit.leave(number)
        self.intake.stream_closed(number, self.actors[number].received)
        self.intake.settle_stream(number, self.actors[number].collected)
        self.dispatch()

    def dispatch(self):
        if not self.training and (steps := self.credit.batch_size(self.intake.queued, self.now)):
            self.credit.begin_update(steps, self.now)
            self.training = steps
            versions = [v for arrival in self.intake.take(steps) for v in arrival.fragment.versions.tolist()]
            self.lags.append(len(self.batches) - sum(versions) / steps / TICKS)
            self.batches.append(steps)
            self.after(self.update_seconds / TICKS, self.progress)
        if self.now < self.credit_due:
            return
        self.credit_due = self.now + self.credit_pause
        for number, grant in self.credit.grants(self.intake.queued, self.version, self.now):
            self.actors[number].fragment_seconds = max(0.25, grant.fragment_seconds)
            assert grant.limit > self.actors[number].limit
            self.actors[number].limit = grant.limit
            self.after(self.latency, self.granted, number, grant.limit)
        self.most_ahead = max(self.most_ahead, self.training + self.intake.queued)

    def progress(self):
        self.version += 1
        if self.version % TICKS:
            done = self.version % TICKS / TICKS
            self.credit.progressed(done, self.now, policy_final=done >= 0.5)
            self.after(self.update_seconds / TICKS, self.progress)
        else:
            self.credit.end_update(self.now)
            self.trained, self.training = self.trained + self.training, 0
        self.dispatch()

    def granted(self, number, limit):
        self.actors[number].limits.append(limit)
        self.act(number)

    def act(self, number):
        actor = self.actors[number]
        while actor.limits and actor.collected >= actor.limits[0]:
            actor.limits.popleft()
        if actor.limits and not actor.busy:
            actor.busy = True
            self.after(actor.step_seconds, self.stepped, number, self.version)

    def stepped(self, number, version):
        actor = self.actors[number]
        if self.now >= actor.goes:
            return
        steps = actor.envs - (actor.envs > 1 and self.rng.random() < 0.2)  # An env may be resetting.
        actor.busy, actor.collected, actor.unsent = False, actor.collected + steps, actor.unsent + steps
        actor.unsent_seconds += actor.step_seconds
        actor.worked += actor.step_seconds
        if actor.collected >= actor.limits[0] or actor.unsent_seconds > actor.fragment_seconds:
            self.after(self.latency, self.arrived, number, actor.unsent, actor.unsent_seconds, version)
            actor.unsent, actor.unsent_seconds = 0, 0.0
        self.act(number)

    def arrived(self, number, steps, seconds, version):
        actor = self.actors[number]
        if actor.connected:
            assert self.credit.covers(number, steps)
            sent = fragment(steps, actor.received)
            sent.versions[:] = version
            actor.received += steps
            self.credit.spent(number, steps, seconds, self.now)
            self.intake.add(number, sent)
            self.fragments.append(self.now)
            self.dispatch()


envs, step_seconds = st.sampled_from([1, 2, 7, 16, 300]), st.sampled_from([1e-4, 1e-3, 0.02, 1.0])
steady = st.builds(Actor, envs, step_seconds, st.floats(0, 2))
passing = st.builds(
    Actor, envs, step_seconds, st.floats(0, 2), st.floats(0, 3), st.sampled_from(["leaves", "freezes"])
)


@settings(max_examples=300)
@given(
    steady,
    st.lists(steady | passing, max_size=6),
    st.sampled_from([1, 5, 64, 500]),
    st.integers(0, 3),
    st.sampled_from([1e-3, 0.1, 5]),
    st.sampled_from([1e-4, 0.05]),
    st.lists(st.floats(0, 10), max_size=3),
)
def test_no_deadlock_bounded_lead_and_balanced_books(
    one, others, batch, max_lag, update_seconds, latency, flips
):
    actors = [one, *others]
    world = World(actors, batch, max_lag, update_seconds, 6, latency)
    for seconds in flips:
        world.after(seconds, lambda: setattr(world.credit, "crowded", not world.credit.crowded))
    intake = world.run().intake
    in_transit = sum(actor.collected - actor.received for actor in actors if actor.connected)
    assert intake.collected == world.trained + world.training + intake.queued + intake.lost.total()
    assert intake.collected == sum(actor.collected for actor in actors) - in_transit
    assert min(world.batches) >= batch
    assert world.credit.holders == sum(each.connected and each.limit > each.received for each in actors)
    # Beyond the limit there are only overdrafts, and grants that were written off and spent after all.
    assert world.most_ahead <= (max_lag + 2.25) * batch + 3 * sum(actor.envs for actor in actors)


def test_fast_actors_collect_late_and_the_learner_never_waits():
    world = World([Actor(16, 1e-4)], 2048, 1, update_seconds=0.1, updates=30).run()
    assert max(world.lags[2:]) < 0.25
    assert world.now < 30 * 0.1 * 1.02


@pytest.mark.parametrize("count", [1, 4])
def test_a_batch_that_is_filled_in_a_moment_takes_one_grant_from_each_actor(count):
    world, sizes = World([Actor(8, 5e-5) for _ in range(count)], 2048, 1, 0.1, 30), []
    granted = world.granted
    world.granted = lambda number, limit: (sizes.append(limit), granted(number, limit))
    world.run()
    assert len(sizes) <= (30 + 4) * count
    assert min(actor.collected for actor in world.actors) > 0.8 * world.budget / count


@pytest.mark.parametrize("batch", [2048, 8192])
def test_a_batch_of_any_size_costs_a_far_actor_one_round_trip(batch):
    world = World([Actor(16, 2e-4)], batch, 1, update_seconds=0.05, updates=20, latency=0.1).run()
    assert world.now < 1.2 * (20 * 0.2 + world.actors[0].worked)


@pytest.mark.parametrize("count", [1, 4, 32])
def test_slow_actors_never_pause(count):
    world = World([Actor(1, 0.05) for _ in range(count)], 256, 1, update_seconds=0.2, updates=12).run()
    assert min(actor.worked for actor in world.actors) > 0.93 * (world.now - 0.2)


def with_many(count, batch, updates):
    world = World([Actor(1, 0.1, joins=n / count) for n in range(count)], batch, 1, 0.5, updates)
    world.credit_pause = 0.04
    return world.run()


def test_many_actors_send_few_fragments_and_hardly_pause():
    world = with_many(500, 16_000, 3)
    assert sum(4 < at < 8 for at in world.fragments) < 4 * 450
    assert min(actor.worked + actor.joins for actor in world.actors) > 0.85 * (world.now - 0.5)
    assert max(world.lags) < 0.5


def test_many_actors_with_a_small_batch_do_not_get_longer_grants():
    """Or a few of them would collect each batch, and slowly."""
    assert with_many(500, 1000, 10).now < 1 + 10 * 0.6


@pytest.mark.parametrize("step_seconds", [1e-4, 1e-3, 1e-2])
def test_on_crowded_cores_actors_collect_as_soon_as_the_policy_is_final_and_no_sooner(step_seconds):
    world, versions = World([Actor(16, step_seconds), Actor(16, step_seconds)], 2048, 1, 0.1, 20), set()
    world.credit.crowded, stepped = True, world.stepped
    world.stepped = lambda number, version: (versions.add(version % TICKS), stepped(number, version))
    world.run()
    assert not versions & {1, 2, 3, 4}
    assert world.now < 1.15 * 20 * (0.05 + max(0.05, 64 * step_seconds))


def test_an_update_begins_with_the_step_that_completes_its_batch():
    """Or the rest of that grant would be collected before the update, and trained on in the next."""
    world, left_over = World([Actor(16, 0.0031)], 2048, 1, 0.02, 30), []
    take = world.intake.take
    world.intake.take = lambda steps: (left_over.append(world.intake.queued - 2048), take(steps))[1]
    world.run()
    assert max(left_over) < 16


def test_an_actor_a_hundred_times_slower_holds_nobody_up_and_is_not_held_up():
    alone = World([Actor(16, 5e-4)], 2048, 1, 0.1, 40).run()
    mixed = World([Actor(16, 5e-4), Actor(16, 5e-2)], 2048, 1, 0.1, 40).run()
    assert mixed.now < 1.05 * alone.now
    assert mixed.actors[1].worked > 0.95 * mixed.now


def test_a_frozen_actor_costs_one_short_wait():
    alone = World([Actor(16, 1e-4)], 2048, 1, 0.1, 30).run()
    frozen = World([Actor(16, 1e-4), Actor(16, 1e-4, goes=1, how="freezes")], 2048, 1, 0.1, 30).run()
    assert frozen.now < alone.now + 0.7


def test_too_many_actors_take_turns_with_useful_grants():
    world = World([Actor(16, 1e-3) for _ in range(12)], 2048, 1, 0.1, 60).run()
    shares = [actor.collected / world.budget * 12 for actor in world.actors]
    assert min(shares) > 0.7
    assert max(shares) < 1.3


def test_without_lag_every_step_is_taken_with_the_weights_that_train_on_it():
    world = World([Actor(16, 1e-4), Actor(7, 1e-3), Actor(1, 0.02)], 500, 0, 0.1, 10).run()
    assert world.lags == [0] * len(world.lags)


@pytest.mark.parametrize("end", ["they arrive", "they are overdue", "the actor gives up"])
def test_without_lag_an_update_waits_for_steps_that_have_started(end):
    credit = Credit(20, 0, 100)
    credit.join(0, 16)
    credit.spent(0, 21, 0.3, 0.3, unfinished=True)
    assert credit.batch_size(21, 0.4) == 0
    if end == "they arrive":
        credit.spent(0, 11, 0.2, 0.5)
    if end == "the actor gives up":
        credit.demand(0, wanted=False)
    assert credit.batch_size(21, 9.0 if end == "they are overdue" else 0.5) == 21


@pytest.mark.parametrize("max_lag", [0, 1])
def test_credit_that_is_given_back_leaves_one_step_for_the_next_lease_and_no_more(max_lag):
    credit = Credit(20, max_lag, 100)
    credit.join(0, 1)
    credit.grants(0, 3, 0.0)
    credit.spent(0, 1, 0.05, 0.05)
    credit.grants(1, 3, 0.05)
    ahead = credit.demand(0, wanted=False)
    assert ahead == (Grant(2, min_version=3, demands=2, report_seconds=0.01) if max_lag else None)
    assert credit.holders == 0 and credit.grants(1, 3, 0.1) == []
    assert credit.demand(0, wanted=True) is None
    assert credit.covers(0, 1)
    credit.spent(0, 1, 0.05, 9.0)
    assert credit.demand(0, wanted=False) is None


def test_nothing_is_collected_beyond_the_budget():
    world = World([Actor(1, 0.05)], 64, 3, 1.0, 4).run()
    assert world.actors[0].collected == world.trained
