"""A world in this process, with the calls of a simulator's handle, so that one pool serves both."""

import json
import queue
from dataclasses import dataclass
from typing import Any

import numpy as np

from greenroom_actor.pools.instance import Instance, close_all
from greenroom_core.base.arrays import Array
from greenroom_core.envs.forms import AgentStep, World
from greenroom_core.protocol.sim_messages import Frame, Reset
from greenroom_core.spaces import packing
from greenroom_core.supervision.activity import SLOTS, Activity


@dataclass(eq=False)
class LocalFrame(Frame):
    infos: tuple[dict[str, Any], ...] = ()  # They need no trip through JSON.


class LocalWorld:
    """`others` are the worlds that `another` gives out. Its calls are for `thread`, or else the main one."""

    name, code = "a world", ()

    def __init__(self, instance: Instance, activity: Activity, others: list[Instance], slot: int = 1) -> None:
        self._instance, self._activity, self._others, self._slot = instance, activity, others, slot
        self._world: World = self._instance.env
        self.thread = self._instance.thread
        self._actions: queue.SimpleQueue[Array] = queue.SimpleQueue()
        self._acting: list[str] = []

    def another(self) -> "LocalWorld":
        return LocalWorld(
            self._others.pop(0), self._activity, self._others, 2 + len(self._others) % (SLOTS - 2)
        )

    def reset(self, request: Reset) -> Frame:
        seed, options = None if request.continues else request.seed, json.loads(request.options or "null")
        return self._frame(self._world.reset(seed, options, self._activity, self._slot))

    def start_step(self, actions: Array) -> None:
        self._actions.put(actions)

    def finish_step(self) -> Frame:
        rows, space = self._actions.get(), self._world.spaces.action
        actions = {agent: packing.unpack(space, rows[i, ...]) for i, agent in enumerate(self._acting)}
        return self._frame(self._world.step(actions, self._activity, self._slot))

    def _frame(self, report: dict[str, AgentStep]) -> Frame:
        seen, rewards, ended, cut, infos = zip(*report.values(), strict=True)
        frame = LocalFrame(
            0, tuple(report), np.array(seen), rewards, ended, cut, self._world.over, "", 0, infos=infos
        )
        self._acting = frame.acting
        return frame

    def release(self) -> None:
        pass

    def close(self) -> None:
        unused, self._others[:] = list(self._others), []
        close_all([self._instance, *unused], self._activity)
