"""Who may collect how much, and when. A state machine: it is told the time, and does no I/O.

Actors collect only against credit, so the steps in training, queued and granted stay near
(max_lag + 1) x batch_steps, and nothing has to be dropped. Four rules shape the grants:

- Pace. If the actors can fill a batch in less time than an update takes, credit is held back until just
  that long before the update's end, so that they collect with nearly final weights. If they cannot, they
  never pause. But on crowded cores, where it would gain little, nobody collects while the policy learns.
- Turns. Every grant takes about the same time to spend, and whoever has waited longest is served first.
- Nobody is waited for. Credit that is overdue stops counting, and so does all credit of a trickle: an actor
  whose single step takes longer than another's whole grant. Their steps are welcome whenever they come.
  An actor that waits for a lease holds no credit, so it can never keep the lease's holder from acting. It is
  only promised the first step of its next lease, so that the simulator does not idle while it asks again.
- Few messages. Beyond a few actors, grants grow with their number, so that all of them together send a
  bounded number of fragments and reports in a second. But each actor still gets two grants in a batch.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass

from greenroom_core.protocol.messages import Grant

USEFUL_STEPS = 32  # Steps per env in a grant: with fewer, messages cost more than the steps.
_GRANTS_PER_BATCH = 8
_SHORTEST_GRANT, LONGEST_GRANT = 0.025, 0.25  # A grant and its fragment cost the two ends about 2 ms.
_TRICKLE_GRANT = 0.1
FEW_ACTORS = 50  # A learner can afford all the messages that so many send.
_FRAGMENTS_PER_SECOND, _REPORTS_PER_SECOND = 400, 100  # From all actors, if they are more.
_OVERDUE_FACTOR, _OVERDUE_SECONDS = 3.0, 0.5
_RATE_MEMORY = 0.8
_PACE_MARGIN = 1.1
_FIRST_UPDATE_SECONDS = 1.0  # A guess, until one has been timed.


@dataclass(frozen=True)
class BatchPlan:
    """How an algorithm takes in steps."""

    batch_steps: int  # An update starts once so many are queued.
    max_lag: int  # How many batches collection may run ahead of training. With 0, the two take turns.


@dataclass
class _Account:
    envs: int
    source: str
    realtime: bool
    demands: int = 0
    wanting: bool = True
    limit: int = 0
    highest_limit: int = 0
    version: int = 0  # That its last grant named.
    received: int = 0
    unfinished: bool = False  # Steps have started that are not here yet, even if its credit is spent.
    turn: int = 0
    due: float = math.inf
    recent_steps: float = 0.0
    recent_seconds: float = 0.0
    rate: float = 0.0  # Steps a second while it has credit, or 0 until it has sent some.
    trip: float | None = None  # The least time yet from a grant to its first steps, less their collection.
    timed_grant: tuple[int, float] | None = None  # Its first step, and when it was sent.

    @property
    def outstanding(self) -> int:
        return max(0, self.limit - self.received)

    def expect(self, now: float) -> None:
        needs = max(self.outstanding, self.envs) / self.rate if self.rate else 0.0
        self.due = now + _OVERDUE_FACTOR * needs + _OVERDUE_SECONDS

    def time_trip(self, collecting: float, now: float) -> None:
        if self.timed_grant and self.received >= self.timed_grant[0]:
            trip, self.timed_grant = now - self.timed_grant[1] - collecting, None
            self.trip = trip if self.trip is None else min(self.trip, trip)

    def grant_size(self, seconds: float) -> int:
        """A far actor's grant lasts a round trip, or it would idle until the next arrived."""
        seconds = max(seconds, min(self.trip or 0.0, LONGEST_GRANT))
        return max(1, round(self.rate * seconds / self.envs)) * self.envs


