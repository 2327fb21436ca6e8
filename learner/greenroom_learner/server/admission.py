"""Workers coming and going: what each is told to build, and whether it fits the run."""

import dataclasses
import logging

import numpy as np

from greenroom_core.base import limits
from greenroom_core.base.errors import Refused, UsageError
from greenroom_core.base.text import count
from greenroom_core.network import tensor_shapes
from greenroom_core.protocol import messages as m
from greenroom_core.settings import batched
from greenroom_core.spaces.kinds import Spaces, counts
from greenroom_core.wire.server import Peer
from greenroom_learner.algorithms import table
from greenroom_learner.evaluation.schedule import EvaluationSchedule
from greenroom_learner.experience import validation
from greenroom_learner.server.collection import Collection
from greenroom_learner.server.env_versions import EnvVersions
from greenroom_learner.server.publisher import Publisher
from greenroom_learner.server.roster import Member, Roster

_MOST_FILES = 20

log = logging.getLogger("greenroom")


class Admission:
    """The hub's lock must be held for each call."""

    def __init__(
        self,
        spaces: Spaces | None,
        roster: Roster,
        collection: Collection,
        evaluations: EvaluationSchedule,
        publisher: Publisher,
        versions: EnvVersions,
    ) -> None:
        self.spaces = spaces
        self.had_actor = self.had_evaluator = False
        self.batched_envs = 0  # Of the first actor, if its env is a batched one.
        self._versions, self._files = versions, set[str]()
        self._roster, self._publisher = roster, publisher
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
            for old in list(self._collection.actors.values()) if join.previous_stream else ():
                if old.assignment.stream == join.previous_stream:
                    old.peer.refuse("it has connected again.")
                    self.leave(old.peer)
            self._collection.settle_stream(join.previous_stream, join.previous_steps)
        else:
            self.had_evaluator = True

    def ready(self, newest: Member, ready: m.Ready, now: float) -> list[Member]:
        """Returns those who are accepted now: others may have been waiting for the run's spaces."""
        validation.check_envs(ready.envs, least=1)
        candidates = [newest] if self.spaces else list(self._roster.members.values())
        if self.spaces is None and newest.is_actor and not newest.join.own_env:
            self._check_network(ready)
            self.spaces = ready.spaces
        newest.ready, newest.sent = ready, np.zeros(ready.envs, np.int64)
        accepted = []
        for member in candidates:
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

    def _check_network(self, ready: m.Ready) -> None:
        spaces, settings = ready.spaces, self._roster.settings
        settings = batched.suit_model(settings, spaces) if ready.batched else settings
        try:
            architecture = settings.architecture(spaces)
            _ = architecture.spanned_actions
        except UsageError as error:
            raise Refused(str(error)) from None
        if (columns := int(counts(spaces.observation).sum())) > limits.ONE_HOT_COLUMNS:
            raise Refused(
                f"the observation's whole numbers are one-hot, which would take {columns:,} columns, over "
                f"the limit of {limits.ONE_HOT_COLUMNS:,}. Show the parts that such a number stands for, as "
                "a MultiDiscrete or a Box."
            )
        size = tensor_shapes.acting_bytes(architecture)
        if size > limits.WEIGHTS_BYTES:
            raise Refused(
                f"a policy for this env's spaces would take {limits.mib(size)}, which is over the limit of "
                f"{limits.mib(limits.WEIGHTS_BYTES)} of weights. Lower model.hidden, or shrink the spaces."
            )
        if refusal := table.choose(settings).refusal(architecture):
            raise Refused(refusal)

    def _accept(self, member: Member, ready: m.Ready, now: float) -> None:
        only_env = not self._roster.settings.sources
        if changed := self._versions.joined(member, self._roster.members.values(), only_env=only_env):
            member.code_differs = True
            member.peer.send(m.Caution(changed))
            log.warning("%s", changed)
        member.accepted = True
        self._publisher.subscribe(member.assignment.redis.key, member.peer, redis=ready.redis)
        if member.is_actor:
            self.batched_envs = self.batched_envs if self.had_actor else ready.envs * ready.batched
            self.had_actor = True
            self._collection.join(member)
        else:
            self._evaluations.join(member.number, now, leased=ready.leased, flexible=member.scores_flexibly)
        if not (member.is_actor and ready.growing):
            self.built(member, ready.worlds or ready.envs)

    def built(self, member: Member, envs: int) -> None:
        """`envs` may be worlds."""
        ready = member.ready
        assert ready
        member.built = envs
        if member.is_actor and not ready.worlds:
            self._collection.grow(member, envs)
        built = f"{count(envs, 'world')} of agents" if ready.worlds else count(envs, "env")
        if ready.growing and not member.is_actor:
            built = f"{'' if member.assignment.exact else 'up to '}{count(member.assignment.envs, 'env')}"
        log.info(
            "%s joined with %s, and gets weights %s.",
            member.name,
            "a simulator's handle" if ready.leased else built,
            "through Redis" if ready.redis and member.assignment.redis.url else "over gRPC",
        )
        if ready.env_file and ready.env_file not in self._files and len(self._files) < _MOST_FILES:
            self._files.add(ready.env_file)
            log.info("%s loaded its env from %s.", member.name, ready.env_file[:500])

    def outgrow_older_workers(self, need: str) -> None:
        if not self._roster.beyond_older_workers:
            self._roster.beyond_older_workers = need
            self.refuse_older_workers()

    def hide_keys(self) -> None:
        if not self._roster.hides_keys:
            self._roster.hides_keys = True
            self.refuse_older_workers()

    def refuse_older_workers(self) -> None:
        """If the run has come to need what they lack."""
        for member in self._roster.members.values():
            if refusal := self._roster.refusal_of(member.join):
                member.peer.refuse(f"{member.name}: {refusal}")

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
            if member.built and not (quietly or member.join.role in self._stops):
                sent = f", having sent {count(member.received, 'step')}" * member.is_actor
                log.info("%s left%s.", member.name, sent)
        return member

    def stop(self, status: str, roles: tuple[str, ...]) -> None:
        """Also those who join later."""
        self._stops |= dict.fromkeys(roles, m.Stop(status))
        for peer, member in self._roster.members.items():
            if member.join.role in roles:
                peer.send(m.Stop(status))
