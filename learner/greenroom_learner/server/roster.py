"""Who is connected, and what each of them was told to build."""

import itertools
import secrets
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from greenroom_core.base.address import is_handle
from greenroom_core.base.arrays import Array
from greenroom_core.base.errors import ProtocolError, Refused
from greenroom_core.base.timers import Timer, add_up
from greenroom_core.protocol.messages import (
    ACTOR,
    EVALUATOR,
    Assignment,
    EnvRecipe,
    Join,
    Ready,
    RedisKey,
    Report,
    Shaping,
    SimulatorState,
    Timeouts,
)
from greenroom_core.settings.schema import Settings
from greenroom_core.settings.sections import Source
from greenroom_core.wire.server import Peer
from greenroom_learner.server.history import Departure, History
from greenroom_learner.server.indices import Indices
from greenroom_learner.server.rate import Rate
from greenroom_learner.server.simulator_time import SimulatorTime
from greenroom_learner.server.snapshot import Worker

_ACTORS_REMEMBERED = 1000
_MINDS_ITS_ENVS, _SQUASHES, _SCORES_FLEXIBLY, _HIDES_KEYS = 2, 3, 3, 5  # Values of `Join.abilities`.
_PADS_AGENTS, _STAGES = 4, 6


@dataclass(eq=False)
class Member:
    peer: Peer
    join: Join
    assignment: Assignment
    number: int  # In order of joining.
    ready: Ready | None = None
    accepted: bool = False  # Its spaces are the run's.
    sent: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # Where each env's last run ended.
    received: int = 0
    running_length: int = 0
    scores: int = 0
    scored_steps: int = 0  # In its Scores, which is all that an older evaluator tells.
    reported_steps: int = 0
    since: float = field(default_factory=time.monotonic)
    rate: Rate = field(default_factory=lambda: Rate(time.monotonic()))
    timers: tuple[Timer, ...] = ()
    cpu_seconds: float = 0.0
    starved_seconds: float = 0.0
    busy_seconds: float = 0.0  # Of its machine's cores.
    built: int = 0  # Envs or worlds. 0 while an actor is still finding out how many.
    simulators: tuple[SimulatorState, ...] = ()
    code_differs: bool = False
    early_demands: list[bool] = field(default_factory=list)  # Sent while the run's spaces were unknown.

    @property
    def name(self) -> str:
        return self.join.name[:80]

    @property
    def is_actor(self) -> bool:
        return self.join.role == ACTOR

    @property
    def minds_its_envs(self) -> bool:
        """It deals with blown-up episodes itself, and says when it has gone for good."""
        return self.join.abilities >= _MINDS_ITS_ENVS

    @property
    def scores_flexibly(self) -> bool:
        return self.join.abilities >= _SCORES_FLEXIBLY

    @property
    def eval_steps(self) -> int:
        return max(self.scored_steps, self.reported_steps)

    def snapshot(self, now: float, *, busy: bool, redis_up: bool) -> Worker:
        return Worker(
            number=self.number,
            name=self.name,
            address=self.peer.address,
            join=self.join,
            assignment=self.assignment,
            ready=self.ready,
            accepted=self.accepted,
            busy=busy,
            seconds=now - self.since,
            envs=len(self.sent),
            built=self.built,
            env_steps=self.received,
            steps_per_second=self.rate.at(now),
            scores=self.scores,
            timers=self.timers,
            simulators=self.simulators,
            reads_redis=bool(self.ready and self.ready.redis and redis_up),
            code_differs=self.code_differs,
        )

    def record(self) -> dict[str, Any]:
        """An actor's line in the summary."""
        seconds = time.monotonic() - self.since - sum(t.seconds for t in self.timers if t.name == "start")
        return {
            "name": self.name,
            "source": self.assignment.source,
            "envs": len(self.sent),
            "env_steps": self.received,
            "steps_per_second": self.received / seconds if seconds > 0 else None,
        }


