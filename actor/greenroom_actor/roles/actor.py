"""The actor: it acts against credit, and sends what happened."""

from time import perf_counter
from typing import NoReturn

import numpy as np

from greenroom_actor.acting.deadlines import Deadlines
from greenroom_actor.acting.fragments import FragmentBuilder
from greenroom_actor.acting.grants import IDLE_SECONDS, Grants, Move
from greenroom_actor.acting.policy_runner import Choices, PolicyRunner
from greenroom_actor.link.connection import Connection, Leaving
from greenroom_actor.pools.handle_pool import HandlePool
from greenroom_actor.pools.pool import NO_ENVS, Outcome, Pool
from greenroom_core.base.timers import Timers
from greenroom_core.network.policy import ActingPolicy
from greenroom_core.protocol import stacks
from greenroom_core.protocol.messages import Assignment
from greenroom_core.supervision.activity import Activity

_LEAVE_SECONDS = 2.0  # For the steps in progress.
_WAIT_SECONDS, _WAIT_FOR_BOTH_SECONDS, _WAIT_FOR_GRANT_SECONDS = 0.05, 0.002, 0.01


class Actor:
    def __init__(self, pool: Pool, assignment: Assignment, activity: Activity, timers: Timers) -> None:
        self._pool, self._activity, self._timers = pool, activity, timers
        self._rng = np.random.default_rng(assignment.seed)
        self._seed = int(self._rng.integers(2**31 - pool.size))  # Some envs need seeds that fit int32.
        self._fragment = FragmentBuilder(pool, assignment.shaping)
        self._bad_numbers = self._fragment.bad_numbers
        self._runner = PolicyRunner(pool)
        self._deadlines = Deadlines() if assignment.realtime else None
        self._policy: ActingPolicy | None = None
        self._running = False  # A real-time env has started, and cannot pause.
        self._has_env_at = perf_counter()
        self._acts_first = isinstance(pool, HandlePool) and pool.leased and not assignment.realtime
        if not assignment.realtime:  # That one's clock must not start before there is a policy.
            pool.begin_training(self._seed)

    def serve(self, learner: Connection) -> NoReturn:
        pool, pending = self._pool, learner.pending
        grants = Grants(pool, self._fragment, realtime=self._deadlines is not None, demands=learner.demands)
        self._fragment.open_stream()
        self._timers.switch("messages")
        try:
            while True:
                learner.poll()
                if learner.options is not pool.options:
                    if learner.options == pool.options:  # After a reconnection. No env needs a reset.
                        learner.options = pool.options
                    pool.options = learner.options
                while pending:
                    grants.add(pending.popleft())
                if (policy := learner.policy) and policy is not self._policy:
                    self._use(policy)

                move, steps = grants.next_move(policy.version if policy else None, self._running), 0
                if move is Move.ACT:
                    room = grants.room(policy.version) if self._acts_first and policy else 0
                    steps = self._step(act=True, record=True, room=room)
                elif move is Move.ACT_UNRECORDED:
                    self._step(act=True, record=False)
                elif move is Move.FINISH_STEPS:
                    steps = self._step(act=False, record=True)
                elif move is Move.WAIT:
                    lacking = "wait/weights" if grants.has_credit else "wait/credit" if policy else "start"
                    with self._timers(lacking):
                        learner.poll(wait=True)
                else:
                    if move is Move.ACT_AND_SEND:
                        steps = self._step(act=True, record=True, wait=0)
                    self._flush(learner)

                if grants.moved(steps, perf_counter() - self._has_env_at):
                    self._flush(learner)
                    learner.demand(wanted=grants.wanted)
        except Leaving:
            deadline = perf_counter() + _LEAVE_SECONDS
            while pool.stepping and not self._deadlines and perf_counter() < deadline:
                self._step(act=False, record=True)
            raise
        finally:
            self._flush(learner)  # Whether we were told to leave or the env raised, these steps are good.

    def step_offline(self) -> bool:
        """Takes a step without a learner, if the env cannot pause."""
        if self._running:
            self._step(act=True, record=False)
        return self._running

    def _use(self, policy: ActingPolicy) -> None:
        if self._deadlines and not self._running:
            self._pool.begin_training(self._seed)
            self._running = True
        self._policy = policy

    def _step(self, *, act: bool, record: bool, wait: float = _WAIT_SECONDS, room: int = 0) -> int:
        """Returns the steps that it added to the fragment. With `room` for more, it starts the next first."""
        pool, policy, switch = self._pool, self._policy, self._timers.switch
        if room and (self._bad_numbers.given_up() or self._fragment.overdue()):
            room = 0  # An env can be cut off only between its steps.
        started, ready = switch("inference", act), pool.ready()
        choices, for_env, any_ready = None, NO_ENVS, len(ready) > 0
        if act and policy and any_ready:
            choices = self._runner.choose(policy, ready, self._rng)
            for_env = policy.to_env(choices.actions)
            self._fragment.before_step(ready)
        working = bool(choices or pool.stepping)
        idle = "wait/credit" if any_ready else "wait/lease" if pool.leased else "env"
        acted = switch(("simulator" if pool.leased else "env") if working else idle)
        if not working and acted - self._has_env_at < IDLE_SECONDS:
            wait = min(wait, IDLE_SECONDS)
        # With an env that lacks only credit, the learner's stream must be looked at soon.
        wait = _WAIT_FOR_BOTH_SECONDS if any_ready and not choices else wait
        if room == 1:  # Likewise, so that the next grant is known before this step ends.
            wait = min(wait, _WAIT_FOR_GRANT_SECONDS)
        outcome = pool.step(ready if choices else NO_ENVS, for_env, wait)
        stepped = switch("encode", 0)
        self._runner.saw(outcome)
        following = self._start_next() if room > len(outcome.envs) else None
        steps = self._fragment.add(choices, outcome, record=record)
        if following:
            self._fragment.before_step(following.envs)
            self._fragment.add(following, Outcome.of([], {}, {}))
        self._activity.add_steps(steps, surplus=len(outcome.envs) - steps)
        if not self._activity.finished_something and (outcome.terminated | outcome.truncated).any():
            self._activity.finish_something()
        if self._deadlines:
            self._fragment.missed_deadlines += self._deadlines.acted(ready, acted)
            self._deadlines.ended(outcome.episodes_over())
        if hopeless := self._bad_numbers.given_up() or self._fragment.overdue():
            self._cut_off(hopeless)
        if working or any_ready or following:
            self._has_env_at = stepped
        recorded = switch("messages", 0)
        self._fragment.seconds += (recorded - started) * (working and record)
        return steps

    def _start_next(self) -> Choices | None:
        """A hosted simulator then works while its last step is recorded."""
        pool, policy = self._pool, self._policy
        if not (isinstance(pool, HandlePool) and policy and len(ready := pool.ready())):
            return None
        self._timers.switch("inference", 0)
        choices = self._runner.choose(policy, ready, self._rng)
        pool.start(policy.to_env(choices.actions))
        self._timers.switch("encode", 0)
        return choices

    def _cut_off(self, envs: list[int]) -> None:
        if ready := sorted(set(envs).intersection(self._pool.ready().tolist())):
            outcome = self._pool.cut_off(ready)
            self._runner.saw(outcome)
            self._fragment.cut_off(outcome)
            if self._deadlines:
                self._deadlines.ended(outcome.episodes_over())

    def _flush(self, learner: Connection) -> None:
        if self._fragment.steps:
            with self._timers("encode"):
                # In real time a step is always under way, so there is no end to wait for.
                fragment = self._fragment.take(unfinished=self._pool.stepping > 0 and not self._deadlines)
                learner.send(stacks.shrink(fragment) if learner.takes_shifted else fragment)
