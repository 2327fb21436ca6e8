"""The actor: it acts against credit, and sends what happened."""

from time import perf_counter
from typing import NoReturn

import numpy as np

from greenroom_actor.acting.deadlines import Deadlines
from greenroom_actor.acting.fragments import FragmentBuilder
from greenroom_actor.acting.policy_runner import PolicyRunner
from greenroom_actor.link.connection import Connection, Leaving
from greenroom_actor.pools.pool import NO_ENVS, Pool
from greenroom_core.base.timers import Timers
from greenroom_core.network.policy import ActingPolicy
from greenroom_core.protocol import stacks
from greenroom_core.protocol.messages import Assignment
from greenroom_core.supervision.activity import Activity

# A message costs about the same whatever its size, so fragments wait for a grant's end, unless that would
# leave the learner without news of a slow env or make a message unwieldy.
_FLUSH_SECONDS = 0.25
_FLUSH_BYTES = 16 * 2**20
_IDLE_SECONDS = 0.02  # With no env to act in for this long, credit goes back.
_LEAVE_SECONDS = 2.0  # For the steps in progress.
_WAIT_SECONDS, _WAIT_FOR_BOTH_SECONDS = 0.05, 0.002


class Actor:
    def __init__(self, pool: Pool, assignment: Assignment, activity: Activity, timers: Timers) -> None:
        self._pool, self._activity, self._timers = pool, activity, timers
        self._rng = np.random.default_rng(assignment.seed)
        self._seed = int(self._rng.integers(2**31 - pool.size))  # Some envs need seeds that fit int32.
        self._fragment = FragmentBuilder(pool, assignment.shaping)
        self._runner = PolicyRunner(pool)
        self._deadlines = Deadlines() if assignment.realtime else None
        self._policy: ActingPolicy | None = None
        self._has_env_at = perf_counter()
        if not assignment.realtime:  # That one's clock must not start before there is a policy.
            pool.begin(self._seed)

    def serve(self, learner: Connection) -> NoReturn:
        pool, fragment, grants = self._pool, self._fragment, learner.pending
        collected, due = 0, False
        fragment.open_stream()
        self._timers.switch("messages")
        try:
            while True:
                learner.poll()
                policy = learner.policy
                if policy and self._deadlines and not self._policy:
                    pool.begin(self._seed)
                self._policy = policy or self._policy
                while grants and (collected >= grants[0].limit or grants[0].demands != learner.demands):
                    grants.popleft()
                funded = bool(
                    grants and policy and (self._deadlines or policy.version >= grants[0].min_version)
                )

                if due and funded and pool.independent:  # The envs can work while the fragment goes out.
                    collected += self._step(act=True, record=True, wait=0)
                if due:
                    self._flush(learner)
                elif self._deadlines and self._policy:
                    collected += self._step(act=True, record=funded)
                elif funded or pool.busy:
                    collected += self._step(act=funded, record=True)
                else:
                    with self._timers("wait/weights" if grants else "wait/credit" if policy else "start"):
                        learner.poll(wait=True)

                # In real time the credit is kept, or each episode's first step would come before it.
                idle = pool.busy and perf_counter() - self._has_env_at >= _IDLE_SECONDS
                wanted = not idle or self._deadlines is not None
                if wanted != (learner.demands % 2 == 0):
                    self._flush(learner)
                    learner.demand(wanted=wanted)
                # Steps in progress belong with the grant that started them, unless there is another.
                spent = not grants or collected >= grants[0].limit
                whole = not pool.stepping or len(grants) > 1 or self._deadlines is not None
                ripe = fragment.seconds > _FLUSH_SECONDS or fragment.bytes > _FLUSH_BYTES
                due = fragment.steps > 0 and ((spent and whole) or ripe)
        except Leaving:
            deadline = perf_counter() + _LEAVE_SECONDS
            while pool.stepping and not self._deadlines and perf_counter() < deadline:
                self._step(act=False, record=True)
            raise
        finally:
            self._flush(learner)  # Whether we were told to leave or the env raised, these steps are good.

    def step_offline(self) -> bool:
        """Takes a step without a learner, if the env cannot pause."""
        if must_step := bool(self._deadlines and self._policy):
            self._step(act=True, record=False)
        return must_step

    def _step(self, *, act: bool, record: bool, wait: float = _WAIT_SECONDS) -> int:
        """Returns the steps that it added to the fragment."""
        pool, policy, switch = self._pool, self._policy, self._timers.switch
        started, ready = switch("inference", act), pool.ready()
        choices, for_env = None, NO_ENVS
        if act and policy and len(ready):
            choices = self._runner.choose(policy, ready, self._rng)
            for_env = policy.to_env(choices.actions)
            self._fragment.before_step(ready)
        working = bool(choices or pool.stepping)
        idle = "wait/credit" if len(ready) else "wait/lease" if pool.leased else "env"
        acted = switch(("simulator" if pool.leased else "env") if working else idle)
        if not working and acted - self._has_env_at < _IDLE_SECONDS:
            wait = min(wait, _IDLE_SECONDS)
        # With an env that lacks only credit, the learner's stream must be looked at soon.
        wait = _WAIT_FOR_BOTH_SECONDS if len(ready) and not choices else wait
        outcome = pool.step(ready if choices else NO_ENVS, for_env, wait)
        stepped = switch("encode", 0)
        self._runner.saw(outcome)
        steps = self._fragment.add(choices, outcome, record=record)
        self._activity.add_steps(steps, surplus=len(outcome.envs) - steps)
        if not self._activity.finished_something and (outcome.terminated | outcome.truncated).any():
            self._activity.finish_something()
        if self._deadlines:
            self._fragment.missed_deadlines += self._deadlines.acted(ready, acted)
            self._deadlines.ended(outcome.episodes_over())
        if blown_up := self._fragment.bad_numbers.given_up():
            self._cut_off(blown_up)
        if working or len(ready):
            self._has_env_at = stepped
        recorded = switch("messages", 0)
        self._fragment.seconds += (recorded - started) * (working and record)
        return steps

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
