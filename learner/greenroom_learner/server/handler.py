"""The server thread's side of the hub: it acts on each message from a worker, and sends what falls due.

Whatever takes time, such as checking a fragment, is done without the lock.
"""

import dataclasses
import time
from collections.abc import Callable
from typing import Any

from greenroom_core.base.errors import ProtocolError, Refused
from greenroom_core.base.timers import BackgroundTimers
from greenroom_core.protocol import messages as m
from greenroom_core.protocol.inquiry import Inquiry, Status
from greenroom_core.runs.checkpoint import Checkpoint
from greenroom_core.wire.server import Peer
from greenroom_learner.ending import Ending
from greenroom_learner.evaluation.results import EvaluationResults
from greenroom_learner.evaluation.schedule import EvaluationSchedule
from greenroom_learner.experience import validation
from greenroom_learner.experience.credit import FEW_ACTORS
from greenroom_learner.server.admission import Admission
from greenroom_learner.server.collection import Collection, LastingBadData
from greenroom_learner.server.lock import Lock
from greenroom_learner.server.publisher import Publisher
from greenroom_learner.server.roster import Member, Roster
from greenroom_learner.server.worker_failures import WorkerFailures

# Sharing out credit takes a few microseconds for each actor. So it is done once for all the messages that
# arrive together, and with more than a few actors only after a pause of this long for each of them.
_CREDIT_PAUSE = 80e-6


@dataclasses.dataclass(frozen=True)
class SharedState:
    """What the hub and its handler share with each other, and with nobody else. `lock` guards the rest."""

    lock: Lock
    roster: Roster
    admission: Admission
    collection: Collection
    evaluations: EvaluationSchedule
    results: EvaluationResults
    failures: WorkerFailures
    publisher: Publisher


