"""The learner's dealings with actors: credit goes out, and checked fragments come in."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from greenroom_core.base.errors import GreenroomError, ProtocolError
from greenroom_core.protocol import stacks
from greenroom_core.protocol.messages import Fragment
from greenroom_core.settings.sections import Source
from greenroom_core.spaces.kinds import Spaces
from greenroom_learner.algorithms.algorithm import Algorithm
from greenroom_learner.experience import validation
from greenroom_learner.experience.credit import BatchPlan, Credit
from greenroom_learner.experience.crowding import Crowding, Effort
from greenroom_learner.experience.intake import Arrival, Intake, Tally
from greenroom_learner.experience.stream_credit import StreamCredit, StreamPlan
from greenroom_learner.experience.validation import CheckedFragment
from greenroom_learner.server.roster import Member
from greenroom_learner.server.snapshot import Books, CollectionState

# An actor follows its env's bad numbers itself. Those of the policy, or of an older actor, are lasting when
# this many fragments in a row hold some, or a tenth as many are mostly bad.
_LASTING_FRAGMENTS = 200
_WARN_SECONDS = 30.0
_MEASURE_SECONDS = 1.5
_WEIGHTS_PER_SECOND = 200  # To all actors of an algorithm that takes steps as they come.

log = logging.getLogger("greenroom")


class LastingBadData(GreenroomError):
    pass


@dataclass
class _Streak:
    fragments: int = 0
    steps: int = 0
    dropped: int = 0


class Collection:
    def __init__(self, algorithm: Algorithm, sources: Sequence[Source], budget: int) -> None:
        plan, self._steadier = algorithm.usual_batches, algorithm.remedies.steadier
        kind = StreamCredit if isinstance(plan, StreamPlan) else Credit
        self._credit, self._replays = kind(plan.batch_steps, plan.max_lag, budget), algorithm.replays
        self._intake, self._crowding, self._collecting_seconds = Intake(), Crowding(), 0.0
        self.actors: dict[int, Member] = {}
        self._version: int | None = None  # The newest published.
        self._published_at = -math.inf
        self._state_size = 0  # Of the policy's memory.
        # Where minibatches are drawn from stored steps, it is those that keep the shares.
        self._shares = {each.name: each.min_share for each in sources if each.min_share and not self._replays}
        self._surplus: Counter[str] = Counter()
        self._missed: Counter[str] = Counter()
        self._first_arrival: float | None = None
        self._streaks: dict[int, _Streak] = {}
        self._warned = -_WARN_SECONDS
        self.follow(plan)

    def follow(self, plan: BatchPlan) -> None:
        self._credit.follow(plan)
        self._batch_steps, self._quotas, left = plan.batch_steps, {}, plan.batch_steps
        for name, share in self._shares.items():
            self._quotas[name] = min(left, math.ceil(share * plan.batch_steps))
            left -= self._quotas[name]

    def extend_budget(self, steps: int) -> None:
        self._credit.extend_budget(steps)

    def join(self, actor: Member) -> None:
        self.actors[actor.number] = actor
        self._credit.join(
            actor.number, len(actor.sent), actor.assignment.source, realtime=actor.assignment.realtime
        )
        for wanted in actor.early_demands:
            self._credit.demand(actor.number, wanted=wanted)

    def leave(self, actor: Member) -> None:
        del self.actors[actor.number]
        self._streaks.pop(actor.number, None)
        self._credit.leave(actor.number)
        self._intake.stream_closed(actor.assignment.stream, actor.received)

    def settle_stream(self, stream: int, collected: int) -> None:
        self._intake.settle_stream(stream, collected)

    def demand(self, actor: Member, *, wanted: bool) -> None:
        if grant := self._credit.demand(actor.number, wanted=wanted):
            actor.peer.send(grant)

    def wants(self, actor: Member) -> bool:
        return self._credit.wants(actor.number)

    def published(self, version: int, state_size: int, now: float) -> None:
        self._version, self._state_size, self._published_at = version, state_size, now

    def wants_weights(self, now: float) -> bool:
        """Those of an update's end. Stored steps may come from older ones, so then many actors skip some."""
        if not isinstance(self._credit, StreamCredit) or len(self.actors) <= _WEIGHTS_PER_SECOND:
            return True
        return (now - self._published_at) * _WEIGHTS_PER_SECOND >= len(self.actors)

    def grow(self, actor: Member, envs: int) -> None:
        validation.check_envs(envs)
        if len(actor.sent) < envs:
            actor.sent = np.pad(actor.sent, (0, envs - len(actor.sent)))
            self._credit.grow(actor.number, envs)

    def check_credit(self, actor: Member, fragment: Fragment) -> None:
        """It comes first, since it bounds the work of the other checks."""
        self.grow(actor, fragment.envs)
        if not self._credit.covers(actor.number, fragment.steps):
            raise ProtocolError("a Fragment holds more steps than were granted")

    def check(self, actor: Member, fragment: Fragment, spaces: Spaces) -> CheckedFragment:
        """It changes nothing, and so needs no lock."""
        fragment = stacks.restore(fragment, spaces.observation)
        staged = actor.assignment.stage is not None
        validation.check_form(
            fragment, spaces, actor.sent, self._version or 0, self._state_size, staged=staged
        )
        return CheckedFragment(fragment, *validation.drop_bad_numbers(fragment, spaces.observation))

    def receive(self, actor: Member, checked: CheckedFragment, now: float) -> None:
        fragment, source = checked.whole, actor.assignment.source
        actor.sent[fragment.run_env] = fragment.run_start + fragment.run_length
        actor.received, actor.running_length = actor.received + fragment.steps, fragment.running_length
        actor.rate.add(fragment.steps, now)
        self._collecting_seconds += fragment.seconds
        self._surplus[source] += fragment.surplus_steps
        self._missed[source] += fragment.missed_deadlines
        self._credit.spent(
            actor.number, fragment.steps, fragment.seconds, now, unfinished=fragment.unfinished
        )
        self._intake.add(actor.number, checked.sound, source, dropped=checked.dropped)
        self._first_arrival = self._first_arrival or now - fragment.seconds
        self._watch_bad_data(actor, checked, now)

    def _watch_bad_data(self, actor: Member, checked: CheckedFragment, now: float) -> None:
        fragment, found = checked.whole, checked.bad_number
        if not found:
            self._streaks.pop(actor.number, None)
            return
        from_env = found.startswith(("observation", "reward"))
        advice = (
            "Look for the cause in the env. If a number is rightly beyond 1e15, give it a larger unit"
            if from_env
            else f"The policy has diverged. {self._steadier}"
        )
        lasting = LastingBadData(f"{actor.name} keeps sending bad data: {found}. {advice}.")
        if from_env and actor.minds_its_envs:
            if fragment.beyond_repair:
                raise lasting
            return
        streak = self._streaks.setdefault(actor.number, _Streak())
        streak.fragments += 1
        streak.steps += fragment.steps
        streak.dropped += checked.dropped
        if streak.fragments * (10 if 2 * streak.dropped >= streak.steps else 1) >= _LASTING_FRAGMENTS:
            raise lasting
        if now - self._warned >= _WARN_SECONDS:
            self._warned = now
            lost = self._intake.lost["bad data"]
            log.warning("%s sent bad data: %s. Such steps are dropped, %d so far.", actor.name, found, lost)

    @property
    def _short(self) -> dict[str, int]:
        """What each source with a `min_share` still owes the next batch."""
        queued = self._intake.queued_by_source
        return {name: quota - queued[name] for name, quota in self._quotas.items() if quota > queued[name]}

    def grant(self, now: float) -> None:
        if self._version is not None:
            for number, grant in self._credit.grants(self._intake.queued, self._version, now, self._short):
                self.actors[number].peer.send(grant)

    def take_batch(self, now: float) -> list[Arrival]:
        """Begins an update, if there is a batch for one."""
        if self._short or not (steps := self._credit.batch_size(self._intake.queued, now)):
            return []
        steps = self._batch_steps if self._quotas else steps  # An overdraft would water the shares down.
        self._credit.begin_update(steps, now)
        return self._intake.take(steps, self._quotas)

    def pass_on_arrivals(self, to: Callable[[Arrival], None]) -> None:
        self._intake.on_arrival = to

    def abandon_queue(self) -> list[Arrival]:
        return self._intake.abandon()

    def update_progressed(self, done: float, now: float, *, policy_final: bool) -> bool:
        return self._credit.progressed(done, now, policy_final=policy_final)

    def watch_crowding(self, learner: Effort, actors_starved: Callable[[], float], now: float) -> None:
        if now >= self._crowding.due:
            actors = Effort(self._collecting_seconds, actors_starved())
            self._credit.crowded = self._crowding.observe(learner, actors, now)

    def end_update(self, now: float) -> None:
        self._credit.end_update(now)

    @property
    def holders(self) -> int:
        return self._credit.holders

    @property
    def envs(self) -> int:
        return sum(len(actor.sent) for actor in self.actors.values())

    @property
    def fastest_rate(self) -> float:
        return self._credit.fastest_rate

    def early_rate(self, now: float) -> float | None:
        """Steps a second since collection began, once that can be told or a batch is there."""
        if self._first_arrival is None:
            return None
        seconds = now - self._first_arrival
        full = self._intake.queued >= self._batch_steps and not self._short
        if full and self._replays:  # So few steps may be there at once even from a slow env.
            return self._credit.total_rate
        if seconds < _MEASURE_SECONDS:
            return math.inf if full else None
        # A source with a share sets the pace, however fast the others are.
        paces = (self._intake.queued_by_source[name] / self._shares[name] for name in self._short)
        return min([self._intake.queued, *paces]) / seconds or None

    def tally(self) -> Tally:
        running = max((actor.running_length for actor in self.actors.values()), default=0)
        return Tally(self._intake.lost.total(), self._surplus.copy(), self._missed.copy(), running)

    def state(self) -> CollectionState:
        intake, present = self._intake, {actor.assignment.source for actor in self.actors.values()}
        books = Books(intake.collected, intake.taken, intake.queued, dict(intake.lost))
        return CollectionState(
            books, self.tally(), self._batch_steps, len(self.actors), self._short.keys() - present
        )
