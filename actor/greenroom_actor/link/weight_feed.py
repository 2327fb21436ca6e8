"""Which weights a worker holds, and which channel it gets them on. A state machine: it does no I/O."""

from greenroom_core.network.policy import digest
from greenroom_core.protocol.messages import Weights

REDIS_WAIT_SECONDS = 2.0
_REMEMBERED = 64


class WeightFeed:
    def __init__(self, *, redis: bool) -> None:
        self.redis = redis
        self.weights: Weights | None = None
        self._announced: dict[bytes, int] = {}
        self._newest = -1
        self._fetched: tuple[bytes, bytes] | None = None  # The digest and bytes last seen in Redis.
        self._waiting_since = 0.0

    @property
    def behind(self) -> bool:
        return self._newest > (self.weights.version if self.weights else -1)

    def announced(self, weights: Weights, now: float) -> None:
        if not self.behind:
            self._waiting_since = now
        self._newest = max(self._newest, weights.version)
        self._announced[weights.digest] = weights.version
        if len(self._announced) > _REMEMBERED:
            del self._announced[next(iter(self._announced))]
        if weights.data:
            self._adopt(weights, now)
        self._match(now)

    def fetched(self, data: bytes, now: float) -> None:
        self._fetched = (digest(data), data)
        self._match(now)

    def redis_failed(self) -> None:
        self.redis, self._fetched = False, None

    def tick(self, now: float) -> None:
        """Gives up on a Redis that answers but lacks the weights: it may be another one, or overwritten."""
        if self.redis and self.behind and now - self._waiting_since > REDIS_WAIT_SECONDS:
            self.redis_failed()

    def _match(self, now: float) -> None:
        if self._fetched and (version := self._announced.get(self._fetched[0])) is not None:
            self._adopt(Weights(version, *self._fetched), now)
            self.redis = self.redis or version == self._newest

    def _adopt(self, weights: Weights, now: float) -> None:
        if self.weights is None or weights.version > self.weights.version:
            self.weights, self._waiting_since = weights, now
