"""The learner's dealings with actors: credit goes out, and checked fragments come in."""

import logging
from dataclasses import dataclass

from greenroom_core.errors import GreenroomError, ProtocolError
from greenroom_core.messages import Fragment
from greenroom_core.settings.schema import PpoSettings
from greenroom_core.spaces import Spaces
from greenroom_learner import validation
from greenroom_learner.credit import Credit
from greenroom_learner.intake import Arrival, Intake
from greenroom_learner.roster import Member

# Bad data is lasting when this many fragments in a row hold some, or a tenth as many are mostly bad.
# One episode that has blown up, in one env of many, is neither.
_LASTING_FRAGMENTS = 200
_WARN_SECONDS = 30.0

log = logging.getLogger("greenroom")


class LastingBadData(GreenroomError):
    pass


@dataclass
class _Streak:
    fragments: int = 0
    steps: int = 0
    dropped: int = 0


class Collection:
    def __init__(self, settings: PpoSettings, budget: int) -> None:
        self.credit = Credit(settings.batch_steps, settings.max_lag, budget)
        self.intake = Intake()
        self.actors: dict[int, Member] = {}
        self.version: int | None = None  # The newest published.
        self._streaks: dict[int, _Streak] = {}
        self._warned = -_WARN_SECONDS

    def join(self, actor: Member) -> None:
        self.actors[actor.number] = actor
        self.credit.join(actor.number, len(actor.sent))

    def leave(self, actor: Member) -> None:
        del self.actors[actor.number]
        self._streaks.pop(actor.number, None)
        self.credit.leave(actor.number)
        self.intake.stream_closed(actor.assignment.stream, int(actor.sent.sum()))

    def receive(self, actor: Member, fragment: Fragment, spaces: Spaces, now: float) -> None:
        validation.check_form(fragment, spaces, actor.sent, self.version or 0)
        if not self.credit.covers(actor.number, fragment.steps):
            raise ProtocolError("a Fragment holds more steps than were granted")
        actor.sent[fragment.run_env] += fragment.run_length
        self.credit.spent(actor.number, fragment.steps, fragment.seconds, now)
        sound, found = validation.drop_bad_numbers(fragment)
        dropped = fragment.steps - sound.steps
        self.intake.add(actor.number, sound, dropped=dropped)
        if not found:
            self._streaks.pop(actor.number, None)
            return
        streak = self._streaks.setdefault(actor.number, _Streak())
        streak.fragments += 1
        streak.steps += fragment.steps
        streak.dropped += dropped
        if streak.fragments * (10 if 2 * streak.dropped >= streak.steps else 1) >= _LASTING_FRAGMENTS:
            raise LastingBadData(
                f"{actor.name} keeps sending bad data: {found}. Look for the cause in the env."
            )
        if now - self._warned >= _WARN_SECONDS:
            self._warned = now
            lost = self.intake.lost["bad data"]
            log.warning("%s sent bad data: %s. Such steps are dropped, %d so far.", actor.name, found, lost)

    def grant(self, now: float) -> None:
        if self.version is not None:
            for number, grant in self.credit.grants(self.intake.queued, self.version, now):
                self.actors[number].peer.send(grant)

    def take_batch(self, now: float) -> list[Arrival]:
        """Begins an update, if there is a batch for one."""
        if steps := self.credit.batch_size(self.intake.queued, now):
            self.credit.begin_update(steps, now)
        return self.intake.take(steps)
