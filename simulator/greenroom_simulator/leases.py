"""Who may use which instance. A state machine: it is told the time, and does no I/O.

- An instance has at most one holder, and one call in progress.
- Trainers are served in order of asking.
- An evaluator's share of the time is a debt, which is settled between episodes. Beyond it, the evaluator
  gets only instances that no trainer has wanted for a while. Its episodes are never cut.
- An evaluator whose learner keeps it to its share may ask to go ahead. It gets the next free instance, and
  one is kept free between its episodes.
- Each episode has a new lease number, and its steps are numbered, so a late or repeated call is refused.
"""

import itertools
from collections.abc import Hashable
from dataclasses import dataclass

# A client that has just ended an episode asks for the next within this, if it wants one.
TRAINER_GRACE = 1.0
# A holder may start one episode after another without ending them, until somebody has waited this long.
LONG_WAIT = 10.0


@dataclass(eq=False)
class Lease:
    number: int
    client: Hashable
    instance: Hashable
    share: float  # Above 0 for an evaluator.
    since: float
    steps: int = 0
    more: bool = False  # Its holder goes ahead, and has another episode to play.

    @property
    def mode(self) -> str:
        return "eval" if self.share else "train"


@dataclass
class _Request:
    share: float
    since: float
    kept: Lease | None  # It came from the holder, who keeps the instance.
    ahead: bool = False
    more: bool = False


class Leases:
    """With a `limit`, a trainer's lease is ended after that many seconds if somebody else is waiting."""

    def __init__(self, limit: float | None = None) -> None:
        self._limit = limit
        self._holders: dict[Hashable, Lease | None] = {}  # By instance.
        self._busy: set[Hashable] = set()
        self._requests: dict[Hashable, _Request] = {}  # By client, oldest first.
        self._owed: dict[Hashable, tuple[float, float]] = {}  # By evaluator: its share, and its seconds.
        self._expected: dict[
            Hashable, float
        ] = {}  # By evaluator: until when an instance is kept free for it.
        self._trainers: set[Hashable] = set()
        self._numbers = itertools.count(1)
        self._clock = 0.0
        self._trainer_seen = -TRAINER_GRACE

    def add(self, instance: Hashable, now: float) -> None:
        self._advance(now)
        self._holders[instance] = None

    def remove(self, instance: Hashable, now: float) -> None:
        self._advance(now)
        del self._holders[instance]
        self._busy.discard(instance)

    def held_by(self, client: Hashable) -> Lease | None:
        for lease in self._holders.values():
            if lease and lease.client == client:
                return lease
        return None

    def request(
        self, client: Hashable, share: float, now: float, *, ahead: bool = False, more: bool = False
    ) -> None:
        held, ahead = self.held_by(client), ahead and share > 0
        self.release(client, now)
        self._expected.pop(client, None)
        if ahead:
            self._owed.pop(client, None)
        elif share:
            self._owed[client] = (share, self._owed.get(client, (0.0, 0.0))[1])
        else:
            self._trainers.add(client)
        kept = held if held and not share and self.longest_wait(now) < LONG_WAIT else None
        self._requests[client] = _Request(share, now, kept, ahead, ahead and more)

    def release(self, client: Hashable, now: float) -> None:
        """An instance whose call is still in progress stays busy until that ends."""
        self._advance(now)
        self._requests.pop(client, None)
        if lease := self.held_by(client):
            self._end(lease, now)

    def leave(self, client: Hashable, now: float) -> None:
        self.release(client, now)
        self._owed.pop(client, None)
        self._expected.pop(client, None)
        self._trainers.discard(client)

    def assign(self, now: float) -> list[Lease]:
        """New leases. Each one's instance is busy from now, with the reset."""
        self._advance(now)
        for lease in list(self._holders.values()):
            if lease and lease.instance not in self._busy and self._over_time_limit(lease, now):
                self._holders[lease.instance] = None
        granted = []
        self._expected = {client: until for client, until in self._expected.items() if now < until}
        for client, request in sorted(self._requests.items(), key=lambda item: self._rank(*item)):
            free = [each for each, lease in self._holders.items() if lease is None and each not in self._busy]
            unwanted = not self._trainers or now - self._trainer_seen >= TRAINER_GRACE
            if len(free) <= len(self._expected) or not (self._entitled(client, request) or unwanted):
                break
            kept = request.kept if request.kept and request.kept.instance in free else None
            instance = kept.instance if kept else free[0]
            lease = Lease(next(self._numbers), client, instance, request.share, kept.since if kept else now)
            self._holders[instance], lease.more = lease, request.more
            self._busy.add(instance)
            del self._requests[client]
            granted.append(lease)
        return granted

    def begin_step(self, client: Hashable, number: int, step: int) -> Lease | None:
        """None if the step must not be applied."""
        lease = self.held_by(client)
        if (
            not lease
            or (lease.number, lease.steps + 1) != (number, step)
            or not self.begin_call(lease.instance)
        ):
            return None
        lease.steps = step
        return lease

    def begin_call(self, instance: Hashable) -> bool:
        if instance in self._busy:
            return False
        self._busy.add(instance)
        return True

    def end_call(self, instance: Hashable, now: float, *, episode_over: bool) -> bool:
        """Whether the instance is still leased."""
        self._busy.discard(instance)
        lease = self._holders[instance]
        if not (episode_over or self._limit is not None):  # Nothing changes that depends on the time.
            return lease is not None
        self._advance(now)
        if lease and (episode_over or (lease.steps and self._over_time_limit(lease, now))):
            self._end(lease, now)
        return self._holders[instance] is not None

    def longest_wait(self, now: float) -> float:
        """Of those who would be served if an instance were free."""
        waits = (now - each.since for client, each in self._requests.items() if self._entitled(client, each))
        return max(waits, default=0.0)

    def oldest_training_lease(self, now: float) -> float:
        return max(
            (now - each.since for each in self._holders.values() if each and not each.share), default=0.0
        )

    def _end(self, lease: Lease, now: float) -> None:
        self._holders[lease.instance] = None
        if lease.more:
            self._expected[lease.client] = now + TRAINER_GRACE

    def _over_time_limit(self, lease: Lease, now: float) -> bool:
        if self._limit is None or lease.share or now - lease.since < self._limit:
            return False
        idle = sum(holder is None for holder in self._holders.values())
        return sum(self._entitled(*item) for item in self._requests.items()) > idle

    def _entitled(self, client: Hashable, request: _Request) -> bool:
        return not request.share or request.ahead or self._owed[client][1] >= 0

    def _rank(self, client: Hashable, request: _Request) -> int:
        if request.kept:
            return 0
        if request.ahead:
            return 1
        if not request.share:
            return 2
        # An evaluator that may have all of the time still takes turns.
        return (2 if request.share >= 1 else 1) if self._entitled(client, request) else 3

    def _advance(self, now: float) -> None:
        passed, self._clock = now - self._clock, now
        leases = [lease for lease in self._holders.values() if lease]
        if any(not each.share for each in leases) or any(not each.share for each in self._requests.values()):
            self._trainer_seen = now
        for client, (share, owed) in self._owed.items():
            using = any(lease.client == client for lease in leases)
            self._owed[client] = (share, owed + passed * (share * len(self._holders) - using))
