"""Finds out whether two instances of an env disturb each other in one process.

The start of an episode is played alone, and then again beside a second instance. That steps in between, or
at the same time if it will have a thread. Every action is the policy's.
"""

import contextlib
import itertools
import statistics
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from greenroom_actor.acting.policy_runner import PolicyRunner
from greenroom_actor.pools.pool import NO_ENVS, Pool, Round
from greenroom_actor.pools.threads import OwnThread
from greenroom_actor.pools.waits import LONG_WAIT, mostly_waited
from greenroom_actor.sizing import scratch_files
from greenroom_core.base.arrays import Array
from greenroom_core.base.errors import GreenroomError, UsageError
from greenroom_core.base.machine import times_blocked
from greenroom_core.envs import global_generators
from greenroom_core.envs.reset_options import ResetOptions
from greenroom_core.supervision import child
from greenroom_core.supervision.activity import Activity
from greenroom_core.user_code import env_warnings

_FEWEST_STEPS, _MOST_STEPS, _SECONDS, _MOST_BYTES = 3, 300, 0.05, 2**24
# An env that does not repeat itself must differ so often beside another, and never alone, to be believed.
_REPEATS = 3
_HEAD_STARTS = (0.5, 0.15, 0.85)  # Of a call of the first instance, before the second begins its own.
_UNLIKE_STARTS = 20  # With fewer, two instances could have begun alike by chance.
# Beside a second instance, a call has hung if it takes this long, and this many times what it took alone.
_HANG_SECONDS, _HANG_FACTOR = 5.0, 10

