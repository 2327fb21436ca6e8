"""Credit for an algorithm that takes steps as they come, and trains on stored ones meanwhile.

There is no batch to fill. As long as the algorithm has room, every actor is kept in credit, so that none ever
pauses. An actor of a real-time env is kept in credit whatever the room, so that all its steps are stored.

A grant is an actor's part of the room. With many actors that would be a message for each step, so it is then
enlarged, in proportion to how much of the actors' rate the algorithm has lately taken.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from greenroom_core.protocol.messages import Grant
from greenroom_learner.experience.credit import LONGEST_GRANT, USEFUL_STEPS, BatchPlan, Credit

_RECENT_SECONDS = 2.0


@dataclass(frozen=True)
class StreamPlan(BatchPlan):
    """`batch_steps` is the most room that there can be."""

    room: int = 0  # How many steps actors may collect beyond those that have been taken.


class StreamCredit(Credit):
    _room = 0
    _arriving = _arrived_at = 0.0  # Steps a second, lately, as of that time.

    def follow(self, plan: BatchPlan) -> None:
        assert isinstance(plan, StreamPlan)
        self._room = plan.room

    def spent(self, actor: int, steps: int, seconds: float, now: float, *, unfinished: bool = False) -> None:
        super().spent(actor, steps, seconds, now, unfinished=unfinished)
        self._arriving, self._arrived_at = self._recent_rate(now) + steps / _RECENT_SECONDS, now

    def _recent_rate(self, now: float) -> float:
        return self._arriving * math.exp(min(0, self._arrived_at - now) / _RECENT_SECONDS)

    def batch_size(self, queued: int, now: float) -> int:
        return queued

    def progressed(self, fraction: float, now: float, *, policy_final: bool = False) -> bool:
        return False  # No credit is held back.

    def grants(
        self, queued: int, version: int, now: float, short: Mapping[str, int] = {}
    ) -> list[tuple[int, Grant]]:
        wanting = {actor: account for actor, account in self._accounts.items() if account.wanting}
        room, granted = self._room - queued, []
        left = self._budget - queued - self._counted(list(wanting.values()), now)
        shortest = self._message_seconds * min(1, self._recent_rate(now) / (self.total_rate or math.inf))
        sizes = {}
        for actor, account in wanting.items():
            outstanding, envs = account.outstanding, account.envs
            if (outstanding and now > account.due) or not (account.realtime or room > 0):
                continue
            size = account.grant_size(LONGEST_GRANT)
            if account.realtime:
                size = max(size, USEFUL_STEPS * envs)
            else:
                size = min(size, max(envs, room // (2 * len(wanting))))
            if outstanding <= (size := max(size, int(account.rate * shortest / envs) * envs)):
                sizes[actor] = size
        for held in (0, 1):  # A second grant hides the round trip, but all get a first before any gets that.
            for actor in sorted(sizes, key=lambda actor: wanting[actor].turn):
                if left > 0 and wanting[actor].outstanding <= held * sizes[actor]:
                    granted.append(self._grant(actor, min(sizes[actor], left), version, now))
                    left -= sizes[actor]
        return granted
