"""The lease rules together with credit, on a virtual clock."""

import heapq
import itertools
import random
from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greenroom_learner.experience.credit import Credit
from greenroom_simulator.leases import LONG_WAIT, TRAINER_GRACE, Leases

STEP, LONGEST_EPISODE, LONGEST_DELAY = 0.05, 12, 0.3


@dataclass(eq=False)
class Client:
    share: float = 0.0  # Above 0 it is an evaluator, which needs no credit.
    joins: float = 0.0
    dies: float = float("inf")
    alive: bool = False
    lease: int | None = None
    steps: int = 0  # In this episode.
    calling: bool = False
    limit: int = 0
    collected: int = 0
    ahead: int = 0  # The limit that counts from its next lease on.
    asked: float | None = None
    seconds: float = 0.0


class World:
    """Clients act as actors do, but send each step twice, and late."""

    def __init__(
        self, clients, instances, seed, limit=None, batch=20, max_lag=1, crashes=(), delay=LONGEST_DELAY
    ):
        self.clients, self.rng, self.delay = clients, random.Random(seed), delay
        self.leases, self.credit = Leases(limit), Credit(batch, max_lag, 10**9)
        self.now, self.events, self.order = 0.0, [], itertools.count()
        self.names = itertools.count()
        self.episodes = {}  # By instance: its lease, and the steps left.
        self.calls, self.applied = set(), set()
        self.queued = self.updates = 0
        self.updating, self.longest_wait = False, 0.0
        for _ in range(instances):
            self.attach()
        for client in clients:
            self.after(client.joins, self.join, client)
        for moment in crashes:
            self.after(moment, self.crash)
        self.tick()

    def after(self, seconds, action, *arguments):
        heapq.heappush(self.events, (self.now + seconds, next(self.order), action, arguments))

    def soon(self, action, *arguments):
        self.after(self.rng.choice([0.0002] * 9 + [self.delay]), action, *arguments)

    def run(self, seconds):
        while self.now < seconds:
            self.now, _, action, arguments = heapq.heappop(self.events)
            action(*arguments)
            self.dispatch()
        return self

    def tick(self):
        self.after(0.1, self.tick)

    def attach(self):
        self.episodes[name := next(self.names)] = None
        self.leases.add(name, self.now)

    def crash(self):
        if self.episodes:
            del self.episodes[name := self.rng.choice(sorted(self.episodes))]
            self.leases.remove(name, self.now)
            self.after(0.5, self.attach)

    def join(self, client):
        client.alive = True
        self.credit.join(id(client), 1)
        self.after(max(0, client.dies - self.now), self.die, client)
        self.ask(client)

    def die(self, client):
        client.alive = False
        self.credit.leave(id(client))
        self.leases.leave(client, self.now)

    def ask(self, client):
        if client.alive:
            client.lease, client.calling, client.asked, client.limit = None, False, self.now, client.collected
            grant = self.credit.demand(id(client), wanted=False)
            client.ahead = grant.limit if grant else 0
            self.leases.request(client, client.share, self.now)

    def dispatch(self):
        for lease in self.leases.assign(self.now):
            self.episodes[lease.instance] = [lease, self.rng.randint(1, LONGEST_EPISODE)]
            if not lease.share:
                self.longest_wait = max(self.longest_wait, self.now - lease.client.asked)
            lease.client.asked = None
            self.call(lease, 0)
        held = [lease.instance for lease in map(self.leases.held_by, self.clients) if lease]
        assert len(set(held)) == len(held), "two holders"
        if not self.updating and (steps := self.credit.batch_size(self.queued, self.now)):
            self.credit.begin_update(steps, self.now)
            self.queued, self.updating = self.queued - steps, True
            self.after(0.1, self.credit.progressed, 0.5, self.now + 0.1)
            self.after(0.2, self.updated)
        limits = {actor: grant.limit for actor, grant in self.credit.grants(self.queued, 0, self.now)}
        for client in self.clients:
            client.limit = limits.get(id(client), client.limit)
            if (
                client.alive
                and client.lease
                and not client.calling
                and (client.share or client.limit > client.collected)
            ):
                client.calling, client.steps = True, client.steps + 1
                self.soon(self.step, client, client.lease, client.steps, True)

    def updated(self):
        self.credit.end_update(self.now)
        self.updating, self.updates = False, self.updates + 1

    def step(self, client, number, step, original):
        if original:
            self.after(self.rng.uniform(0, 2), self.step, client, number, step, False)
        if lease := self.leases.begin_step(client, number, step):
            assert (number, step) not in self.applied, "a step was applied twice"
            assert self.episodes[lease.instance][0] is lease, "a step crossed a handover"
            self.applied.add((number, step))
            self.call(lease, 1)
        elif original:
            self.ask(client)

    def call(self, lease, steps):
        assert lease.instance not in self.calls, "two calls at once"
        self.calls.add(lease.instance)
        self.after(STEP, self.answered, lease, steps)

    def answered(self, lease, steps):
        client, leased = lease.client, False
        self.calls.remove(lease.instance)
        client.seconds += STEP
        if episode := self.episodes.get(lease.instance):
            episode[1] -= steps
            leased = self.leases.end_call(lease.instance, self.now, episode_over=not episode[1])
            assert leased or not (client.share and client.alive and episode[1]), (
                "an evaluator's episode was cut"
            )
            if steps and client.alive and not client.share:
                assert self.credit.covers(id(client), 1)
                self.credit.spent(id(client), 1, STEP, self.now)
                client.collected, self.queued = client.collected + 1, self.queued + 1
        if not leased:
            self.soon(self.ask, client)
        elif client.alive:
            client.calling, client.lease, client.steps = False, lease.number, lease.steps
            if not (steps or client.share):
                self.credit.demand(id(client), wanted=True)
                client.limit = max(client.limit, client.ahead)


