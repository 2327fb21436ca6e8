"""The actor's grant logic, with a made-up pool and fragment, and on a virtual clock."""

import random
from collections import Counter, deque
from dataclasses import dataclass

import pytest

from greenroom_actor.acting.grants import FRAGMENT_BYTES, FRAGMENT_SECONDS, IDLE_SECONDS, Grants, Move
from greenroom_core.protocol.messages import Grant


@dataclass
class Envs:
    stepping: int = 0
    busy: bool = False
    independent: bool = False


@dataclass
class Fragment:
    steps: int = 0
    seconds: float = 0.0
    bytes: int = 0


class Rig:
    def __init__(self, *given, realtime=False, demands=0, **envs):
        self.envs, self.fragment = Envs(**envs), Fragment()
        self.grants = Grants(self.envs, self.fragment, realtime=realtime, demands=demands)
        for grant in given:
            self.grants.add(grant)

    def move(self, steps=0, version=0, idle=0.0, running=False):
        """Makes the next move, which records `steps`."""
        move = self.grants.next_move(version, running)
        self.fragment.steps += steps
        if move in (Move.SEND, Move.ACT_AND_SEND):
            vars(self.fragment).update(vars(Fragment()))
        self.demanded = self.grants.moved(steps, idle)
        return move


def test_it_waits_for_credit_and_for_weights_as_new_as_the_grant_names():
    rig = Rig()
    assert (rig.move(version=9), rig.grants.has_credit) == (Move.WAIT, False)
    rig.grants.add(Grant(8, min_version=3))
    assert [rig.move(version=version) for version in (None, 2)] == [Move.WAIT] * 2
    assert rig.grants.has_credit
    assert rig.move(version=3) is Move.ACT


def test_any_credit_allows_a_step_in_every_env_and_the_overdraft_counts_against_later_grants():
    rig = Rig(Grant(5, 0))
    assert [rig.move(4), rig.move(4), rig.move(), rig.move()] == [Move.ACT, Move.ACT, Move.SEND, Move.WAIT]
    rig.grants.add(Grant(8, 0))
    assert rig.move() is Move.WAIT
    rig.grants.add(Grant(9, 0))
    assert rig.move(4) is Move.ACT


def test_each_grant_names_its_own_weights():
    rig = Rig(Grant(4, 0), Grant(8, 1))
    assert [rig.move(4), rig.move(), rig.move()] == [Move.ACT, Move.SEND, Move.WAIT]
    assert rig.move(4, version=1) is Move.ACT


def test_steps_in_progress_go_out_with_the_grant_that_started_them():
    rig = Rig(Grant(2, 0), independent=True, busy=True, stepping=1)
    assert [rig.move(2), rig.move()] == [Move.ACT, Move.FINISH_STEPS]
    assert rig.grants.next_move(0, running=False) is Move.FINISH_STEPS
    rig.envs.stepping, rig.envs.busy = 0, False
    rig.grants.moved(1, 0.0)
    assert [rig.move(), rig.move()] == [Move.SEND, Move.WAIT]


@pytest.mark.parametrize(("independent", "sending"), [(True, Move.ACT_AND_SEND), (False, Move.SEND)])
def test_with_another_grant_envs_that_can_work_on_while_the_fragment_goes_out(independent, sending):
    rig = Rig(Grant(2, 0), Grant(9, 0), independent=independent, stepping=int(independent))
    assert [rig.move(2), rig.move(), rig.move(1)] == [Move.ACT, sending, Move.ACT]


@pytest.mark.parametrize(("size", "limit"), [("seconds", FRAGMENT_SECONDS), ("bytes", FRAGMENT_BYTES)])
def test_an_old_or_large_fragment_does_not_wait_for_the_end_of_its_grant(size, limit):
    rig = Rig(Grant(1000, 0))
    setattr(rig.fragment, size, limit)
    assert rig.move(1) is Move.ACT
    setattr(rig.fragment, size, limit + 1)
    assert [rig.move(1), rig.move(), rig.move(1)] == [Move.ACT, Move.SEND, Move.ACT]


