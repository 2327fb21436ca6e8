"""All that the rest of the learner may ask of its workers, or tell them.

The state is private, and one lock guards it. Each method here takes the lock, and what it returns is a copy.
The server's thread comes in through `handler`.
"""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from greenroom_core.base.timers import BackgroundTimers
from greenroom_core.network.architecture import Architecture
from greenroom_core.network.scaling import Scaling
from greenroom_core.protocol.messages import ACTOR, EVALUATOR
from greenroom_core.runs.checkpoint import Checkpoint, Counters
from greenroom_core.settings.schema import Settings
from greenroom_core.spaces.kinds import Spaces
from greenroom_learner.algorithms import table
from greenroom_learner.algorithms.algorithm import Tensors
from greenroom_learner.ending import Ending
from greenroom_learner.evaluation.results import EvaluationResults
from greenroom_learner.evaluation.schedule import EvaluationSchedule
from greenroom_learner.evaluation.target_pace import TargetPace
from greenroom_learner.experience.credit import BatchPlan
from greenroom_learner.experience.crowding import Effort
from greenroom_learner.experience.intake import Arrival, Tally
from greenroom_learner.server.admission import Admission
from greenroom_learner.server.collection import Collection
from greenroom_learner.server.env_versions import EnvVersions
from greenroom_learner.server.handler import Handler, SharedState
from greenroom_learner.server.lock import Lock
from greenroom_learner.server.publisher import Publisher
from greenroom_learner.server.roster import Member, Roster
from greenroom_learner.server.snapshot import CollectionState, Snapshot, Worker
from greenroom_learner.server.worker_failures import WorkerFailures

_TICK_SECONDS = 0.05
_RETURN_SECONDS = 2.5  # A little more than a waiting worker's longest pause.
_EVALUATOR_RETURN_SECONDS = 15.0

T = TypeVar("T")