moments = st.floats(0, 20)
passing = st.builds(Client, st.sampled_from([0, 0, 0.1, 0.5]), moments, moments | st.just(float("inf")))


@settings(max_examples=60)
@given(
    st.lists(passing, max_size=5),
    st.integers(1, 3),
    st.integers(0, 99),
    st.sampled_from([None, 0.01, 0.3]),
    st.sampled_from([1, 7, 40]),
    st.integers(0, 2),
    st.lists(moments, max_size=3),
)
def test_one_holder_no_repeat_no_starvation_and_no_deadlock(
    others, instances, seed, limit, batch, max_lag, crashes
):
    clients = [Client(), *others]
    world = World(clients, instances, seed, limit, batch, max_lag, crashes).run(25)
    updates, seconds = world.updates, [client.seconds for client in clients]
    world.run(65)
    assert world.updates > updates
    assert all(
        client.seconds > before for client, before in zip(clients, seconds, strict=True) if client.alive
    )


@pytest.mark.parametrize("trainers", [1, 3])
@pytest.mark.parametrize("share", [0.1, 0.4])
def test_the_evaluator_gets_its_share_and_trainers_split_the_rest(trainers, share):
    evaluator, *others = clients = [Client(share), *(Client() for _ in range(trainers))]
    World(clients, 1, seed=0, delay=0.001).run(300)
    assert evaluator.seconds / 300 == pytest.approx(share, abs=0.01)
    assert [other.seconds / 300 for other in others] == pytest.approx(
        [(1 - share) / trainers] * trainers, rel=0.1
    )


def lease_to(leases, client, now, share=0.0):
    leases.request(client, share, now)
    (lease,) = leases.assign(now)
    leases.end_call(lease.instance, now, episode_over=False)
    return lease


def one_instance(limit=None):
    leases = Leases(limit)
    leases.add("sim", 0)
    return leases


def test_a_holder_that_resets_keeps_the_instance_until_another_has_waited_long():
    leases = one_instance()
    first = lease_to(leases, "a", 0)
    leases.request("b", 0, 0)
    second = lease_to(leases, "a", 1)
    assert second.client == "a"
    assert leases.begin_step("a", first.number, 1) is None
    assert lease_to(leases, "a", LONG_WAIT).client == "b"


def test_the_limit_takes_an_idle_lease_away_only_for_somebody_who_waits():
    leases = one_instance(limit=5)
    held = lease_to(leases, "a", 0)
    assert leases.assign(100) == []
    assert lease_to(leases, "b", 100).client == "b"
    assert leases.begin_step("a", held.number, 1) is None


def test_beyond_its_share_an_evaluator_gets_what_no_trainer_wants():
    leases = one_instance()
    lease_to(leases, "evaluator", 0, 0.1)
    leases.request("trainer", 0, 0)
    assert lease_to(leases, "evaluator", 10, 0.1).client == "trainer"
    leases.release("trainer", 11)
    assert leases.assign(11 + TRAINER_GRACE / 2) == []
    assert leases.assign(11 + TRAINER_GRACE)[0].client == "evaluator"


def test_an_evaluator_that_goes_ahead_plays_its_episodes_back_to_back():
    leases = one_instance()
    lease_to(leases, "evaluator", 0, 0.1)  # It is far beyond its share by the end of this episode.
    leases.request("trainer", 0, 0)
    leases.release("evaluator", 50)
    for now, more in ((50, True), (60, True), (70, False)):
        leases.request("evaluator", 1, now, ahead=True, more=more)
        assert [each.client for each in leases.assign(now)] == ["evaluator"]
        leases.end_call("sim", now + 9.5, episode_over=True)
        leases.release("evaluator", now + 9.5)
        assert [each.client for each in leases.assign(now + 9.5)] == ([] if more else ["trainer"])


@pytest.mark.parametrize("leaves", [True, False])
def test_an_instance_is_not_kept_for_an_evaluator_that_does_not_come_back(leaves):
    leases = one_instance()
    leases.request("evaluator", 1, 0, ahead=True, more=True)
    leases.assign(0)
    leases.request("trainer", 0, 0)
    leases.end_call("sim", 5, episode_over=True)
    if leaves:
        leases.leave("evaluator", 5)
    assert leases.assign(5 if leaves else 5 + TRAINER_GRACE)[0].client == "trainer"