class Roster:
    """`start` tells this start of the learner from the run's others, so that no seed is used twice."""

    def __init__(self, settings: Settings, start: int, redis: RedisKey, shared_handle: str | None) -> None:
        self.members: dict[Peer, Member] = {}
        self._indices = Indices()
        self.beyond_older_workers = ""  # What the run has come to need that they lack.
        self.stage = 0  # Of the curriculum, for actors that join.
        self.hides_keys = False  # The policy has `critic_only` keys.
        self.settings, self._start, self._redis = settings, start, redis
        self._shared_handle = shared_handle
        self._numbers = itertools.count()
        self._joined: Counter[str] = Counter()
        self._departed: dict[tuple[str, str], tuple[Timer, ...]] = {}  # By role and source.
        self._cpu_of_departed = self._starved_of_departed = self._busy_of_departed = 0.0
        self._eval_steps_of_departed = 0
        self.simulator_time, self.history = SimulatorTime(), History()
        self._past_actors: deque[dict[str, Any]] = deque(maxlen=_ACTORS_REMEMBERED)

    def admit(self, peer: Peer, join: Join) -> Member:
        if join.role not in (ACTOR, EVALUATOR):
            raise ProtocolError(f"there is no role {join.role[:40]!r}")
        settings, actor = self.settings, join.role == ACTOR
        if not actor and settings.eval.actors == 0:
            raise Refused("this run has evaluation turned off (eval.actors = 0).")
        shaping, model = settings.shaping, settings.model
        if not join.abilities and (
            shaping != Shaping()
            or settings.wrappers
            or settings.atari_frames
            or model.module
            or model.memory != "none"
        ):
            raise Refused("this run has settings that the worker's older Greenroom would ignore. Upgrade it.")
        if refusal := self.refusal_of(join):
            raise Refused(refusal)
        number = next(self._numbers)
        self._joined[join.role] += 1
        entropy = [settings.seed or 0, self._start, actor, self._joined[join.role]]
        own_seed = int(np.random.SeedSequence(entropy).generate_state(1, np.uint64)[0])
        source = self._source(join) if actor else None
        envs = settings.most_envs(source) if source else settings.most_envs_per_evaluator
        recipe = settings.recipe(source) if source else settings.eval_recipe()
        if self._shared_handle and recipe.name == settings.env:
            recipe = EnvRecipe(self._shared_handle, pad_agents=settings.pad_agents)
        # Evaluators leave the lowest to the actors that are expected, and record videos in one more env.
        floor = (
            0
            if actor
            else sum((each.actors or 1) * settings.most_envs(each) for each in settings.all_sources)
        )
        stream, count = (
            1 + secrets.randbits(52),
            1 if join.alone else envs + (not actor and settings.eval.video),
        )
        claim = self._indices.claim(stream, join, peer.address.rpartition(":")[0], count, floor)
        assignment = Assignment(
            stream=stream,
            env=recipe,
            timeouts=Timeouts(**settings.timeouts.model_dump()),
            envs=envs,
            exact=(source or settings).envs_per_actor is not None,
            first_index=claim.first,
            seed=own_seed if actor else settings.evaluation(0).seed,
            redis=RedisKey(self._redis.url, self.key(None if actor else number)),
            source=source.name if source else "",
            realtime=bool(source and source.realtime),
            stepping=settings.stepping,
            shaping=shaping,
            takes_shifted=True,
            one_per_process=settings.one_per_process,
            worker_index=claim.worker,
            stage=settings.stage(self.stage if actor else settings.eval_stage),
        )
        self.members[peer] = Member(peer, join, assignment, number)
        self.history.joined(join.role, self.members[peer].name)
        return self.members[peer]

    def refusal_of(self, join: Join) -> str:
        """Empty if a worker with these abilities would act rightly."""
        settings = self.settings
        if join.abilities < _SQUASHES and settings.algorithm_settings.squashes:
            return (
                f"this run's algorithm is {settings.algorithm}, whose policy the worker's older Greenroom "
                "would misread. Upgrade it."
            )
        if join.abilities < _STAGES and settings.curriculum:
            return "this run has a curriculum, which the worker's older Greenroom would ignore. Upgrade it."
        if join.abilities < _PADS_AGENTS and settings.pad_agents:
            return "this run needs pad_agents, which the worker's older Greenroom would ignore. Upgrade it."
        if join.abilities < _HIDES_KEYS and (self.hides_keys or settings.model.critic_only):
            return "this run needs model.critic_only, which the worker's older Greenroom lacks. Upgrade it."
        if join.abilities >= _MINDS_ITS_ENVS:
            return ""
        needs = {
            "model.action_range": settings.model.action_range,
            "one_per_process": settings.one_per_process,
        }
        need = next((name for name, value in needs.items() if value), self.beyond_older_workers)
        return need and f"this run needs {need}, which the worker's older Greenroom would ignore. Upgrade it."

    def key(self, evaluator: int | None = None) -> str:
        """Where weights are published: one place for all actors, and one for each evaluator."""
        return f"{self._redis.key}:{'actors' if evaluator is None else f'evaluator-{evaluator}'}"

    def _source(self, join: Join) -> Source:
        sources = {source.name: source for source in self.settings.all_sources}
        if join.source and join.source not in sources:
            raise Refused(f"this run has no source {join.source[:60]!r}. It has: {', '.join(sources)}.")
        if join.source or len(sources) == 1:
            return sources.get(join.source) or self.settings.all_sources[0]
        present = Counter(member.assignment.source for member in self.members.values())

        def need(source: Source) -> tuple[bool, int]:
            # Once a simulator has its actors, another would only queue for it.
            lack = source.actors - present[source.name]
            return lack > 0 or not is_handle(source.env), lack

        return max(sources.values(), key=need)

    def release_indices(self, member: Member) -> None:
        """It has gone for good."""
        self._indices.release(member.assignment.stream)

    def remove(self, peer: Peer) -> Member | None:
        if member := self.members.pop(peer, None):
            # An older worker never says that it has gone for good.
            (self._indices.disconnected if member.minds_its_envs else self._indices.release)(
                member.assignment.stream
            )
            role, source = member.join.role, member.assignment.source
            if not any((each.join.role, each.name) == (role, member.name) for each in self.members.values()):
                self.history.left(Departure(role, member.name, source, member.received, time.time()))
        if member and member.accepted:
            key = (member.join.role, member.assignment.source)
            self._departed[key] = add_up([*self._departed.get(key, ()), *member.timers])
            self._cpu_of_departed += member.cpu_seconds
            self._eval_steps_of_departed += member.eval_steps
            self._starved_of_departed += member.starved_seconds * member.is_actor
            self._busy_of_departed += member.busy_seconds * member.is_actor
            self._past_actors.extend([member.record()] * member.is_actor)
        return member

    def accepted(self, role: str) -> dict[int, Member]:
        return {m.number: m for m in self.members.values() if m.accepted and m.join.role == role}

    def timers(self, role: str, source: str | None = None) -> tuple[Timer, ...]:
        """Summed over all that have had that role."""
        present = [((role, each.assignment.source), each.timers) for each in self.accepted(role).values()]
        return add_up(
            itertools.chain.from_iterable(
                timers
                for (its_role, its_source), timers in [*self._departed.items(), *present]
                if its_role == role and source in (None, its_source)
            )
        )

    def reported(self, member: Member, report: Report) -> None:
        if member.is_actor or self.settings.scores_on_a_source:
            self.simulator_time.reported(report.simulators, member.simulators)
        member.timers, member.simulators = report.timers, report.simulators
        member.cpu_seconds, member.starved_seconds = report.cpu_seconds, report.starved_seconds
        member.reported_steps, member.busy_seconds = report.eval_steps, report.busy_seconds

    def eval_steps(self) -> int:
        return self._eval_steps_of_departed + sum(
            each.eval_steps for each in self.accepted(EVALUATOR).values()
        )

    def cpu_seconds(self) -> float:
        return self._cpu_of_departed + sum(member.cpu_seconds for member in self.members.values())

    def starved_seconds(self) -> float:
        """That actors have waited for a core."""
        return self._starved_of_departed + sum(each.starved_seconds for each in self.accepted(ACTOR).values())

    def busy_seconds(self) -> float:
        """Of each actor's machine, added up over the actors."""
        return self._busy_of_departed + sum(each.busy_seconds for each in self.accepted(ACTOR).values())

    def actor_records(self) -> list[dict[str, Any]]:
        return [*self._past_actors, *(actor.record() for actor in self.accepted(ACTOR).values())]
