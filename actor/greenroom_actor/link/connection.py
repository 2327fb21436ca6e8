"""A worker's stream to the learner. It keeps the policy current, and raises when the work must end."""

import copy
import dataclasses
import logging
import math
import operator
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from greenroom_actor.link.inbox import Inbox
from greenroom_actor.link.report_pace import ReportPace
from greenroom_actor.link.weight_feed import WeightFeed
from greenroom_core.base.errors import ProtocolError
from greenroom_core.base.machine import busy_seconds, starved_seconds
from greenroom_core.base.timers import Timers
from greenroom_core.envs.handle import simulators_in_use, take_losses
from greenroom_core.envs.reset_options import ResetOptions
from greenroom_core.network.policy import ActingPolicy
from greenroom_core.network.weights import WeightsReader
from greenroom_core.protocol.messages import (
    ACTOR,
    Assignment,
    Caution,
    Channel,
    Demand,
    Grant,
    Join,
    Ready,
    RedisKey,
    Remark,
    Report,
    Stage,
    Stop,
    Weights,
)
from greenroom_core.supervision import child
from greenroom_core.supervision.activity import Activity
from greenroom_core.user_code.env_warnings import LOST_SIMULATOR
from greenroom_core.wire.client import Link

_WAKE_SECONDS = 0.05
_ASK_AGAIN_SECONDS = 1.0

log = logging.getLogger("greenroom")


class RunOver(BaseException):
    pass


class Leaving(BaseException):
    """This worker was told to stop. The run goes on."""


class _RedisFailed(Exception):
    pass


def _use_of_cores() -> tuple[float, float, float]:
    return time.process_time(), starved_seconds(), busy_seconds()


class Connection:
    def __init__(self, link: Link, timers: Timers, folders: Sequence[str], activity: Activity) -> None:
        self.policy: ActingPolicy | None = None
        self.options = ResetOptions()  # Those of the curriculum's present stage.
        self.pending: deque[Any] = deque()  # What `poll` received and did not deal with itself.
        self.send, self.takes_shifted = link.send, False
        self._link, self._timers, self._folders = link, timers, folders
        self.demands = 0  # How many it has sent.
        self.eval_steps = 0
        self._inbox, self._activity = Inbox(), activity
        self._feed = WeightFeed(redis=False)
        self._reader: WeightsReader | None = None
        self._ask_again_at = math.inf
        self._on_redis = False
        self._redis: Any = None
        self._reports, self._joined, self._explores = ReportPace(), False, False
        timers.clear()
        timers.switch("start")
        self._use_before = _use_of_cores()
        link.listen(self._inbox.put)

    def _begin_work(self) -> None:
        """Building envs is no part of a step's cost."""
        self._use_before = _use_of_cores()
        self._reports.work_began()

    def demand(self, *, wanted: bool, built: int = 0) -> None:
        self.demands += 1
        self.send(Demand(wanted, built))
        if built:
            self._begin_work()

    def join(self, join: Join, busy: Callable[[], bool]) -> Assignment:
        self.send(join)
        self._joined, self._explores = True, join.role == ACTOR
        self._reports.reported(time.monotonic())
        while not self.pending:
            self.poll(wait=not busy())
        assignment: Assignment = self.pending.popleft()
        self.takes_shifted = assignment.takes_shifted
        return assignment

    def announce(self, ready: Ready, redis: RedisKey) -> None:
        self._reader = WeightsReader(ready.spaces)
        if redis.url:
            # Imported here because it takes as long as all that an actor needs besides.
            from greenroom_core.wire.redis_channel import RedisReader

            self._feed.redis = self._on_redis = True
            self._redis = RedisReader(redis.url, redis.key, self._from_redis)
        self.send(dataclasses.replace(ready, redis=self._on_redis))
        self.report()

    def _from_redis(self, news: bytes | Exception) -> None:
        self._inbox.put(news if isinstance(news, bytes) else _RedisFailed(news))

    def poll(self, *, wait: bool = False) -> None:
        """Takes in what has arrived. With `wait`, it first waits a moment for something to."""
        if child.leaving():
            raise Leaving
        self._activity.heartbeat()
        for message in self._inbox.take(_WAKE_SECONDS * wait):
            self._receive(message)
        now, feed = time.monotonic(), self._feed
        if self._redis:
            feed.tick(now)
            self._redis.missing = feed.behind
            self._follow_channel("it does not hold this run's weights")
        if feed.weights and (self.policy is None or self.policy.version != feed.weights.version):
            if self.policy is None:
                self._begin_work()
            with self._timers("weights"):
                self._switch(feed.weights, now)
        if now >= self._ask_again_at:
            self._ask_again_at = math.inf
            self.send(Channel(self._on_redis))  # The learner answers with its newest weights.
        if self._joined and now >= self._reports.due:
            self.report()

    def _switch(self, weights: Weights, now: float) -> None:
        assert self._reader
        try:
            architecture, tensors = self._reader.read(weights.data)
        except ProtocolError as error:
            if self._ask_again_at == math.inf:
                log.warning("The learner sent %s. The old ones stay, and it is asked again.", error)
                self._ask_again_at = now + _ASK_AGAIN_SECONDS
            self._feed.weights = None
        else:
            self.policy = ActingPolicy(
                architecture, tensors, weights.version, self._folders, self.policy, explores=self._explores
            )

    def _receive(self, message: object) -> None:
        match message:
            case Grant():
                self._reports.asked(message.report_seconds)
                self.pending.append(message)
            case Weights():
                self._feed.announced(message, time.monotonic())
            case bytes():
                self._feed.fetched(message, time.monotonic())
            case _RedisFailed():
                self._feed.redis_failed()
                self._follow_channel(str(message).rstrip("."))
            case Assignment():
                self.options = ResetOptions.for_training(message.stage)
                self.pending.append(message)
            case Stage():
                self.options = ResetOptions.for_training(message)
            case Caution():
                log.warning("%s", message.text)
            case Stop():
                raise RunOver(message.status)
            case Exception():
                raise copy.copy(message)  # Itself, it would keep the weights of every frame above alive.
            case _:
                self.pending.append(message)

    def _follow_channel(self, cause: str) -> None:
        if self._feed.redis != self._on_redis:
            self._on_redis = self._feed.redis
            self.send(Channel(self._on_redis))
            if self._on_redis:
                log.info("Weights come through Redis again.")
            else:
                log.warning("Redis failed (%s), so weights come over gRPC until it is back.", cause)

    def report(self) -> None:
        self._reports.reported(time.monotonic())
        cpu, starved, busy = map(operator.sub, _use_of_cores(), self._use_before)
        self.send(Report(self._timers.read(), simulators_in_use(), cpu, starved, self.eval_steps, busy))
        for handle, cause in take_losses():
            self.send(Remark(LOST_SIMULATOR + handle, cause))

    def close(self, wait: float) -> None:
        if self._joined:
            self.report()
        if self._redis:
            self._redis.close()
            self._redis = None  # It refers back to this.
        self._inbox.close()
        self._link.close(wait)
