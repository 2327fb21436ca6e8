"""Where the server's thread and the training thread meet. One lock guards all that they share."""

import dataclasses
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from greenroom_core import messages as m
from greenroom_core.checkpoint import Checkpoint
from greenroom_core.errors import GreenroomError, ProtocolError
from greenroom_core.inquiry import Inquiry, Status
from greenroom_core.settings.plan import count
from greenroom_core.settings.schema import Settings
from greenroom_core.spaces import Spaces
from greenroom_core.wire.server import Peer
from greenroom_learner.collection import MOST_ENVS, Collection, LastingBadData
from greenroom_learner.ending import Ending
from greenroom_learner.evaluations import Evaluations
from greenroom_learner.judge import Judge
from greenroom_learner.publisher import Publisher
from greenroom_learner.roster import Member, Roster

_TICK_SECONDS = 0.05

log = logging.getLogger("greenroom")
T = TypeVar("T")


class Hub:
    def __init__(
        self,
        settings: Settings,
        done: int,
        spaces: Spaces | None,
        roster: Roster,
        publisher: Publisher,
        ending: Ending,
        judge: Judge,
    ) -> None:
        self.roster = roster
        self.collection = Collection(settings.ppo, settings.all_sources, settings.steps - done)
        self.evaluations = Evaluations(settings.eval, done)
        self.spaces = spaces
        self._whose_spaces = " Those are the spaces of the checkpoint that the run starts from." * bool(
            spaces
        )
        self.had_actor = self.had_evaluator = False
        self.settings, self._publisher, self._ending, self._judge = settings, publisher, ending, judge
        self.describe: Callable[[], str] = lambda: "{}"  # Answers an Inquiry.
        self.chores = publisher.chores
        self.last_failure = ""  # Of a worker, until an actor is accepted.
        self.roster_changed = threading.Event()
        self._changed = threading.Condition()
        self._failure_shown, self._settling = "", False
        self._stops: dict[str, m.Stop] = {}  # By role.

    # For the training thread.

    @contextmanager
    def changing(self) -> Iterator[float]:
        """Gives the time. Afterwards, sends whatever the change has made due."""
        with self._changed:
            yield time.monotonic()
            self._dispatch()

    @property
    def redis_up(self) -> bool:
        return self._publisher.redis_up

    def read(self, look: Callable[[], T]) -> T:
        with self._changed:
            return look()

    def wait_for(self, get: Callable[[float], T | None]) -> T:
        """Until `get(now)` gives something true. Raises Ended if the run ends first."""
        with self._changed:
            while True:
                self._ending.check()
                if found := get(time.monotonic()):
                    self._dispatch()
                    return found
                if not self._changed.wait(_TICK_SECONDS):
                    self._dispatch()

    def retune(self, settings: Settings) -> None:
        with self.changing():
            self.settings = settings
            self.collection.resize(settings.ppo.batch_steps)

    def stop(self, status: str, *roles: str) -> None:
        with self._changed:
            self._stops |= dict.fromkeys(roles, m.Stop(status))
            for peer, member in self.roster.members.items():
                if member.join.role in roles:
                    peer.send(m.Stop(status))

    def wait_until_empty(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self.roster.members, seconds)

    # For the server's thread.

    def received(self, peer: Peer, message: Any) -> None:
        with self._changed, self.chores("intake"):
            # Sharing out credit takes time for each actor, so it is done once for all that arrives together.
            if not self._settling:
                self._settling = True
                peer.afterwards(self._settle)
            self._handle(peer, self.roster.members.get(peer), message, time.monotonic())

    def _settle(self) -> None:
        with self.chores("intake"), self.changing():
            self._settling = False
            self._changed.notify_all()

    def left(self, peer: Peer) -> None:
        with self.changing():
            if member := self.roster.remove(peer):
                self.roster_changed.set()
            if member and member.accepted:
                self._publisher.unsubscribe(member.assignment.redis.key, peer, forget=not member.is_actor)
                if member.is_actor:
                    self.collection.leave(member)
                else:
                    self.evaluations.leave(member.number)
                if not (self._ending.verdict or member.join.role in self._stops):
                    sent = f", having sent {count(member.received, 'step')}" * member.is_actor
                    log.info("%s left%s.", member.name, sent)
            self._changed.notify_all()

    def _handle(self, peer: Peer, member: Member | None, message: Any, now: float) -> None:
        match message:
            case m.Fragment() if member and member.accepted and member.is_actor and self.spaces:
                try:
                    self.collection.receive(member, message, self.spaces, now)
                except LastingBadData as error:
                    self._ending.fail(error)
            case m.Score() if member and member.accepted and not member.is_actor:
                self._scored(member, message, now)
            case m.Demand() if member and member.accepted and member.is_actor:
                self.collection.credit.demand(member.number, wanted=message.wanted)
            case m.Demand() if member and member.ready:
                member.early_demands.append(message.wanted)
            case m.Join() if not member:
                self._join(peer, message)
            case m.Ready() if member and not member.ready and 0 < message.envs <= MOST_ENVS:
                member.ready, member.sent = message, np.zeros(message.envs, np.int64)
                self._accept_waiting(member, now)
            case m.Channel() if member and member.ready:
                member.ready = dataclasses.replace(member.ready, redis=message.redis)
                if member.accepted:
                    self._publisher.subscribe(member.assignment.redis.key, peer, redis=message.redis)
            case m.Report() if member:
                self._reported(member, message)
            case Inquiry():
                peer.send(Status(self.describe()))
            case m.Failure():
                self._failure(message)
            case _:
                raise ProtocolError(f"{type(message).__name__} was not expected now, or is out of range")

    def _join(self, peer: Peer, join: m.Join) -> None:
        member = self.roster.admit(peer, join)
        peer.send(self._stops.get(join.role, member.assignment))
        if member.is_actor:
            # The worker may have noticed a broken link before we have.
            for old in list(self.collection.actors.values()):
                if old.assignment.stream == join.previous_stream:
                    old.peer.refuse("it has connected again.")
                    self.left(old.peer)
            self.collection.intake.settle_stream(join.previous_stream, join.previous_steps)
        else:
            self.had_evaluator = True

    def _accept_waiting(self, newest: Member, now: float) -> None:
        if self.spaces is None and newest.ready and newest.is_actor and not newest.join.own_env:
            self.spaces = newest.ready.spaces
        for member in list(self.roster.members.values()):
            if self.spaces is None or member.ready is None or member.accepted:
                continue
            if difference := member.ready.spaces.difference(self.spaces):
                member.peer.refuse(
                    f"{member.name} runs an env that does not fit this run: {difference}.{self._whose_spaces}"
                )
                continue
            if stale := self.roster.stale_source(member):
                member.source_differs = True
                member.peer.send(m.Caution(stale))
                log.warning("%s", stale)
            member.accepted = True
            self.roster_changed.set()
            self._publisher.subscribe(member.assignment.redis.key, member.peer, redis=member.ready.redis)
            channel = "through Redis" if member.ready.redis and member.assignment.redis.url else "over gRPC"
            log.info(
                "%s joined with %s, and gets weights %s.",
                member.name,
                "a simulator's handle" if member.ready.leased else count(member.ready.envs, "env"),
                channel,
            )
            if member.is_actor:
                self.had_actor, self.last_failure = True, ""
                self.collection.join(member)
            else:
                self.evaluations.join(member.number, now, leased=member.ready.leased)

    def _reported(self, member: Member, report: m.Report) -> None:
        member.timers = tuple(t for t in report.timers[:100] if len(t.name) < 100 and 0 <= t.seconds < 1e12)
        states = tuple(
            m.SimulatorState(each.handle[:300], each.instances, each.trouble[:2000], _within(each.busy, 1))
            for each in report.simulators[:100]
        )
        for state in states:
            told = any(state in other.simulators for other in self.roster.members.values())
            if state.trouble and not told:
                log.warning("%s waits for %s. %s", member.name, state.handle, state.trouble)
        member.simulators, member.cpu_seconds = states, _within(report.cpu_seconds, 1e12)

    def _scored(self, member: Member, score: m.Score, now: float) -> None:
        task, shape = self.evaluations.task(member.number), (self.settings.eval.episodes,)
        if not (
            task and score.version == _version(task) and score.returns.shape == score.lengths.shape == shape
        ):
            raise ProtocolError("a Score does not answer the last Evaluate")
        self.evaluations.scored(member.number, score.seconds if 0 <= score.seconds < 1e9 else 0.0, now)
        member.scores += 1
        if not self._ending.verdict:
            self._judge.scored(task, score)

    def _failure(self, failure: m.Failure) -> None:
        """One machine's trouble ends the run only if the env runs and fails there, and works nowhere else."""
        text = failure.text[-20_000:]
        others = [actor for actor in self.collection.actors.values() if actor.join.name != failure.name]
        if failure.lasting and failure.role == m.ACTOR and not (failure.own_env or failure.usage or others):
            self._ending.fail(GreenroomError(text))
            return
        what = f"{failure.name[:80]} {'has given up.' if failure.lasting else 'failed and is restarting.'}"
        log.warning("%s %s", what, "The cause is as before." if text == self._failure_shown else text)
        self.last_failure, self._failure_shown = f"{what} {text}", text

    def _dispatch(self) -> None:
        if self._ending.verdict:
            return
        now = time.monotonic()
        self.collection.grant(now)
        if assigned := self.evaluations.assign(now):
            self._send_task(self.roster.accepted(m.EVALUATOR)[assigned[0]], assigned[1])

    def _send_task(self, evaluator: Member, task: Checkpoint) -> None:
        self._publisher.publish(
            evaluator.assignment.redis.key, _version(task), task.architecture, lambda: task.tensors
        )
        wanted = self.settings.evaluation(_version(task))
        evaluator.peer.send(dataclasses.replace(wanted, video_from=self._judge.video_from))


def _within(value: float, most: float) -> float:
    return value if 0 <= value <= most else 0.0


def _version(checkpoint: Checkpoint) -> int:
    return checkpoint.counters.updates * m.VERSIONS_PER_UPDATE
