"""Plain envs. They step in turn, except that one that mostly waits gets a thread, and holds nobody up.

An env stays on the thread that built it, so one that comes to wait only later is built again on a new one.
"""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from greenroom_actor.pools.instance import Instance, close_all
from greenroom_actor.pools.pool import Outcome, Pool, Round, Row
from greenroom_actor.pools.threads import Events
from greenroom_actor.pools.waits import WORTH_A_THREAD, WaitWatch, clocks
from greenroom_core.base import limits
from greenroom_core.base.arrays import Array
from greenroom_core.envs import contract
from greenroom_core.envs.forms import Env, spaces_of, time_limit
from greenroom_core.envs.handle_env import LOST, HandleEnv
from greenroom_core.protocol.messages import SourceFile
from greenroom_core.spaces import packing
from greenroom_core.spaces.kinds import Box, Discrete
from greenroom_core.supervision.activity import Activity, Call


class _Event(NamedTuple):
    round: int
    env: int
    seen: Array
    info: Any
    row: Row | None = None  # None for a reset.
    lost: bool = False
    stage: int = 0  # Of a reset.


class ListPool(Pool):
    def __init__(self, envs: Sequence[Env | Instance], activity: Activity, stepping: str = "auto") -> None:
        self._instances = [Instance.of(env, activity) for env in envs]
        first = self._instances[0].env
        super().__init__(spaces_of(first), len(envs))
        self._activity, self.time_limit = activity, time_limit(first)
        # A factory may wrap a handle. In turn with others it would wait for a lease that they hold.
        self.leased = isinstance(first.unwrapped, HandleEnv)
        # Waiting for a lease is not a hang, and the host times the simulator's calls itself.
        self._watch = Activity() if self.leased else activity
        for instance in self._instances if self.leased or stepping == "independent" else ():
            instance.give_thread()
        self._look_at_instances()
        watching = stepping == "auto" and 1 < self.size <= limits.THREADED_ENVS
        self._waits = WaitWatch(self.size, watching=watching)
        self._events: Events[_Event] = Events()
        self._round, self._once = 0, False
        self._playing, self._ready = np.ones(self.size, bool), np.zeros(self.size, bool)

    def _look_at_instances(self) -> None:
        self._envs: list[Env] = [instance.env for instance in self._instances]
        self._mask_methods = [contract.mask_method(env) for env in self._envs]
        self._hosted = [env.unwrapped for env in self._envs if isinstance(env.unwrapped, HandleEnv)]
        self._handles = [env.handle for env in self._hosted]
        self._threaded = {env for env, instance in enumerate(self._instances) if instance.thread}

    @property
    def independent(self) -> bool:
        return bool(self._threaded)

    @property
    def code(self) -> tuple[SourceFile, ...]:
        return self._handles[0].code if self.leased else ()

    @property
    def busy(self) -> bool:
        return self.independent and bool((self._playing & ~self._ready).any())

    def ready(self) -> Array:
        return (self._playing & self._ready).nonzero()[0]

    def begin(self, seed: int, scoring: Round | None = None) -> None:
        self._move()
        self._begin_draws(seed, scoring)
        self._rng = np.random.default_rng([seed, 1])
        self._round, self._once, self.stepping = self._round + 1, bool(scoring), 0
        self._playing = np.arange(self.size) < (scoring.episodes if scoring else self.size)
        self._ready[:] = False
        for hosted in self._hosted:
            hosted.eval_share = scoring.share if scoring else 0.0
        events: list[_Event] = []
        for env in self._playing.nonzero()[0].tolist():
            self._call(env, events, self._reset, seed + env)
        self._apply(events)

    def step(self, envs: Array, actions: Array, wait: float = 0.05) -> Outcome:
        space, rows = self.spaces.action, range(len(envs))
        self._waits.next_step()
        each = (
            actions if isinstance(space, Discrete) else [packing.unpack(space, actions[i, ...]) for i in rows]
        )
        outcome = self._step_apart(envs, each, wait) if self._threaded else self._step_in_turn(envs, each)
        # A score's episodes are played out first.
        if not self._once and (moved := self._move()):
            outcome.broken.update(self._restart(moved, seeded=True))
        return outcome

    def _step_apart(self, envs: Array, actions: Iterable[Any], wait: float) -> Outcome:
        events: list[_Event] = []
        self._ready[envs] = False
        self.stepping += len(envs)
        for env, action in zip(envs.tolist(), actions, strict=True):
            self._call(env, events, self._step, action)
        return self._apply(events + self._events.take(0 if events else wait))

    def _step_in_turn(self, envs: Array, actions: Iterable[Any]) -> Outcome:
        """A light env takes a few microseconds, so the usual step makes no object and calls no helper.

        The pool changes only once all have stepped, in case one raises.
        """
        space, all_envs, methods = self.spaces.observation, self._envs, self._mask_methods
        shape, dtype = (space.shape, space.dtype) if isinstance(space, Box) else (None, None)
        after = np.empty_like(self.observations) if len(envs) == self.size else self.observations.copy()
        enter, suspects, stepping, array = self._watch.enter, self._waits.suspects, Call.STEP, np.ndarray
        rewards, (terminated, truncated) = list[float](), np.zeros((2, len(envs)), bool)
        finals: dict[int, Array] = {}
        infos: dict[int, Any] = {}
        ends: list[_Event] = []
        started = perf_counter()
        for env, action in zip(envs.tolist(), actions, strict=True):
            before = clocks() if env in suspects else None
            enter(stepping)
            result: Any = all_envs[env].step(action)
            if type(result) is not tuple or len(result) != 5:
                result = contract.step_result(result)
            seen, reward, ended, cut, info = result
            rewards.append(reward if isinstance(reward, float) else contract.reward(reward))
            if methods[env] or type(info) is not dict or info:
                infos[env] = contract.with_mask(info, methods[env])
            if type(seen) is not array or seen.dtype != dtype or seen.shape != shape:
                seen = contract.observation(seen, space)
            after[env] = seen
            if ended:
                terminated[len(rewards) - 1] = True
            elif cut:
                truncated[len(rewards) - 1], finals[env] = True, seen.copy()
            if (ended or cut) and not self._once:
                self._reset(self._round, env, 0, ends.append)
            now = perf_counter()
            if before or now - started >= WORTH_A_THREAD:
                self._waits.called(env, now - started, before)
            started = now
        self._watch.leave()

        if self._once and len(over := envs[terminated | truncated]):
            after[over], self._playing[over], self._ready[over] = self.observations[over], False, False
        self.observations = after
        if self._banned is not None:
            self._banned[envs] = False
        was_reset = {event.env for event in ends}
        for env, info in infos.items():
            self.infos.add(info)
            if env not in was_reset and self._ready[env]:
                self._read_info(env, info)
        for event in ends:
            self._show(event)
        return Outcome(envs, np.array(rewards, np.float64), terminated, truncated, finals)

    def cut_off(self, envs: list[int]) -> Outcome:
        return Outcome.of([], {}, self._restart(envs, seeded=False))

    def _move(self) -> list[int]:
        moved = self._waits.take_found()
        for env in moved:
            self._instances[env].give_thread()
        if moved:
            self._look_at_instances()
        return moved

    def _restart(self, envs: list[int], *, seeded: bool) -> dict[int, Array]:
        """Returns what they showed last."""
        last_seen, events = {env: self.observations[env].copy() for env in envs}, list[_Event]()
        self._ready[envs] = False
        for env in envs:
            self._call(env, events, self._reset, int(self._rng.integers(2**31)) if seeded else None)
        self._apply(events)
        return last_seen

    def retire(self, envs: Array) -> None:
        self._playing[envs] = False
        for env in envs.tolist() if self.leased else ():
            self._handles[env].release()

    def close(self) -> None:
        for handle in self._handles:  # That ends its thread's wait for a lease.
            handle.close()
        close_all(self._instances, self._activity)

    def _call(self, env: int, events: list[_Event], call: Callable[..., None], *arguments: Any) -> None:
        if env in self._threaded:
            job = functools.partial(call, self._round, env, env + 1, self._events.post, *arguments)
            self._events.run(self._instances[env].thread, job)
            return
        before, started = clocks() if env in self._waits.suspects else None, perf_counter()
        call(self._round, env, 0, events.append, *arguments)
        self._waits.called(env, perf_counter() - started, before)

    def _reset(
        self, round: int, env: int, slot: int, post: Callable[[_Event], None], seed: int | None = None
    ) -> None:
        options = self.options  # Another thread may change them meanwhile.
        seen, info = contract.reset(self._envs[env], seed, self._draw(options, env), self._watch, slot)
        post(_Event(round, env, *self._copied(env, seen, info), stage=options.stage))

    def _step(self, round: int, env: int, slot: int, post: Callable[[_Event], None], action: Any) -> None:
        seen, reward, ended, cut, info = contract.step(self._envs[env], action, self._watch, slot)
        row = (env, contract.reward(reward), bool(ended), bool(cut) and not ended)
        lost = self.leased and isinstance(info, Mapping) and LOST in info
        post(_Event(round, env, *self._copied(env, seen, info), row, lost))
        if (ended or cut) and not self._once:
            self._reset(round, env, slot, post)

    def _copied(self, env: int, seen: Any, info: Any) -> tuple[Array, Any]:
        method = self._mask_methods[env]
        empty = type(info) is dict and not info  # The usual case, for which a test for Mapping is too slow.
        info = contract.with_mask(info, method) if method or not empty else None
        return contract.observation(seen, self.spaces.observation).copy(), info

    def _apply(self, events: list[_Event]) -> Outcome:
        rows, finals, broken = [], {}, {}
        for event in events:
            round, env, seen, info, row, lost, _ = event
            if round != self._round:
                continue
            self.stepping -= row is not None
            if lost:
                broken[env] = self.observations[env].copy()
            elif row:
                rows.append(row)
                if info:
                    self.infos.add(info)
                if row[3]:
                    finals[env] = seen
            if not (row and (row[2] or row[3])):
                self._show(event)
            elif self._once:
                self._playing[env] = False
        return Outcome.of(rows, finals, broken)

    def _show(self, event: _Event) -> None:
        """The env awaits an action."""
        env = event.env
        self.observations[env], self._ready[env] = event.seen, True
        if event.stage:
            self.stages[env] = event.stage
        if event.info or self._banned is not None:
            self._read_info(env, event.info)