class Handler:
    def __init__(
        self,
        state: SharedState,
        ending: Ending,
        background: BackgroundTimers,
        status: Callable[[], str],
        on_roster_change: Callable[[], None],
        newcomers_from: float,
    ) -> None:
        """Workers that are new to the run are admitted only from the time `newcomers_from`."""
        self._lock, self._roster, self._admission = state.lock, state.roster, state.admission
        self._collection, self._evaluations, self._results = (
            state.collection,
            state.evaluations,
            state.results,
        )
        self._failures, self._publisher = state.failures, state.publisher
        self._ending, self._background = ending, background
        self._status, self._on_roster_change = status, on_roster_change
        self._newcomers: dict[Peer, m.Join] = {}
        self._newcomers_from = newcomers_from
        self._settling, self._next_credit = False, 0.0

    def received(self, peer: Peer, message: Any) -> None:
        with self._background("intake"):
            self._settle_soon(peer)
            match message:
                case m.Fragment():
                    self._take_fragment(peer, message)
                case m.Score():
                    self._take_score(peer, message)
                case Inquiry():
                    peer.send(Status(self._status()), newest_only=True)
                case _:
                    message = validation.believable(message) if isinstance(message, m.Report) else message
                    with self._lock:
                        self._handle(peer, self._roster.members.get(peer), message)

    def _settle_soon(self, peer: Peer) -> None:
        if not self._settling:
            self._settling = True
            peer.afterwards(self._settle, self._next_credit - time.monotonic())

    def _settle(self) -> None:
        with self._background("intake"), self._lock:
            self._settling, self._next_credit = False, 0.0
            self.send_due()
            self._lock.notify_all()

    def left(self, peer: Peer) -> None:
        with self._lock:
            self._newcomers.pop(peer, None)
            if self._admission.leave(peer, quietly=bool(self._ending.outcome)):
                self._on_roster_change()
        self._settle_soon(peer)

    def _sender(self, peer: Peer, role: str, message: object) -> Member:
        member = self._roster.members.get(peer)
        if not (member and member.accepted and member.join.role == role):
            raise _unexpected(message)
        return member

    def _take_fragment(self, peer: Peer, fragment: m.Fragment) -> None:
        with self._lock:
            actor, spaces = self._sender(peer, m.ACTOR, fragment), self._admission.spaces
            self._collection.check_credit(actor, fragment)
        assert spaces
        checked = self._collection.check(actor, fragment, spaces)
        with self._lock:
            if peer not in self._roster.members:  # It has connected again meanwhile.
                return
            try:
                self._collection.receive(actor, checked, time.monotonic())
            except LastingBadData as error:
                # Then it says more about this actor than about the run's env.
                if actor.join.own_env or self._failures.other_actors(actor.join.name):
                    raise Refused(str(error)) from None
                self._ending.fail(error)

    def _take_score(self, peer: Peer, score: m.Score) -> None:
        with self._lock:
            evaluator = self._sender(peer, m.EVALUATOR, score)
            if not (task := self._evaluations.answered(evaluator.number, score.version)):
                raise ProtocolError("a Score does not answer the last Evaluate")
            episodes = self._roster.settings.eval.episodes
        validation.check_score(score, episodes)
        with self._lock:
            steps = int(score.lengths.sum())
            self._evaluations.scored(evaluator.number, task, steps, score.seconds, time.monotonic())
            evaluator.scores += 1
            evaluator.scored_steps += steps
            if not self._ending.outcome:
                assert evaluator.ready
                self._results.scored(task, score, evaluator.number, score.sources or evaluator.ready.sources)

    def _handle(self, peer: Peer, member: Member | None, message: Any) -> None:
        now = time.monotonic()
        match message:
            case m.Demand() if member and member.accepted and member.is_actor:
                self._collection.demand(member, wanted=message.wanted)
                if message.built and not member.built:
                    self._admission.built(member, message.built)
                    self._on_roster_change()
            case m.Demand() if member and member.ready:
                member.early_demands.append(message.wanted)
            case m.Join() if not member and message.first_index is None and now < self._newcomers_from:
                self._newcomers[peer] = message
            case m.Report() | m.Goodbye() if peer in self._newcomers:
                pass
            case m.Remark() if member:
                self._failures.remark(member, message)
            case m.Goodbye() if member:
                self._roster.release_indices(member)
            case m.Join() if not member:
                self._admission.join(peer, message)
            case m.Ready() if member and not member.ready:
                for accepted in self._admission.ready(member, message, now):
                    self._on_roster_change()
                    if accepted.is_actor:
                        self._failures.last_failure = ""
                        self._ending.actor_joined()
            case m.Channel() if member and member.ready:
                self._admission.change_channel(member, redis=message.redis)
            case m.Report() if member:
                self._failures.simulators(member, message.simulators)
                self._roster.reported(member, message)
            case m.Starting():
                evaluator = self._sender(peer, m.EVALUATOR, message)
                if not (task := self._evaluations.start(evaluator.number, now)):
                    raise _unexpected(message)
                self._send_task(evaluator, task)
            case m.Failure():
                self._failures.failure(peer, message)
            case _:
                raise _unexpected(message)

    def send_due(self) -> None:
        """Admissions, credit and weights to score. Any thread calls it, with the lock held."""
        now = time.monotonic()
        while self._newcomers and now >= self._newcomers_from:
            peer = next(iter(self._newcomers))
            try:
                self._admission.join(peer, self._newcomers.pop(peer))
            except (Refused, ProtocolError) as error:
                peer.refuse(str(error))
        if self._ending.outcome:
            return
        actors = self._collection.actors
        if now >= self._next_credit:
            self._collection.grant(now)
            self._next_credit = now + _CREDIT_PAUSE * len(actors) * (len(actors) > FEW_ACTORS)
        elif actors:
            self._settle_soon(next(iter(actors.values())).peer)
        if assigned := self._evaluations.assign(now):
            self._send_task(self._roster.accepted(m.EVALUATOR)[assigned[0]], assigned[1])

    def _send_task(self, evaluator: Member, task: Checkpoint) -> None:
        settings, version = self._roster.settings, task.version
        self._publisher.publish(evaluator.assignment.redis.key, version, task.architecture, task.tensors)
        ahead = self._evaluations.goes_ahead(evaluator.number)
        evaluator.peer.send(
            dataclasses.replace(
                settings.evaluation(version),
                share=1.0 if ahead else settings.eval.share,
                ahead=ahead,
                video_from=self._results.video_from,
                one_per_process=bool(settings.one_per_process),
            )
        )


def _unexpected(message: object) -> ProtocolError:
    return ProtocolError(f"{type(message).__name__} was not expected now")
