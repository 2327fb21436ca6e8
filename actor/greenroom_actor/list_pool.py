"""Plain envs. They step in turn, except that one that mostly waits gets a thread, and holds nobody up."""

import contextlib
import dataclasses
import functools
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from greenroom_actor.lanes import Lanes
from greenroom_actor.pool import Outcome, Pool, Round, Row, close_all
from greenroom_core import contract, packing
from greenroom_core.arrays import Array
from greenroom_core.envs import Env, spaces_of, time_limit
from greenroom_core.handle_env import LOST, HandleEnv
from greenroom_core.machine import times_blocked
from greenroom_core.spaces import Discrete
from greenroom_core.supervision.pulse import LANES, Pulse

WORTH_A_THREAD = 0.0005  # A wait shorter than this is cheaper than the handover to a thread and back.
# One wait may have been for the GIL. Over a long run, so may any two in a row.
_WAITS_IN_A_ROW, _WAITS_LATER, _EARLY_STEPS = 2, 10, 50
_ONE_LONG_WAIT = 0.25
_SAMPLE_CALLS = 3  # If so many first calls in a row make one long wait, the other envs are taken to be alike.
_FINISH_SECONDS = 2.0


class _Event(NamedTuple):
    round: int
    env: int
    seen: Array
    info: Any
    row: Row | None = None  # None for a reset.
    lost: bool = False


class ListPool(Pool):
    def __init__(self, envs: Sequence[Env], pulse: Pulse, stepping: str = "auto") -> None:
        super().__init__(spaces_of(envs[0]), len(envs))
        self._envs, self._pulse, self.time_limit = envs, pulse, time_limit(envs[0])
        self._mask_methods = [contract.mask_method(env) for env in envs]
        # A factory may wrap a handle. In turn with others it would wait for a lease that they hold.
        self._handles = [env.unwrapped for env in envs if isinstance(env.unwrapped, HandleEnv)]
        self.leased = bool(self._handles)
        # Waiting for a lease is not a hang, and the host times the simulator's calls itself.
        self._watch = Pulse() if self.leased else pulse
        apart = self.leased or stepping == "independent"
        self._threaded = set(range(min(self.size, LANES - 1)) if apart else ())
        self._measuring = stepping == "auto" and self.size > 1
        self._waits: dict[int, int] = dict.fromkeys(range(self.size), 0)  # Of the envs under suspicion.
        self._stall: list[float] = []  # The seconds of the latest calls in a row that waited, in any env.
        self._lanes: Lanes[_Event] = Lanes()
        self._round, self._once, self._steps = 0, False, 0
        self._playing, self._ready = np.ones(self.size, bool), np.zeros(self.size, bool)

    @property
    def independent(self) -> bool:
        return bool(self._threaded)

    @property
    def busy(self) -> bool:
        return self.independent and bool((self._playing & ~self._ready).any())

    def ready(self) -> Array:
        return (self._playing & self._ready).nonzero()[0]

    def begin(self, seed: int, scoring: Round | None = None) -> None:
        self._round, self._once, self.stepping = self._round + 1, bool(scoring), 0
        self._playing = np.arange(self.size) < (scoring.episodes if scoring else self.size)
        self._ready[:] = False
        for handle in self._handles:
            handle.eval_share = scoring.share if scoring else 0.0
        events: list[_Event] = []
        for env in self._playing.nonzero()[0].tolist():
            self._call(env, events, self._reset, seed + env, scoring.options if scoring else None)
        self._apply(events)

    def step(self, envs: Array, actions: Array, wait: float = 0.05) -> Outcome:
        events: list[_Event] = []
        space = self.spaces.action
        self._ready[envs] = False
        self.stepping += len(envs)
        self._steps += 1
        rows = range(len(envs))
        each = (
            actions if isinstance(space, Discrete) else [packing.unpack(space, actions[i, ...]) for i in rows]
        )
        for env, action in zip(envs.tolist(), each, strict=True):
            self._call(env, events, self._step, action)
        if not self.independent:
            return dataclasses.replace(self._apply(events), envs=envs)
        return self._apply(events + self._lanes.take(0 if events else wait))

    def retire(self, envs: Array) -> None:
        self._playing[envs] = False
        for env in envs.tolist() if self.leased else ():
            self._handles[env].handle.release()

    def close(self) -> None:
        deadline = time.monotonic() + _FINISH_SECONDS
        with contextlib.suppress(Exception):  # An env is not closed under a step, if that can be helped.
            while self._threaded and self.stepping and time.monotonic() < deadline:
                self._apply(self._lanes.take(0.05))
        close_all(self._envs, self._pulse)

    def _call(self, env: int, events: list[_Event], call: Callable[..., None], *arguments: Any) -> None:
        if env in self._threaded:
            self._lanes.submit(
                env, functools.partial(call, self._round, env, env + 1, self._lanes.post, *arguments)
            )
            return
        early = self._steps < _EARLY_STEPS
        suspect = self._measuring and (early or env in self._waits)  # The thread's clock costs a system call.
        cpu, blocked = (time.thread_time(), times_blocked()) if suspect else (0.0, None)
        started = time.perf_counter()
        call(self._round, env, 0, events.append, *arguments)
        seconds = time.perf_counter() - started
        if seconds < WORTH_A_THREAD:
            self._waits.pop(env, None)
            self._stall.clear()
        elif self._measuring:
            waited = suspect and time.thread_time() - cpu < seconds / 2
            waited &= blocked is None or blocked != times_blocked()  # Else the machine is only crowded.
            self._waits[env] = self._waits.get(env, 0) + 1 if waited else 0
            self._stall = [*self._stall, seconds] if waited and early else []
            if len(self._stall) >= _SAMPLE_CALLS and sum(self._stall) > _ONE_LONG_WAIT:
                self._threaded = set(range(min(self.size, LANES - 1)))
            enough = _WAITS_IN_A_ROW if early else _WAITS_LATER
            if self._waits[env] >= enough or (seconds > _ONE_LONG_WAIT and (waited or not suspect)):
                self._threaded |= {env} if env + 1 < LANES else set()

    def _reset(
        self,
        round: int,
        env: int,
        lane: int,
        post: Callable[[_Event], None],
        seed: int | None = None,
        options: Any = None,
    ) -> None:
        seen, info = contract.reset(self._envs[env], seed, options, self._watch, lane)
        post(_Event(round, env, *self._kept(env, seen, info)))

    def _step(self, round: int, env: int, lane: int, post: Callable[[_Event], None], action: Any) -> None:
        seen, reward, ended, cut, info = contract.step(self._envs[env], action, self._watch, lane)
        row = (env, contract.reward(reward), bool(ended), bool(cut) and not ended)
        lost = self.leased and LOST in info
        post(_Event(round, env, *self._kept(env, seen, info), row, lost))
        if (ended or cut) and not self._once:
            self._reset(round, env, lane, post)

    def _kept(self, env: int, seen: Any, info: Any) -> tuple[Array, Any]:
        method = self._mask_methods[env]
        info = contract.with_mask(info, method) if info or method else None
        return contract.observation(seen, self.spaces.observation).copy(), info

    def _apply(self, events: list[_Event]) -> Outcome:
        rows, finals, broken = [], {}, {}
        for round, env, seen, info, row, lost in events:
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
                self.observations[env], self._ready[env] = seen, True
                if info or self._banned is not None:
                    self._note(env, info)
            elif self._once:
                self._playing[env] = False
        return Outcome.of(rows, finals, broken)