class Hub:
    def __init__(
        self,
        roster: Roster,
        publisher: Publisher,
        results: EvaluationResults,
        ending: Ending,
        background: BackgroundTimers,
        *,
        status: Callable[[], str] = lambda: "{}",
        roster_changed: threading.Event | None = None,
        resumed: Checkpoint | None = None,
        spaces: Spaces | None = None,
        workers_return: bool = False,
        env_steps: int = 0,
    ) -> None:
        """`status` answers an Inquiry. `spaces` are those of a checkpoint that the run starts from.

        With `workers_return`, those of an earlier start may be waiting, with the indices of their envs.
        `env_steps` are those that count already for a run without a checkpoint.
        """
        settings, done = roster.settings, resumed.counters.env_steps if resumed else env_steps
        self._lock, self._roster, self._publisher = Lock(), roster, publisher
        self._results, self._ending = results, ending
        self._versions = EnvVersions(resumed.env_source if resumed else {})
        self._collection = Collection(table.choose(settings), settings.all_sources, settings.steps - done)
        pace = TargetPace.of(settings, resumed.counters if resumed else Counters())
        self._evaluations = EvaluationSchedule(settings.eval, done, pace)
        self._admission = Admission(
            spaces, roster, self._collection, self._evaluations, publisher, self._versions
        )
        self._failures = WorkerFailures(roster, ending)
        state = SharedState(
            self._lock,
            roster,
            self._admission,
            self._collection,
            self._evaluations,
            results,
            self._failures,
            publisher,
        )
        newcomers_from = time.monotonic() + _RETURN_SECONDS * workers_return
        on_roster_change = (roster_changed or threading.Event()).set
        self.handler = Handler(state, ending, background, status, on_roster_change, newcomers_from)

    # The start of a run. Each method that waits raises Ended if the run ends first.

    def wait_for_spaces(self, *, and_an_actor: bool) -> Spaces:
        admission = self._admission
        return self._wait_for(lambda _: admission.spaces if admission.had_actor or not and_an_actor else None)

    def wait_for_built_actor(self) -> Worker:
        actors = self._collection.actors.values()
        return self._wait_for(
            lambda now: next((self._worker(each, now) for each in actors if each.built), None)
        )

    def wait_for_rates(self) -> tuple[float, float]:
        """Steps a second since collection began, and those of the fastest actor."""
        rate = self._wait_for(self._collection.early_rate)
        with self._lock:
            return rate, self._collection.fastest_rate

    def retune(self, settings: Settings) -> None:
        with self._changing():
            self._collection.extend_budget(settings.steps - self._roster.settings.steps)
            self._roster.settings = settings
            self._admission.refuse_older_workers()
            self._evaluations.retune(settings.eval)
            self._results.retune(settings)

    def worker_failed(self, role: str, name: str, text: str, *, given_up: bool) -> None:
        """For a worker that this process has started. The parent of any other sends a Failure."""
        with self._lock:
            self._failures.remember(role, name, text, given_up=given_up)

    # Training.

    def pass_on_arrivals(self, to: Callable[[Arrival], None]) -> None:
        """The server's thread calls it with each arrival, under the lock."""
        with self._lock:
            self._collection.pass_on_arrivals(to)

    def enter_stage(self, number: int) -> None:
        """Of the curriculum."""
        with self._lock:
            self._roster.stage = number
            for peer, member in self._roster.members.items():
                if member.is_actor:
                    peer.send(self._roster.settings.stage(number))

    def plan_batches(self, plan: BatchPlan) -> None:
        with self._changing():
            self._collection.follow(plan)

    def publish(self, version: int, architecture: Architecture, tensors: Tensors) -> None:
        """Actors collect from the first call on."""
        with self._changing():
            self._publish(version, architecture, tensors)

    def begin_update(self, until: float | None = None) -> list[Arrival]:
        """Waits for a batch, or gives none at the time `until`."""

        def taken(now: float) -> tuple[list[Arrival]] | None:
            arrivals = self._collection.take_batch(now)
            return (arrivals,) if arrivals or (until is not None and now >= until) else None

        return self._wait_for(taken)[0]

    def update_progressed(self, done: float, *, policy_final: bool) -> bool:
        """True at the moment when credit that was held back falls due. `publish` or `send_due` sends it."""
        with self._lock:
            return self._collection.update_progressed(done, time.monotonic(), policy_final=policy_final)

    def watch_crowding(self, learner: Effort) -> None:
        """Takes the training thread's time in updates so far."""
        with self._lock:
            self._collection.watch_crowding(learner, self._roster.starved_seconds, time.monotonic())

    def send_due(self) -> None:
        with self._lock:
            self.handler.send_due()

    def end_round(self, next_batches: BatchPlan) -> None:
        """In place of `end_update`, if the update goes on with another batch."""
        with self._changing():
            self._collection.follow(next_batches)
            self._collection.end_update(time.monotonic())

    def end_update(self, state: Checkpoint, next_batches: BatchPlan) -> None:
        """Publishes the state's policy, if the actors need it, and offers it to the evaluators."""
        with self._changing():
            if self._collection.wants_weights(time.monotonic()):
                self._publish(state.version, state.architecture, state.tensors)
            self._collection.follow(next_batches)
            self._collection.end_update(time.monotonic())
            self._evaluations.offer(state)

    # The end of a run.

    def abandon_queue(self) -> list[Arrival]:
        """The steps that have arrived since the last update, or the last call. No update may follow."""
        with self._lock:
            return self._collection.abandon_queue()

    def wait_for_last_score(self, state: Checkpoint, evaluator_expected: Callable[[], bool]) -> bool:
        """False if no evaluator is there, and none has come back in good time."""
        with self._changing():
            self._evaluations.offer_final(state)
        last_seen = time.monotonic()

        def done(now: float) -> bool:
            nonlocal last_seen
            if evaluator_expected() or any(not member.is_actor for member in self._roster.members.values()):
                last_seen = now
            return self._evaluations.settled or now - last_seen > _EVALUATOR_RETURN_SECONDS

        self._wait_for(done)
        with self._lock:
            return self._evaluations.settled

    def stop(self, status: str, *roles: str) -> None:
        with self._lock:
            self._admission.stop(status, roles)

    def wait_until_empty(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        with self._lock:
            while self._roster.members and self._lock.wait(deadline - time.monotonic()):
                pass

    # Questions.

    @property
    def batched_envs(self) -> int:
        """How many envs the first actor has, if its env is a batched one. Otherwise 0."""
        return self._admission.batched_envs

    @property
    def had_evaluator(self) -> bool:
        return self._admission.had_evaluator

    @property
    def had_working_evaluator(self) -> bool:
        return self._results.has_scored

    @property
    def env_checksums(self) -> Mapping[str, int]:
        """Of the env's files, as the newest actor has them."""
        return self._versions.trained

    @property
    def publish_seconds(self) -> float:
        """The CPU time that the last publication cost."""
        return self._publisher.cost

    def has_other_actors(self, name: str, source: str) -> bool:
        with self._lock:
            return self._failures.other_actors(name, source)

    def count_acting(self) -> int:
        """The actors that hold credit."""
        with self._lock:
            return self._collection.holders

    def count_envs(self) -> int:
        with self._lock:
            return self._collection.envs

    def tally(self) -> Tally:
        with self._lock:
            return self._collection.tally()

    def collection_state(self) -> CollectionState:
        with self._lock:
            return self._collection.state()

    def actors(self) -> list[Worker]:
        with self._lock:
            return [self._worker(each, time.monotonic()) for each in self._collection.actors.values()]

    def actor_records(self) -> list[dict[str, Any]]:
        with self._lock:
            return self._roster.actor_records()

    def snapshot(self) -> Snapshot:
        with self._lock:
            roster, now = self._roster, time.monotonic()
            sources = [None, *(each.name for each in roster.settings.sources if each.min_share)]
            return Snapshot(
                collection=self._collection.state(),
                workers=[self._worker(each, now) for each in roster.members.values()],
                actor_timers={source: roster.timers(ACTOR, source) for source in sources},
                evaluator_timers=roster.timers(EVALUATOR),
                cpu_seconds=roster.cpu_seconds(),
                starved_seconds=roster.starved_seconds(),
                busy_seconds=roster.busy_seconds(),
                last_failure=self._failures.last_failure,
                serious_remarks=tuple(self._failures.serious),
                last_errors=roster.history.last_errors,
                departures=roster.history.departures,
                video_error=self._results.video_error,
                eval_steps=roster.eval_steps(),
                simulator_busy=roster.simulator_time.busy_share,
            )

    def _worker(self, member: Member, now: float) -> Worker:
        busy = member.accepted and bool(
            self._collection.wants(member) if member.is_actor else self._evaluations.task(member.number)
        )
        return member.snapshot(now, busy=busy, redis_up=self._publisher.redis_up)

    def _publish(self, version: int, architecture: Architecture, tensors: Tensors) -> None:
        if not Scaling.of(tensors, precise=architecture.inputs.precise).suits_older_workers:
            self._admission.outgrow_older_workers(
                "another scaling for tiny, far or rare values in its observations"
            )
        if architecture.critic_only:
            self._admission.hide_keys()
        self._publisher.publish(self._roster.key(), version, architecture, tensors)
        self._collection.published(version, architecture.state_size, time.monotonic())

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            yield
            self.handler.send_due()

    def _wait_for(self, get: Callable[[float], T | None]) -> T:
        """Until `get(now)` gives something true."""
        while True:
            with self._lock:
                self._ending.check()
                found = get(time.monotonic())
                if found or not self._lock.wait(_TICK_SECONDS):
                    self.handler.send_due()
                if found:
                    return found
