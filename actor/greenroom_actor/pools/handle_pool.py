"""Worlds, behind a handle or in this process. Each agent of each is an env here, so their number varies."""

import heapq
import logging
import time
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from greenroom_actor.pools.local_world import LocalFrame, LocalWorld
from greenroom_actor.pools.pool import Outcome, Pool, Round, Row
from greenroom_actor.pools.replies import Replies
from greenroom_actor.pools.threads import EnvThread, OwnThread
from greenroom_core.base import limits
from greenroom_core.base.arrays import Array
from greenroom_core.base.machine import wake_promptly
from greenroom_core.envs.handle import Handle, options_json, read_info
from greenroom_core.envs.reset_options import ResetOptions
from greenroom_core.protocol.messages import SourceFile
from greenroom_core.protocol.sim_messages import Description, Frame, Lost, Reset
from greenroom_core.spaces.masks import KEY

# gRPC sends from a thread, and the simulator idles until that has had the GIL. No reply comes this soon.
_SEND_SECONDS = 0.0002
# A host on this machine is often woken on the sender's core, and can pass a step on only once that is free.
_PASS_ON_SECONDS = 0.001
_HAND_OVER_SECONDS = 0.003  # Likewise, the next episode begins before the last one's end is recorded.

log = logging.getLogger("greenroom")


@dataclass(eq=False)
class _World:
    """One handle, and the instance that it has leased."""

    handle: Handle | LocalWorld
    thread: EnvThread | None
    envs: dict[str, int] = field(default_factory=dict)  # By agent.
    last_seen: dict[str, int] = field(default_factory=dict)  # By agent, the longest absent first.
    acting: list[int] = field(default_factory=list)
    frames: int = 0
    call: str | None = None
    given: ResetOptions = field(default_factory=ResetOptions)  # At its last reset.
    ended: int = 0  # Agents' episodes since then.

    @classmethod
    def of(cls, handle: Handle | LocalWorld) -> "_World":
        return cls(handle, handle.thread if isinstance(handle, LocalWorld) else OwnThread())