@pytest.mark.parametrize(("asked", "limit"), [(2.0, 2.0), (0.01, FRAGMENT_SECONDS)])
def test_the_learner_can_ask_for_fewer_fragments_and_not_for_more(asked, limit):
    rig = Rig(Grant(1000, 0, fragment_seconds=asked))
    rig.fragment.seconds = limit
    assert [rig.move(1), rig.move(1)] == [Move.ACT, Move.ACT]
    rig.fragment.seconds = limit + 0.01
    assert [rig.move(1), rig.move()] == [Move.ACT, Move.SEND]


def test_credit_goes_back_during_a_wait_for_a_lease_and_only_a_later_grant_counts():
    rig = Rig(Grant(100, 0), busy=True)
    rig.move(idle=IDLE_SECONDS / 2)
    assert not rig.demanded
    rig.move(idle=IDLE_SECONDS)
    assert rig.demanded and not rig.grants.wanted
    assert rig.move(idle=60) is Move.FINISH_STEPS and not rig.demanded
    rig.envs.busy = False
    rig.move()
    assert rig.demanded and rig.grants.wanted
    rig.grants.add(Grant(200, 0))  # It was on its way.
    assert rig.move() is Move.WAIT
    rig.grants.add(Grant(10, 0, demands=2))
    assert rig.move(1) is Move.ACT


@pytest.mark.parametrize("late", [False, True])
def test_a_grant_that_was_sent_ahead_counts_from_the_next_lease_on(late):
    rig, ahead = Rig(Grant(100, 0), busy=True), Grant(1, 0, demands=2)
    rig.move(idle=60)
    if not late:
        rig.grants.add(ahead)
    assert rig.move(idle=60) is Move.FINISH_STEPS
    rig.envs.busy = False
    rig.move()
    assert rig.demanded
    if late:
        rig.grants.add(ahead)
    assert [rig.move(1), rig.move(), rig.move()] == [Move.ACT, Move.SEND, Move.WAIT]


def test_a_fragment_is_sent_once_when_credit_goes_back_just_then():
    rig = Rig(Grant(1, 0), busy=True)
    assert [rig.move(1), rig.move(idle=60), rig.move(idle=60)] == [Move.ACT, Move.SEND, Move.FINISH_STEPS]


def test_a_long_wait_for_credit_gives_nothing_back():
    rig = Rig()
    assert rig.move(idle=60) is Move.WAIT and not rig.demanded


def test_demands_from_before_it_began_count():
    assert Rig(Grant(9, 0), demands=2).move() is Move.WAIT
    assert Rig(Grant(9, 0, demands=2), demands=2).move() is Move.ACT


def test_in_real_time_it_keeps_its_credit_and_never_waits_once_the_env_runs():
    rig = Rig(realtime=True)
    assert rig.move(version=None) is Move.WAIT
    rig.envs.busy, rig.envs.stepping = True, 1
    assert rig.move(running=True) is Move.ACT_UNRECORDED
    rig.grants.add(Grant(2, min_version=5))
    assert rig.move(version=None, running=True) is Move.ACT_UNRECORDED  # Its weights are an earlier stream's.
    assert rig.move(running=True, idle=60) is Move.ACT and not rig.demanded
    moves = [rig.move(steps, running=True) for steps in (2, 0, 0)]
    assert moves == [Move.ACT, Move.SEND, Move.ACT_UNRECORDED]


