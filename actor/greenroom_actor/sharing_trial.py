"""Finds out whether two instances of an env disturb each other in one process.

The start of an episode is played alone, and then again while a second instance steps in between. Every
action is the policy's.
"""

import contextlib
import itertools
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from greenroom_actor.list_pool import LONG_WAIT, mostly_waited
from greenroom_actor.player import Player
from greenroom_actor.pool import NOBODY, Pool, Round
from greenroom_core import global_generators
from greenroom_core.arrays import Array
from greenroom_core.machine import times_blocked
from greenroom_core.supervision import child

_FEWEST_STEPS, _MOST_STEPS, _SECONDS, _MOST_BYTES = 3, 300, 0.05, 2**24
# An env that does not repeat itself must differ so often beside another, and never alone, to be believed.
_REPEATS = 3


@dataclass(frozen=True)
class Timing:
    """Seconds. Those of a step are medians."""

    reset: float
    step: float
    computing: float
    slowest_step: float
    waits: bool


class SharingTrial:
    """`policy` acts as an ActingPolicy does. `options` are for each reset."""

    def __init__(self, policy: Any, seed: int, options: dict[str, Any] | None, *, sampled: bool) -> None:
        self._policy, self._seed, self._options, self._sampled = policy, seed, options, sampled
        self._laps: list[tuple[float, float, bool]] = []
        self._first: Array = np.zeros((0, 0))

    def time_alone(self, pool: Pool) -> Timing:
        """The first thing to call, before there is a second instance."""
        own, blocked, started = time.thread_time(), times_blocked(), time.perf_counter()
        steps = self._play(pool, self._seed)
        rows = [next(steps)]
        reset, deadline = time.perf_counter() - started, time.perf_counter() + _SECONDS
        stalls = reset > LONG_WAIT and mostly_waited(reset, own, blocked)
        for row in itertools.islice(steps, min(_MOST_STEPS, _FEWEST_STEPS + _MOST_BYTES // rows[0].nbytes)):
            rows.append(row)
            if len(rows) > _FEWEST_STEPS and time.perf_counter() > deadline:
                break
        self._first = np.array(rows)
        wall, computing, waited = zip(*self._laps, strict=True)
        middle = statistics.median_low
        return Timing(reset, middle(wall), middle(computing), max(wall), stalls or middle(waited))

    def disturbed(self, pool: Pool, other: Pool) -> bool:
        if _alike(self._first, self._again(pool, other)).all():
            return False
        alone = self._again(pool, None)
        suspects = np.ones(alone.shape[1], bool)
        for _ in range(_REPEATS):
            suspects &= ~_alike(alone, self._again(pool, other))
            if (
                not suspects.any()
                or not (suspects := suspects & _alike(alone, self._again(pool, None))).any()
            ):
                return False
        return True

    def _again(self, pool: Pool, other: Pool | None) -> Array:
        rows, theirs = [], self._play(other, self._seed + 1) if other else iter(())
        for row in itertools.islice(self._play(pool, self._seed), len(self._first)):
            rows.append(row)
            # To share the global generators does no harm.
            with global_generators.kept() if other else contextlib.nullcontext():
                next(theirs, None)
        return np.array(rows)

    def _play(self, pool: Pool, seed: int) -> Iterator[Array]:
        """A row after the reset and after each step: the observation, the reward, and whether it ended."""
        player, rng = Player(pool), np.random.default_rng(seed) if self._sampled else None
        pool.begin(seed, Round(1, self._options, 0.0))
        while pool.busy and not len(pool.ready()):
            pool.step(NOBODY, NOBODY)
        yield np.append(pool.observations[0], [0.0, 0.0])
        while len(envs := pool.ready()) or pool.busy:
            child.leave_if_told()
            actions = (
                self._policy.to_env(player.choose(self._policy, envs, rng).actions) if len(envs) else NOBODY
            )
            own, blocked, cpu, started = (
                time.thread_time(),
                times_blocked(),
                time.process_time(),
                time.perf_counter(),
            )
            outcome = pool.step(envs, actions)
            while pool.stepping and not len(outcome.envs):
                outcome = pool.step(NOBODY, NOBODY)
            wall = time.perf_counter() - started
            self._laps.append((wall, time.process_time() - cpu, mostly_waited(wall, own, blocked)))
            player.saw(outcome)
            for row in np.flatnonzero(outcome.envs == 0):
                over = outcome.terminated[row] or outcome.truncated[row]
                yield np.append(pool.observations[0], [outcome.rewards[row], over])


def _alike(one: Array, other: Array) -> Array:
    """By column, over the steps that both have."""
    one, other = one[: len(other)], other[: len(one)]
    alike: Array = ((one == other) | (np.isnan(one) & np.isnan(other))).all(0)
    return alike