NewPools = Callable[[], Iterable[Pool]]  # One for each of the two instances.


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

    def __init__(self, policy: Any, seed: int, options: ResetOptions, *, sampled: bool) -> None:
        self._policy, self._seed, self._options, self._sampled = policy, seed, options, sampled
        self._step_times: list[tuple[float, float, bool]] = []
        self._first: Array = np.zeros((0, 0))
        self._starts: defaultdict[int, list[bytes]] = defaultdict(list)  # By seed.
        self._choosing, self._other_seed, self._replays = (
            threading.Lock(),
            seed + 1,
            itertools.count(seed + 9),
        )

    def time_alone(self, pool: Pool) -> Timing:
        """The first thing to call, before there is a second instance."""
        own, blocked, started = time.thread_time(), times_blocked(), time.perf_counter()
        steps = self._play(pool, self._seed)
        with scratch_files.watched() as self._scratch:
            rows = [next(steps)]
            reset, deadline = time.perf_counter() - started, time.perf_counter() + _SECONDS
            stalls = reset > LONG_WAIT and mostly_waited(reset, own, blocked)
            for row in itertools.islice(
                steps, min(_MOST_STEPS, _FEWEST_STEPS + _MOST_BYTES // rows[0].nbytes)
            ):
                rows.append(row)
                if len(rows) > _FEWEST_STEPS and time.perf_counter() > deadline:
                    break
        self._first, self._draws = np.array(rows), global_generators.drawn_from()
        wall, computing, waited = zip(*self._step_times, strict=True)
        middle = statistics.median_low
        self._timing = Timing(reset, middle(wall), middle(computing), max(wall), stalls or middle(waited))
        return self._timing

    def short_timeouts(self, activity: Activity, build_seconds: float) -> AbstractContextManager[None]:
        """Instances that disturb each other may well hang, which must not take the usual time to show."""
        alone = (build_seconds, self._timing.reset, self._timing.slowest_step)
        return activity.lower_limits(*(_HANG_SECONDS + _HANG_FACTOR * seconds for seconds in alone))

    def require_independent(self, new_pools: NewPools, *, at_once: bool, scoring: bool) -> None:
        """Raises a UsageError if they disturb each other through a file, and another error if otherwise."""
        try:
            disturbed, file = self._compare(new_pools, at_once=at_once, scoring=scoring)
        except UsageError:
            raise
        except Exception:  # The second one's episode may have failed for reasons of its own.
            self._other_seed += 1
            disturbed, file = self._compare(new_pools, at_once=at_once, scoring=scoring)
        if file and disturbed:
            raise UsageError(about_file(file))
        if file:
            env_warnings.warn("shared file", about_file(file))
        if disturbed:
            raise GreenroomError("The same episode went another way while a second instance was stepping.")

    def shared_file(self, other: Pool) -> Path | None:
        """One that both write and read back. Processes would share it just as well."""
        if not self._scratch:
            return None
        time.sleep(2 * scratch_files.TICK)
        with scratch_files.watched() as theirs:
            for _ in itertools.islice(self._play(other, self._other_seed), len(self._first)):
                pass
        return min(self._scratch & theirs, default=None)

    def disturbed(self, pool: Pool, other: Pool, *, at_once: bool) -> bool:
        """`at_once` needs a second instance with a thread. It hides what depends on the global generators."""
        ways = [self._in_turn] * (self._draws or not at_once) + [self._at_once] * at_once
        return any(self._differs(way, pool, other) for way in ways)

    def _compare(self, new_pools: NewPools, *, at_once: bool, scoring: bool) -> tuple[bool, Path | None]:
        """Whether the two disturb each other, and a file that they share."""
        pool, other = new_pools()  # After a failure, the last ones may still hold calls.
        if other.spaces.difference(pool.spaces):  # That is refused later, by name.
            return False, None
        file, disturbed = self.shared_file(other), True
        with contextlib.suppress(*[Exception] * bool(file)):  # As when one finds it half written.
            disturbed = self.disturbed(pool, other, at_once=at_once)
        if not (disturbed or scoring) and self._copies(pool):
            env_warnings.warn(
                "copies",
                "The env ignores the seed that reset() is given, and all its instances draw the same "
                "random numbers. For more variety, seed its generator in reset().",
            )
        return disturbed, file

    def _copies(self, pool: Pool) -> bool:
        """After `disturbed`: whether both began alike whatever their seeds, though starts never repeat."""
        mine = self._starts[self._seed]
        if mine[0] != self._starts[self._other_seed][0]:
            return False
        while len(set(mine)) == len(mine) < _UNLIKE_STARTS:
            next(self._play(pool, self._seed))
        return len(set(mine)) == len(mine)

    def _differs(self, again: Callable[[Pool, Pool | None], Array], pool: Pool, other: Pool) -> bool:
        if _alike(self._first, again(pool, other)).all():
            return False
        alone = again(pool, None)
        suspects = np.ones(alone.shape[1], bool)
        for _ in range(_REPEATS):
            suspects &= ~_alike(alone, again(pool, other))
            if not suspects.any() or not (suspects := suspects & _alike(alone, again(pool, None))).any():
                return False
        return True

    def _in_turn(self, pool: Pool, other: Pool | None) -> Array:
        rows, theirs = [], self._play(other, self._other_seed) if other else iter(())
        for row in itertools.islice(self._play(pool, self._seed), len(self._first)):
            rows.append(row)
            # To share the global generators does no harm.
            with global_generators.kept() if other else contextlib.nullcontext():
                next(theirs, None)
        return np.array(rows)

    def _at_once(self, pool: Pool, other: Pool | None) -> Array:
        rows, mine = [], self._play(pool, self._seed)
        theirs = self._play(other, self._other_seed) if other else iter(())

        def follow(pause: float) -> None:
            time.sleep(pause)
            next(theirs, None)

        with contextlib.closing(OwnThread()) as thread:
            for number, share in zip(range(len(self._first)), itertools.cycle(_HEAD_STARTS)):
                pause = share * (self._timing.step if number else self._timing.reset)
                if self._draws and number:  # What the second's draws would change must change alone too.
                    global_generators.seed(next(self._replays))
                beside = other and (number or not self._draws) and thread.call(partial(follow, pause))
                row = next(mine, None)
                if beside:
                    beside.result()
                if row is None:
                    break
                rows.append(row)
        return np.array(rows)

    def _play(self, pool: Pool, seed: int) -> Iterator[Array]:
        """A row after the reset and after each step: the observation, the reward, and whether it ended."""
        runner, rng = PolicyRunner(pool), np.random.default_rng(seed) if self._sampled else None
        pool.begin(seed, Round(1, self._options, 0.0))
        while pool.busy and not len(pool.ready()):
            pool.step(NO_ENVS, NO_ENVS)
        self._starts[seed].append(pool.observations[0].tobytes())
        yield np.append(pool.observations[0], [0.0, 0.0])
        while len(envs := pool.ready()) or pool.busy:
            child.leave_if_told()
            actions = NO_ENVS
            if len(envs):
                with self._choosing:
                    actions = np.array(self._policy.to_env(runner.choose(self._policy, envs, rng).actions))
            own, blocked, cpu, started = (
                time.thread_time(),
                times_blocked(),
                time.process_time(),
                time.perf_counter(),
            )
            outcome = pool.step(envs, actions)
            while pool.stepping and not len(outcome.envs):
                outcome = pool.step(NO_ENVS, NO_ENVS)
            wall = time.perf_counter() - started
            self._step_times.append((wall, time.process_time() - cpu, mostly_waited(wall, own, blocked)))
            runner.saw(outcome)
            for row in np.flatnonzero(outcome.envs == 0):
                over = outcome.terminated[row] or outcome.truncated[row]
                yield np.append(pool.observations[0], [outcome.rewards[row], over])


def _alike(one: Array, other: Array) -> Array:
    """By column, over the steps that both have."""
    one, other = one[: len(other)], other[: len(one)]
    alike: Array = ((one == other) | (np.isnan(one) & np.isnan(other))).all(0)
    return alike


def about_file(path: Path) -> str:
    return (
        f"Instances of the env write and read one file, {path}, so they can spoil each other's results, even "
        "in separate processes. Use --shared, or name the file after a parameter `index` of the env."
    )