class Run:
    """An actor whose envs step on their own and at times lose their lease, and a learner some way off."""

    TICK = 0.004

    def __init__(self, seed, realtime):
        self.rng, self.realtime = random.Random(seed), realtime
        self.size = self.rng.randint(1, 6)
        self.envs, self.fragment = Envs(independent=True), Fragment()
        self.grants = Grants(self.envs, self.fragment, realtime=realtime)
        self.to_actor, self.to_learner, self.delivered = deque(), deque(), []
        self.version, self.leased, self.idle, self.recorded, self.demands = None, True, 0.0, 0, 0
        self.received = self.limit = self.demands_heard = 0  # The learner's books.
        self.moves = Counter()

    def sometimes(self, chance):
        return self.rng.random() < chance

    def learner(self):
        while self.to_learner and self.sometimes(0.5):
            if (message := self.to_learner.popleft()) == "demand":
                self.demands_heard, self.limit = self.demands_heard + 1, self.received
            else:
                self.received += message
        if self.sometimes(0.2):
            self.version = 0 if self.version is None else self.version + 1
        if self.demands_heard % 2 == 0 and self.limit < self.received + 10 and self.sometimes(0.3):
            self.limit = max(self.limit, self.received) + self.rng.randint(1, 30)
            newest = (self.version or 0) + self.rng.randint(0, 2)
            self.to_actor.append(Grant(self.limit, newest, self.demands_heard))

    def actor(self):
        while self.to_actor and self.sometimes(0.5):
            self.delivered.append(self.to_actor.popleft())
            self.grants.add(self.delivered[-1])
        running = self.realtime and self.version is not None
        move = self.grants.next_move(self.version, running)
        self.moves[move] += 1
        self.check(move, running)
        steps = 0 if move in (Move.SEND, Move.WAIT) else self.step(move)
        if move in (Move.SEND, Move.ACT_AND_SEND):
            self.send()
        if self.grants.moved(steps, self.idle):
            self.send()
            self.to_learner.append("demand")
            self.demands += 1
        waits_for_lease = self.envs.busy and self.idle >= IDLE_SECONDS
        assert self.grants.wanted == (self.demands % 2 == 0) == (self.realtime or not waits_for_lease)

    def check(self, move, running):
        live = [
            each for each in self.delivered if each.demands == self.demands and each.limit > self.recorded
        ]
        allowed = live and self.version is not None and (self.realtime or self.version >= live[0].min_version)
        if move in (Move.SEND, Move.ACT_AND_SEND):
            assert self.fragment.steps
        if move is not Move.SEND:
            assert (move in (Move.ACT, Move.ACT_AND_SEND)) == bool(allowed)
        if move is Move.ACT_UNRECORDED:
            assert running and not self.fragment.steps
        if move is Move.WAIT:  # The learner may be waiting for just these steps.
            assert not (running or self.envs.busy or (self.fragment.steps and not live))

    def step(self, move):
        envs = self.envs
        if move is not Move.FINISH_STEPS and self.leased:
            envs.stepping = self.size
        self.idle = 0.0 if self.leased else self.idle + self.TICK
        finished = self.rng.randint(0, envs.stepping)
        envs.stepping -= finished
        if not envs.stepping and self.sometimes(0.1):
            self.leased = not self.leased
        envs.busy = bool(envs.stepping) or not self.leased
        steps = 0 if move is Move.ACT_UNRECORDED else finished
        self.recorded += steps
        self.fragment.steps += steps
        self.fragment.seconds += self.rng.choice([self.TICK, 0.1]) * bool(steps)
        return steps

    def send(self):
        self.to_learner.append(self.fragment.steps)
        vars(self.fragment).update(vars(Fragment()))


@pytest.mark.parametrize("realtime", [False, True])
def test_the_rules_hold_whatever_the_order_of_events(realtime):
    moves, demands = Counter(), 0
    for seed in range(40):
        run = Run(seed, realtime)
        for _ in range(2):
            before = run.received
            for _ in range(400):
                run.learner()
                run.actor()
            assert run.received > before, f"seed {seed} is stuck"
        moves, demands = moves + run.moves, demands + run.demands
    assert set(moves) == set(Move) - {Move.FINISH_STEPS if realtime else Move.ACT_UNRECORDED}
    assert bool(demands) != realtime


def test_room_is_what_is_left_of_the_grants_that_the_weights_are_new_enough_for():
    rig = Rig(Grant(8, min_version=3), Grant(12, min_version=3), Grant(20, min_version=4))
    assert rig.move(steps=5, version=3) is Move.ACT
    assert [rig.grants.room(version) for version in (3, 4)] == [7, 15]
