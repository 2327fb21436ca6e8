"""Scores one version over episodes that are fixed before they start."""

import tomllib
from collections.abc import Callable
from time import perf_counter

import numpy as np

from greenroom_actor.connection import Connection
from greenroom_actor.pools import Pool
from greenroom_core.messages import Evaluate, Score
from greenroom_core.policy import ActingPolicy
from greenroom_core.supervision.pulse import Pulse
from greenroom_core.timers import Timers


def score(pool: Pool, policy: ActingPolicy, task: Evaluate, on_steps: Callable[[int], None]) -> Score:
    """Each env plays one episode a round, since taking the first to finish would favour short episodes."""
    started = perf_counter()
    rng = None if task.deterministic else np.random.default_rng(task.seed)
    returns, lengths, capped = np.zeros(task.episodes), np.zeros(task.episodes, np.int64), 0
    for first in range(0, task.episodes, pool.size):
        options = tomllib.loads(task.reset_options) or None
        pool.begin(task.seed + first, options, once=min(pool.size, task.episodes - first))
        for _ in range(task.max_steps):
            if not len(envs := pool.ready()):
                break
            outcome = pool.step(envs, policy.act(pool.observations[envs], rng))
            returns[first:][outcome.envs] += outcome.rewards
            lengths[first:][outcome.envs] += 1
            on_steps(len(outcome.envs))
        capped += len(pool.ready())
    return Score(task.version, returns, lengths, capped, perf_counter() - started)


class Evaluator:
    def __init__(self, pool: Pool, pulse: Pulse, timers: Timers) -> None:
        self._pool, self._pulse, self._timers = pool, pulse, timers

    def serve(self, learner: Connection) -> None:
        """Ends only by an exception."""

        def on_steps(steps: int) -> None:
            self._pulse.add_steps(steps)
            learner.poll()

        while True:
            tasks, policy = learner.orders, learner.policy
            if tasks and policy and policy.version == tasks[0].version:
                with self._timers("score"):
                    learner.send(score(self._pool, policy, tasks.popleft(), on_steps))
            else:
                with self._timers("wait"):
                    learner.poll(wait=True)
