"""The actor: it acts against credit, and sends what happened."""

from time import perf_counter

import numpy as np

from greenroom_actor.connection import Connection
from greenroom_actor.fragments import FragmentBuilder
from greenroom_actor.pools import Pool
from greenroom_core.policy import ActingPolicy
from greenroom_core.supervision.pulse import Pulse
from greenroom_core.timers import Timers

# A message costs about the same whatever its size, so fragments wait for a grant's end, unless that would
# leave the learner without news of a slow env or make a message unwieldy.
_FLUSH_SECONDS = 0.25
_FLUSH_BYTES = 16 * 2**20


class Actor:
    def __init__(self, pool: Pool, seed: int, pulse: Pulse, timers: Timers) -> None:
        self._pool, self._pulse, self._timers = pool, pulse, timers
        self._rng = np.random.default_rng(seed)
        self._fragment = FragmentBuilder(pool)
        pool.begin(int(self._rng.integers(2**31 - pool.size)))  # Some envs need seeds that fit int32.

    def serve(self, learner: Connection) -> None:
        """Ends only by an exception."""
        fragment, grants, collected = self._fragment, learner.orders, 0
        fragment.open_stream()
        try:
            while True:
                learner.poll()
                while grants and collected >= grants[0].limit:
                    grants.popleft()
                policy = learner.policy
                if not (grants and policy and policy.version >= grants[0].min_version):
                    with self._timers("wait/weights" if grants else "wait/credit"):
                        learner.poll(wait=True)
                    continue
                collected += self._step(policy)
                due = fragment.seconds > _FLUSH_SECONDS or fragment.bytes > _FLUSH_BYTES
                if due or collected >= grants[0].limit:
                    self._flush(learner)
        finally:
            self._flush(learner)  # Whether we were told to leave or the env raised, these steps are good.

    def _step(self, policy: ActingPolicy) -> int:
        started = perf_counter()
        envs = self._pool.ready()
        seen = self._pool.observations[envs]
        actions, log_probs = policy.sample(seen, self._rng)
        for_env = policy.to_env(actions)
        acted = perf_counter()
        outcome = self._pool.step(envs, for_env)
        stepped = perf_counter()
        self._fragment.add(seen, actions, log_probs, np.full(len(envs), policy.version, np.int64), outcome)
        self._pulse.add_steps(len(envs))
        recorded = perf_counter()
        self._timers.add("inference", acted - started)
        self._timers.add("env", stepped - acted)
        self._timers.add("encode", recorded - stepped, 0)
        self._fragment.seconds += recorded - started
        return len(envs)

    def _flush(self, learner: Connection) -> None:
        if self._fragment.steps:
            with self._timers("encode"):
                learner.send(self._fragment.take())