class Credit:
    def __init__(self, batch_steps: int, max_lag: int, budget: int) -> None:
        self._batch, self._max_lag = batch_steps, max_lag
        self._budget = budget  # Steps that no update has taken yet.
        self._accounts: dict[int, _Account] = {}
        self._holders: set[int] = set()  # The actors with credit outstanding.
        self._turns = itertools.count(1)
        self._updating = False
        self._paced = False  # Credit is being held back.
        self.crowded = False
        self._started = self._ended = self._progress = 0.0
        self._update_seconds: float | None = None
        self._lead = 0.0  # How long before an update's end the actors must start.
        self._slack = 0.0  # What `_lead` has proved to lack: the trips of grants and fragments.

    def join(self, actor: int, envs: int, source: str = "", *, realtime: bool = False) -> None:
        self._accounts[actor] = _Account(envs, source, realtime)

    def leave(self, actor: int) -> None:
        del self._accounts[actor]
        self._holders.discard(actor)

    def grow(self, actor: int, envs: int) -> None:
        self._accounts[actor].envs = envs

    def demand(self, actor: int, *, wanted: bool) -> Grant | None:
        """Either way, its credit so far is void. Returns a grant that counts from its next demand on, if any.

        That is one step of the credit that it gives back, so an actor cannot go on collecting by such grants
        alone. Without lag there is none, since that step could fall into an update.
        """
        account = self._accounts[actor]
        keeps_a_step = not wanted and account.outstanding and account.rate and self._max_lag
        account.demands, account.wanting, account.limit = account.demands + 1, wanted, account.received
        account.unfinished = False
        self._holders.discard(actor)
        return (
            self._message(account.limit + 1, account.version, account.demands + 1) if keeps_a_step else None
        )

    def wants(self, actor: int) -> bool:
        return self._accounts[actor].wanting

    def extend_budget(self, steps: int) -> None:
        self._budget += steps

    def follow(self, plan: BatchPlan) -> None:
        self._batch, self._max_lag = plan.batch_steps, plan.max_lag

    @property
    def fastest_rate(self) -> float:
        return max((account.rate for account in self._accounts.values()), default=0.0)

    @property
    def total_rate(self) -> float:
        return sum(account.rate for account in self._accounts.values())

    def covers(self, actor: int, steps: int) -> bool:
        """Any positive credit allows one whole vector step."""
        account = self._accounts[actor]
        return account.received + steps < account.highest_limit + account.envs

    def spent(self, actor: int, steps: int, seconds: float, now: float, *, unfinished: bool = False) -> None:
        account = self._accounts[actor]
        account.time_trip(seconds, now)
        account.unfinished = unfinished
        account.received += steps
        if not account.outstanding:
            self._holders.discard(actor)
        account.recent_steps = _RATE_MEMORY * account.recent_steps + steps
        account.recent_seconds = _RATE_MEMORY * account.recent_seconds + seconds
        account.rate = account.recent_steps / max(account.recent_seconds, 1e-9)
        account.expect(now)

    @property
    def holders(self) -> int:
        """How many actors may be acting, and so would use new weights."""
        return len(self._holders)

    def batch_size(self, queued: int, now: float) -> int:
        """How many of the queued steps to train on now; 0 to wait for more."""
        if queued < self._batch:
            return 0
        if self._max_lag == 0:
            awaited = any((a.outstanding or a.unfinished) and now <= a.due for a in self._accounts.values())
            return 0 if awaited else queued
        # An overdraft is fresher now than it would be in the next batch. Anything more is that batch.
        overdraft = min(sum(account.envs for account in self._accounts.values()), self._batch // 4)
        return queued if queued - self._batch <= overdraft else self._batch

    def begin_update(self, steps: int, now: float) -> None:
        if self._update_seconds is not None:
            waited = min(now - self._ended, self._lead)
            self._slack = min(0.9 * self._slack + 0.5 * waited, self._update_seconds)
        self._budget -= steps
        self._updating, self._started, self._progress = True, now, 0.0
        self._paced = True
        self.progressed(0.0, now)

    def progressed(self, fraction: float, now: float, *, policy_final: bool = False) -> bool:
        """True at the moment when credit that was held back falls due."""
        self._progress = fraction
        if self.crowded and not policy_final:
            return False
        if self._paced and self._max_lag and self._seconds_left(now) <= self._lead + self._slack:
            self._paced = False
            return True
        return False

    def end_update(self, now: float) -> None:
        self._updating = self._paced = False
        self._update_seconds, self._ended = now - self._started, now

    def grants(
        self, queued: int, version: int, now: float, short: Mapping[str, int] = {}
    ) -> list[tuple[int, Grant]]:
        """The grants to send now. `version` is the newest that has been published.

        `short` is what each source with a `min_share` still owes the next batch. That room is kept for it.
        """
        wanting = {actor: account for actor, account in self._accounts.items() if account.wanting}
        timed = [account for account in wanting.values() if account.rate]
        grant_seconds = min((self._useful(account) / account.rate for account in timed), default=0.0)
        seconds = min(grant_seconds, LONGEST_GRANT)
        batch_seconds = self._batch / sum(account.rate for account in timed) if timed else 0.0
        if timed:
            self._lead = _PACE_MARGIN * max(batch_seconds, seconds)
        trickles = [actor for actor, account in wanting.items() if self._trickles(account, grant_seconds)]
        others = sorted(wanting.keys() - set(trickles))

        shortest = min(self._message_seconds, batch_seconds / 2)
        trickle_seconds = max(_TRICKLE_GRANT, shortest)

        batches = self._max_lag + (not self._updating)
        granted = []
        for source, steps in short.items() if batches and self._budget > 0 else ():
            its_actors = [actor for actor, account in wanting.items() if account.source == source]
            granted += self._serve(its_actors, steps, trickle_seconds, version, now)
        queued += sum(short.values())
        needed = math.ceil(max(0, self._budget) / self._batch) * self._batch
        ceiling = min(batches * self._batch, needed) - queued
        if self._paced:
            room = 0
        elif self.crowded:  # Short grants end nearly together, so that the batch waits for nobody.
            room, seconds = min(ceiling, self._batch - queued), min(seconds, self._lead / 8)
        elif self._lead > (self._update_seconds or _FIRST_UPDATE_SECONDS):
            # The actors are the bottleneck, so none may pause: not between batches, nor for another's turn.
            room, seconds = ceiling, min(seconds, self._lead / 4)
        else:
            room = min(ceiling, self._batch - queued)
        seconds = max(seconds, shortest, min(_SHORTEST_GRANT, _PACE_MARGIN * batch_seconds))
        trickle_room = min(ceiling + self._batch // _GRANTS_PER_BATCH, needed - queued)
        return [
            *granted,
            *self._serve(trickles, trickle_room, trickle_seconds, version, now),
            *self._serve(others, room, seconds, version, now, queued),
        ]

    def _serve(
        self, actors: list[int], room: int, seconds: float, version: int, now: float, queued: int = 0
    ) -> list[tuple[int, Grant]]:
        if room <= 0 or not actors:
            return []
        counted = self._counted([self._accounts[actor] for actor in actors], now)
        room, promised, granted = room - counted, queued + counted, []
        for held in (0, 1):  # A second grant hides the round trip, but all get a first before any gets that.
            for actor in sorted(actors, key=lambda actor: self._accounts[actor].turn) if room > 0 else ():
                if room <= 0:
                    break
                account = self._accounts[actor]
                size = account.grant_size(seconds)
                overdue = account.outstanding and now > account.due
                if overdue or account.outstanding > held * size:
                    continue
                # Steps are sent when a grant ends. One that ran on past a batch's end would put the update
                # off, and all that it collected meanwhile would be a whole update old.
                size = min(size, room, self._batch - promised % self._batch)
                room, promised = room - size, promised + size
                granted.append(self._grant(actor, size, version, now))
        return granted

    def _grant(self, actor: int, size: int, version: int, now: float) -> tuple[int, Grant]:
        account = self._accounts[actor]
        first = max(account.limit, account.received)
        account.limit, account.timed_grant = first + size, account.timed_grant or (first, now)
        account.highest_limit = max(account.highest_limit, account.limit)
        account.turn, account.version = next(self._turns), version
        self._holders.add(actor)
        account.expect(now)
        return actor, self._message(account.limit, version, account.demands)

    def _message(self, limit: int, version: int, demands: int) -> Grant:
        # A grant that takes longer than it was expected to should still fit in one fragment.
        pauses = 2 * self._message_seconds, len(self._accounts) / _REPORTS_PER_SECOND
        return Grant(limit, version, demands, *pauses)

    @property
    def _message_seconds(self) -> float:
        """How long each actor's grant must last, if all of them are busy."""
        return len(self._accounts) / _FRAGMENTS_PER_SECOND * (len(self._accounts) > FEW_ACTORS)

    def _useful(self, account: _Account) -> int:
        return min(self._batch, max(USEFUL_STEPS * account.envs, self._batch // _GRANTS_PER_BATCH))

    def _trickles(self, account: _Account, grant_seconds: float) -> bool:
        if not (self._max_lag and account.rate):
            return False
        return account.realtime or min(account.envs, self._batch) / account.rate > 2 * grant_seconds

    def _counted(self, accounts: list[_Account], now: float) -> int:
        return sum(a.limit - a.received for a in accounts if a.limit > a.received and now <= a.due)

    def _seconds_left(self, now: float) -> float:
        if self._progress:
            whole = (now - self._started) / self._progress
            # The first minibatches of an update say little, and the last update says little about its end.
            whole += (1 - self._progress) * ((self._update_seconds or whole) - whole)
        else:
            whole = self._update_seconds or _FIRST_UPDATE_SECONDS
        return (1 - self._progress) * whole
