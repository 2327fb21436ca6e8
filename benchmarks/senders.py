"""Many light actors in one process: `senders.py ADDRESS COUNT ENVS STEP_SECONDS SECONDS [older]`.

Each has a connection of its own, and sends what an actor with slow envs would send, at the same times: it
follows the actor's own rules for grants and reports. Its steps are made up, and it receives the weights but
does not run them. An `older` one ignores the learner's wish for fewer messages, as earlier releases do.
All of them stop after SECONDS, or when the run ends.
"""

import asyncio
import contextlib
import math
import secrets
import sys
import time
from bisect import bisect
from dataclasses import dataclass, replace
from typing import Any

import grpc
import numpy as np

from greenroom_actor.acting.grants import Grants, Move
from greenroom_actor.link.report_pace import ReportPace
from greenroom_core.base import descriptors, limits
from greenroom_core.base.timers import Timers
from greenroom_core.protocol import messages as m
from greenroom_core.spaces.kinds import Box, Discrete, Spaces
from greenroom_core.wire import greeting
from greenroom_core.wire.client import retry_pause
from greenroom_core.wire.endpoints import CLIENT_OPTIONS
from greenroom_core.wire.services import LEARNER

_SPACES = Spaces(Box((4,), np.array(-5, np.float32), np.array(5, np.float32)), Discrete(2))
_TIMERS = ("start", "inference", "encode", "messages", "weights", "wait/weights", "env", "wait/credit")
_EPISODE_STEPS = 50


@dataclass
class _Collected:
    """All that `Grants` reads of a pool whose envs step together, and of the fragment that they fill."""

    steps: int = 0
    seconds: float = 0.0
    bytes: int = 0
    stepping: int = 0
    busy: bool = False
    independent: bool = False


class Sender:
    """Its envs keep their own time, as they would on a machine of their own. They wait for a message that
    this process has not yet received, but not for their turn in this process.
    """

    def __init__(self, number: int, envs: int, step_seconds: float, *, older: bool) -> None:
        self._number, self._envs, self._step_seconds, self._older = number, envs, step_seconds, older
        self._collected: Any = _Collected()
        self._grants = Grants(self._collected, self._collected, realtime=False, demands=2)
        self._reports, self._timers, self._rng = ReportPace(), Timers(), np.random.default_rng(number)
        self._news: asyncio.Queue[tuple[float, object]] = asyncio.Queue()  # With the time of its arrival.
        self._versions: list[tuple[float, int]] = []  # Likewise.
        self._writing, self._next_step = asyncio.Lock(), 0
        for name in _TIMERS:
            self._timers.switch(name)

    async def run(self, address: str) -> None:
        async with grpc.aio.insecure_channel(address, CLIENT_OPTIONS) as channel:
            while not await self._greet(channel):
                await asyncio.sleep(retry_pause(0))
            await self._join()
            async with asyncio.TaskGroup() as group:
                work = [group.create_task(self._act()), group.create_task(self._report())]
                while await self._hear():
                    pass
                for task in work:
                    task.cancel()

    async def _send(self, message: object) -> None:
        async with self._writing:
            await self._call.write(LEARNER.to_server.encode(message))

    async def _receive(self) -> Any:
        data = await self._call.read()
        return m.Stop("") if data is grpc.aio.EOF else LEARNER.to_client.decode(data)

    async def _greet(self, channel: grpc.aio.Channel) -> bool:
        self._call = channel.stream_stream(f"/{LEARNER.name}/{LEARNER.method}")(wait_for_ready=True)
        hello = greeting.Hello(greeting.PROTOCOL, secrets.token_bytes(greeting.NONCE_BYTES))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(limits.GREETING_SECONDS):
                await self._send(hello)
                await self._send(greeting.prove("client", "", hello, await self._receive()))
                return isinstance(await self._receive(), greeting.Proof)
        return False

    async def _join(self) -> None:
        await self._send(m.Join(m.ACTOR, f"sender-{self._number}"))
        await self._receive()
        await self._send(m.Ready(_SPACES, 1, growing=True))
        await self._send(m.Demand(wanted=False))
        while not self._versions and await self._hear():
            pass
        await self._send(m.Demand(wanted=True, built=self._envs))
        self._reports.reported(time.monotonic())
        self._reports.work_began()

    async def _hear(self) -> bool:
        """False at the run's end."""
        match message := await self._receive():
            case m.Weights():
                self._versions.append((time.monotonic(), message.version))
            case m.Grant():
                message = replace(message, fragment_seconds=0, report_seconds=0) if self._older else message
                self._reports.asked(message.report_seconds)
        self._news.put_nowait((time.monotonic(), message))
        return not isinstance(message, m.Stop)

    async def _report(self) -> None:
        while True:
            while (pause := self._reports.due - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            self._reports.reported(time.monotonic())
            await self._send(m.Report(self._timers.read()))

    async def _act(self) -> None:
        """It sleeps once for all the steps of a fragment."""
        grants, collected, clock, version, starts = self._grants, self._collected, 0.0, None, list[float]()
        while True:
            move = grants.next_move(version, running=False)
            if move is Move.ACT:
                starts.append(clock)
                clock += self._step_seconds
                collected.steps += self._envs
                collected.seconds += self._step_seconds
                grants.moved(self._envs, 0)
            elif move is Move.SEND:
                self._timers.switch("env")
                await asyncio.sleep(clock - time.monotonic())
                used = [self._versions[bisect(self._versions, (at, math.inf)) - 1][1] for at in starts]
                await self._send(self._fragment(used, collected.seconds))
                collected.steps, collected.seconds, starts = 0, 0.0, []
                grants.moved(0, 0)
            else:
                self._timers.switch("wait/credit")
                arrived, message = await self._news.get()
                clock = max(clock, arrived)
                if isinstance(message, m.Grant):
                    grants.add(message)
                elif isinstance(message, m.Weights):
                    version = message.version

    def _fragment(self, versions: list[int], seconds: float) -> m.Fragment:
        envs, length, start = self._envs, len(versions), self._next_step
        rows, self._next_step = envs * length, start + length
        ended = np.array([(start + self._number + i) % _EPISODE_STEPS == 0 for i in range(length)] * envs)
        seen, episodes = self._rng.random((rows + envs, 4), np.float32), np.count_nonzero(ended)
        return m.Fragment(
            run_env=np.arange(envs),
            run_start=np.array([start] * envs),
            run_length=np.array([length] * envs),
            observations=seen[:rows],
            actions=(seen[:rows, 0] > 0.5).astype(np.int64),
            log_probs=np.array([-0.693] * rows, np.float32),
            versions=np.array(versions * envs),
            rewards=seen[:rows, 1],
            terminated=ended,
            truncated=np.zeros(rows, bool),
            final_observations=seen[:0] if ended[-1] else seen[rows:],
            episode_returns=self._rng.random(episodes),
            episode_lengths=np.array([_EPISODE_STEPS] * episodes, np.int64),
            seconds=seconds,
            envs=envs,
        )


async def send(address: str, count: int, envs: int, step: float, seconds: float, *, older: bool) -> None:
    descriptors.room_for(count)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await asyncio.gather(*(Sender(n, envs, step, older=older).run(address) for n in range(count)))


if __name__ == "__main__":
    where, many, each, step_seconds, limit, *flags = sys.argv[1:]
    asyncio.run(send(where, int(many), int(each), float(step_seconds), float(limit), older="older" in flags))
