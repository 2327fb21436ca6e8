"""Where the server's thread and the training thread meet. One lock guards all that they share."""

import dataclasses
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from greenroom_core.base.errors import ProtocolError, Refused
from greenroom_core.base.timers import Chores
from greenroom_core.protocol import messages as m
from greenroom_core.protocol.inquiry import Inquiry, Status
from greenroom_core.runs.checkpoint import Checkpoint
from greenroom_core.settings.schema import Settings
from greenroom_core.spaces.kinds import Spaces
from greenroom_core.wire.server import Peer
from greenroom_learner.algorithms import table
from greenroom_learner.ending import Ending
from greenroom_learner.evaluation.results import EvaluationResults
from greenroom_learner.evaluation.schedule import EvaluationSchedule
from greenroom_learner.experience import validation
from greenroom_learner.server.admission import Admission
from greenroom_learner.server.collection import Collection, LastingBadData
from greenroom_learner.server.env_versions import EnvVersions
from greenroom_learner.server.publisher import Publisher
from greenroom_learner.server.roster import Member, Roster
from greenroom_learner.server.worker_failures import WorkerFailures

_TICK_SECONDS = 0.05
_RETURN_SECONDS = 2.5  # A little more than a waiting worker's longest pause.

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
        results: EvaluationResults,
        chores: Chores,
        versions: EnvVersions | None = None,
        *,
        workers_return: bool = False,
    ) -> None:
        """With `workers_return`, those of an earlier start may be waiting, with the indices of their envs."""
        self.versions = versions or EnvVersions({})
        self._newcomers: dict[Peer, m.Join] = {}
        self._newcomers_from = time.monotonic() + _RETURN_SECONDS * workers_return
        self.roster = roster
        self.collection = Collection(table.choose(settings), settings.all_sources, settings.steps - done)
        self.evaluations = EvaluationSchedule(settings.eval, done)
        self.settings, self._publisher, self._ending, self._results = settings, publisher, ending, results
        self.describe: Callable[[], str] = lambda: "{}"  # Answers an Inquiry.
        self.chores = chores
        self.roster_changed = threading.Event()
        self._admission = Admission(
            settings.model, spaces, roster, self.collection, self.evaluations, publisher, self.versions
        )
        self._failures = WorkerFailures(roster, ending)
        self._changed = threading.Condition()
        self._settling = False

    @property
    def spaces(self) -> Spaces | None:
        return self._admission.spaces

    @property
    def had_actor(self) -> bool:
        return self._admission.had_actor

    @property
    def had_evaluator(self) -> bool:
        return self._admission.had_evaluator

    @property
    def had_working_evaluator(self) -> bool:
        return self._results.has_scored

    def has_other_actors(self, name: str, source: str) -> bool:
        with self._changed:
            return self._failures.other_actors(name, source)

    @property
    def last_failure(self) -> str:
        return self._failures.last_failure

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
            self.settings = self.roster.settings = settings
            self._admission.refuse_older_workers()

    def outgrow_older_workers(self, need: str) -> None:
        with self._changed:
            if not self.roster.beyond_older_workers:
                self.roster.beyond_older_workers = need
                self._admission.refuse_older_workers()

    def stop(self, status: str, *roles: str) -> None:
        with self._changed:
            self._admission.stop(status, roles)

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
            self._newcomers.pop(peer, None)
            if self._admission.leave(peer, quietly=bool(self._ending.outcome)):
                self.roster_changed.set()
            self._changed.notify_all()

    def _handle(self, peer: Peer, member: Member | None, message: Any, now: float) -> None:
        match message:
            case m.Fragment() if member and member.accepted and member.is_actor and (spaces := self.spaces):
                try:
                    self.collection.receive(member, message, spaces, now)
                except LastingBadData as error:
                    # Then it says more about this actor than about the run's env.
                    if member.join.own_env or self._failures.other_actors(member.join.name):
                        raise Refused(str(error)) from None
                    self._ending.fail(error)
            case m.Score() if member and member.accepted and not member.is_actor:
                self._scored(member, message, now)
            case m.Demand() if member and member.accepted and member.is_actor:
                self.collection.credit.demand(member.number, wanted=message.wanted)
                if message.built and not member.built:
                    self._admission.built(member, message.built)
                    self.roster_changed.set()
            case m.Demand() if member and member.ready:
                member.early_demands.append(message.wanted)
            case m.Join() if not member and message.first_index is None and now < self._newcomers_from:
                self._newcomers[peer] = message
            case m.Report() | m.Goodbye() if peer in self._newcomers:
                pass
            case m.Remark() if member:
                self._failures.remark(member, message)
            case m.Goodbye() if member:
                self.roster.indices.release(member.assignment.stream)
            case m.Join() if not member:
                self._admission.join(peer, message)
            case m.Ready() if member and not member.ready:
                for accepted in self._admission.ready(member, message, now):
                    self.roster_changed.set()
                    if accepted.is_actor:
                        self._failures.last_failure = ""
                        self._ending.actor_joined()
            case m.Channel() if member and member.ready:
                self._admission.change_channel(member, redis=message.redis)
            case m.Report() if member:
                report = validation.believable(message)
                self._failures.simulators(member, report.simulators)
                member.timers, member.simulators = report.timers, report.simulators
                member.cpu_seconds, member.starved_seconds = report.cpu_seconds, report.starved_seconds
            case Inquiry():
                peer.send(Status(self.describe()), newest_only=True)
            case m.Failure():
                self._failures.failure(peer, message)
            case _:
                raise ProtocolError(f"{type(message).__name__} was not expected now")

    def _scored(self, member: Member, score: m.Score, now: float) -> None:
        if not (task := self.evaluations.task(member.number)) or score.version != _version(task):
            raise ProtocolError("a Score does not answer the last Evaluate")
        validation.check_score(score, self.settings.eval.episodes)
        self.evaluations.scored(member.number, score.seconds, now)
        member.scores += 1
        if not self._ending.outcome:
            assert member.ready
            self._results.scored(task, score, member.number, score.sources or member.ready.sources)

    def _dispatch(self) -> None:
        now = time.monotonic()
        while self._newcomers and now >= self._newcomers_from:
            peer = next(iter(self._newcomers))
            try:
                self._admission.join(peer, self._newcomers.pop(peer))
            except (Refused, ProtocolError) as error:
                peer.refuse(str(error))
        if self._ending.outcome:
            return
        self.collection.grant(now)
        if assigned := self.evaluations.assign(now):
            self._send_task(self.roster.accepted(m.EVALUATOR)[assigned[0]], assigned[1])

    def _send_task(self, evaluator: Member, task: Checkpoint) -> None:
        self._publisher.publish(
            evaluator.assignment.redis.key, _version(task), task.architecture, task.tensors
        )
        wanted = self.settings.evaluation(_version(task))
        evaluator.peer.send(
            dataclasses.replace(
                wanted,
                video_from=self._results.video_from,
                one_per_process=bool(self.settings.one_per_process),
            )
        )


def _version(checkpoint: Checkpoint) -> int:
    return checkpoint.counters.updates * m.VERSIONS_PER_UPDATE