class HandlePool(Pool):
    """It holds `handles` handles; unless `exact`, no more than the host has instances."""

    def __init__(
        self,
        first: Handle | LocalWorld,
        found: Description,
        handles: int,
        *,
        exact: bool,
        max_steps: int | None,
    ) -> None:
        super().__init__(found.spaces, 1)
        self.leased, self.time_limit = isinstance(first, Handle), max_steps or 0
        self._many_agents, self._most_worlds, self._max_steps = found.agents, handles, max_steps or 0
        self.worlds = 0 if self.leased else handles
        self._worlds = [_World.of(first)]
        self._wanted_worlds = handles if exact else 1
        self._replies: Replies[_World] = Replies()
        self._free = [0]
        self._scoring: Round | None = None
        self._unstarted: list[int] = []  # The envs of a round that no agent has been given yet.
        self._unfinished: set[int] = set()

    @property
    def _first_handle(self) -> Handle | LocalWorld:
        return self._worlds[0].handle

    @property
    def independent(self) -> bool:
        return self._worlds[0].thread is not None

    @property
    def code(self) -> tuple[SourceFile, ...]:
        return self._first_handle.code

    @property
    def busy(self) -> bool:
        return any(world.call for world in self._worlds)

    def ready(self) -> Array:
        return np.array([env for world in self._worlds for env in world.acting], np.int64)

    def begin(self, seed: int, scoring: Round | None = None) -> None:
        """A round takes one instance. In a world, its episodes are the first that agents start."""
        if self.leased:
            wake_promptly()
        self._rng, self._scoring = np.random.default_rng(seed), scoring
        self._begin_draws(seed, scoring)
        if scoring is None:
            self._reset(self._worlds[0])
            return
        self._worlds = [_World(self._first_handle, self._worlds[0].thread)]
        episodes = scoring.episodes if self._many_agents else 1
        self._grow(episodes)
        self._unstarted, self._unfinished = list(range(episodes)), set(range(episodes))
        self._free, self.stepping = list(range(episodes, self.size)), 0
        more = scoring.episodes > episodes
        self._reset(
            self._worlds[0], Reset(seed, False, "", scoring.share, self._max_steps, scoring.ahead, more)
        )

    def start(self, actions: Array) -> None:
        """Sends the actions of all ready envs. `step` gives what comes of them."""
        self._send(actions)
        if len(self._worlds) == 1:
            self._replies.pause(_PASS_ON_SECONDS)

    def step(self, envs: Array, actions: Array, wait: float = 0.05) -> Outcome:
        if len(envs):
            (self._send if wait else self.start)(actions)
        rows: list[Row] = []
        finals: dict[int, Array] = {}
        broken: dict[int, Array] = {}
        for world, reply in self._replies.take(wait):
            if world in self._worlds:
                self._receive(world, reply, rows, finals, broken)
        if rows and self.leased and len(self._worlds) == 1 and self._worlds[0].call == "reset":
            for world, reply in self._replies.take(_HAND_OVER_SECONDS):
                self._receive(world, reply, rows, finals, broken)
        while not self._scoring and len(self._worlds) < self._wanted_worlds:
            self._worlds.append(_World.of(self._first_handle.another()))
            self._reset(self._worlds[-1])
        return Outcome.of(rows, finals, broken)

    def cut_off(self, envs: list[int]) -> Outcome:
        """A world is reset only if that is asked for all of its agents."""
        broken, asked = {}, set(envs)
        for world in self._worlds:
            if world.acting and asked.issuperset(world.envs.values()):
                for agent, env in list(world.envs.items()):
                    broken[env] = self.observations[env].copy()
                    self._remove_agent(world, agent)
                world.acting = []
                self._reset(world)
        return Outcome.of([], {}, broken)

    def retire(self, envs: Array) -> None:
        self._unfinished -= set(envs.tolist())
        if not self._unfinished:
            self._worlds[0].acting = []
            self._first_handle.release()

    def abandon(self) -> None:
        if not self.leased:
            # Its next round's reset comes after the call in progress, whose reply is ignored.
            return
        self.close()  # That also ends a wait for a lease, and a reply that is on its way is then ignored.
        self._worlds = [_World.of(self._first_handle.another())]
        self._replies = Replies()  # The wait ends in an error, which the next round must not meet.

    def close(self) -> None:
        for world in self._worlds:
            world.handle.close()
            if world.thread:
                world.thread.close()
        self._replies.close()

    def _reset(self, world: _World, request: Reset | None = None) -> None:
        reset = request or Reset(int(self._rng.integers(2**31)), world.frames > 0, max_steps=self._max_steps)
        if (options := self._draw(self.options, self._worlds.index(world))) is not None:
            reset = replace(reset, options=options_json(options))
        world.call, world.given, world.ended = "reset", self.options, 0
        self._replies.reset(world, world.thread, world.handle, reset)

    def _send(self, actions: Array) -> None:
        start = 0
        for world in self._worlds:
            if world.acting:
                self._step(world, actions[start : (start := start + len(world.acting))])

    def _step(self, world: _World, actions: Array) -> None:
        world.call, world.acting = "step", []
        self.stepping += 1
        world.handle.start_step(actions)
        if len(self._worlds) == 1 and isinstance(world.handle, Handle) and not world.handle.direct:
            time.sleep(_SEND_SECONDS)
        self._replies.expect_step(world, world.thread, world.handle)

    def _receive(
        self,
        world: _World,
        reply: Frame | Lost,
        rows: list[Row],
        finals: dict[int, Array],
        broken: dict[int, Array],
    ) -> None:
        self.stepping -= world.call == "step"
        world.call, world.frames = None, world.frames + 1
        if isinstance(reply, Lost):
            log.warning(
                "An episode on %s was cut off: %s", world.handle.name, reply.reason.replace("\n", " ")
            )
        else:
            self._wanted_worlds = max(self._wanted_worlds, min(reply.instances, self._most_worlds))
            self._read(world, reply, rows, finals)
        over = isinstance(reply, Lost) or reply.over or self._needs_options(world)
        for agent, frame in list(world.last_seen.items()):
            if not over and world.frames - frame < limits.LONGEST_ABSENCE:
                break
            broken.setdefault(world.envs[agent], self.observations[world.envs[agent]].copy())
            self._remove_agent(world, agent)
        if self._scoring and (over or not self._unfinished):
            self.retire(np.array(list(self._unfinished), np.int64))
        elif over:
            world.acting = []
            self._reset(world)
        elif not world.acting:
            space = self.spaces.action
            self._step(world, np.zeros((0, *space.shape), space.dtype))

    def _needs_options(self, world: _World) -> bool:
        """Agents may come and go for ever in a world that never ends."""
        staged = self.options.stage and self._many_agents and not self._scoring
        return bool(staged) and self._outdated(world.given, world.ended, max(1, self.most_agents))

    def _read(self, world: _World, frame: Frame, rows: list[Row], finals: dict[int, Array]) -> None:
        if isinstance(frame, LocalFrame):
            infos = frame.infos
        elif self._many_agents:
            self.infos.add(self._info(frame.info))
            infos = tuple(map(self._info, frame.agent_infos)) or ({},) * len(frame.agents)
        else:
            infos = (self._info(frame.info),)
        for agent, seen, reward, ended, cut, info in zip(
            frame.agents,
            frame.observations,
            frame.rewards,
            frame.terminated,
            frame.truncated,
            infos,
            strict=True,
        ):
            if (env := world.envs.get(agent)) is not None:
                rows.append((env, reward, ended, cut))
                self.infos.add(info)
                if cut:
                    finals[env] = seen
                if ended or cut:
                    world.ended += 1
                    self._remove_agent(world, agent)
                    continue
            elif ended or cut:
                continue
            else:
                env = world.envs[agent] = self._free_env()
                self.stages[env] = world.given.stage
            world.last_seen.pop(agent, None)
            world.last_seen[agent], self.observations[env] = world.frames, seen
            world.acting.append(env)
            if info or self._banned is not None:
                self._read_info(env, info)
        self.most_agents = max(self.most_agents, len(world.envs))

    def _info(self, text: str) -> dict[str, Any]:
        """An info can hold whole pictures, and the simulator idles while it is read."""
        return read_info(text) if self.infos.keys or KEY in text or "lives" in text else {}

    def _free_env(self) -> int:
        if self._unstarted:
            return self._unstarted.pop(0)
        if not self._free:
            self._free.append(self.size)
            self._grow(self.size + 1)
        return heapq.heappop(self._free)

    def _remove_agent(self, world: _World, agent: str) -> None:
        env = world.envs.pop(agent)
        del world.last_seen[agent]
        self._unfinished.discard(env)
        if not (self._scoring and env < self._scoring.episodes):
            heapq.heappush(self._free, env)
