"""Workers coming and going: what each is told to build, and whether it fits the run."""

import dataclasses
import logging

import numpy as np

from greenroom_core import limits, tensor_shapes
from greenroom_core import messages as m
from greenroom_core.errors import Refused
from greenroom_core.settings.plan import count
from greenroom_core.settings.sections import ModelSettings
from greenroom_core.spaces import Spaces
from greenroom_core.wire.server import Peer
from greenroom_learner import validation
from greenroom_learner.collection import Collection
from greenroom_learner.evaluations import Evaluations
from greenroom_learner.publisher import Publisher
from greenroom_learner.roster import Member, Roster

log = logging.getLogger("greenroom")


class Admission:
    """The hub's lock must be held for each call."""

    def __init__(
        self,
        model: ModelSettings,
        spaces: Spaces | None,
        roster: Roster,
        collection: Collection,
        evaluations: Evaluations,
        publisher: Publisher,
    ) -> None:
        self.spaces = spaces
        self.had_actor = self.had_evaluator = False
        self._model, self._roster, self._publisher = model, roster, publisher
        self._collection, self._evaluations = collection, evaluations
        self._whose_spaces = " Those are the spaces of the checkpoint that the run starts from." * bool(
            spaces
        )
        self._stops: dict[str, m.Stop] = {}  # By role.

    def join(self, peer: Peer, join: m.Join) -> None:
        member = self._roster.admit(peer, join)
        peer.send(self._stops.get(join.role, member.assignment))
        if member.is_actor:
            # The worker may have noticed a broken link before we have.
            for old in list(self._collection.actors.values()):
                if old.assignment.stream == join.previous_stream:
                    old.peer.refuse("it has connected again.")
                    self.leave(old.peer)
            self._collection.intake.settle_stream(join.previous_stream, join.previous_steps)
        else:
            self.had_evaluator = True

    def ready(self, newest: Member, ready: m.Ready, now: float) -> list[Member]:
        """Returns those who are accepted now: others may have been waiting for the run's spaces."""
        validation.check_envs(ready.envs, least=1)
        if self.spaces is None and newest.is_actor and not newest.join.own_env:
            self._check_network(ready.spaces)
            self.spaces = ready.spaces
        newest.ready, newest.sent = ready, np.zeros(ready.envs, np.int64)
        accepted = []
        for member in self._roster.members.values():
            if self.spaces is None or member.ready is None or member.accepted:
                continue
            if difference := member.ready.spaces.difference(self.spaces):
                member.peer.refuse(
                    f"{member.name} runs an env that does not fit this run: {difference}.{self._whose_spaces}"
                )
            else:
                self._accept(member, member.ready, now)
                accepted.append(member)
        return accepted

    def _check_network(self, spaces: Spaces) -> None:
        size = tensor_shapes.acting_bytes(self._model.architecture(spaces))
        if size > limits.WEIGHTS_BYTES:
            raise Refused(
                f"a policy for this env's spaces would take {limits.mib(size)}, which is over the limit of "
                f"{limits.mib(limits.WEIGHTS_BYTES)} of weights. Lower model.hidden, or shrink the spaces."
            )

    def _accept(self, member: Member, ready: m.Ready, now: float) -> None:
        if stale := self._roster.stale_source(member):
            member.source_differs = True
            member.peer.send(m.Caution(stale))
            log.warning("%s", stale)
        member.accepted = True
        self._publisher.subscribe(member.assignment.redis.key, member.peer, redis=ready.redis)
        built = f"{count(ready.worlds, 'world')} of agents" if ready.worlds else count(ready.envs, "env")
        log.info(
            "%s joined with %s, and gets weights %s.",
            member.name,
            "a simulator's handle" if ready.leased else built,
            "through Redis" if ready.redis and member.assignment.redis.url else "over gRPC",
        )
        if member.is_actor:
            self.had_actor = True
            self._collection.join(member)
        else:
            self._evaluations.join(member.number, now, leased=ready.leased)

    def change_channel(self, member: Member, *, redis: bool) -> None:
        assert member.ready
        member.ready = dataclasses.replace(member.ready, redis=redis)
        if member.accepted:
            self._publisher.subscribe(member.assignment.redis.key, member.peer, redis=redis)

    def leave(self, peer: Peer, *, quietly: bool = False) -> Member | None:
        if (member := self._roster.remove(peer)) and member.accepted:
            self._publisher.unsubscribe(member.assignment.redis.key, peer, forget=not member.is_actor)
            if member.is_actor:
                self._collection.leave(member)
            else:
                self._evaluations.leave(member.number)
            if not (quietly or member.join.role in self._stops):
                sent = f", having sent {count(member.received, 'step')}" * member.is_actor
                log.info("%s left%s.", member.name, sent)
        return member

    def stop(self, status: str, roles: tuple[str, ...]) -> None:
        """Also those who join later."""
        self._stops |= dict.fromkeys(roles, m.Stop(status))
        for peer, member in self._roster.members.items():
            if member.join.role in roles:
                peer.send(m.Stop(status))
