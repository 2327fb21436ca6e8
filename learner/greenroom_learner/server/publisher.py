"""Gets weights to workers, off the training thread: through Redis if possible, else on their streams."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable

from greenroom_core.base.timers import BackgroundTimers
from greenroom_core.network.architecture import Architecture
from greenroom_core.network.policy import to_weights
from greenroom_core.protocol.messages import Weights
from greenroom_core.wire.server import Peer
from greenroom_learner.algorithms.algorithm import Tensors
from greenroom_learner.algorithms.divergence import sound

_MESSAGE_SECONDS = 0.00025  # What the server's thread spends on each.
_READER_SECONDS = 0.001  # What a worker spends. Many workers may well share few cores, so that counts too.

log = logging.getLogger("greenroom")


class Publisher:
    def __init__(
        self, redis_url: str, on_error: Callable[[Exception], None], background: BackgroundTimers
    ) -> None:
        self._background = background
        self.cost = 0.0  # Of the last publication, in seconds of CPU.
        self._on_error = on_error
        self._changed = threading.Condition()
        self._jobs: dict[str, tuple[int, Architecture, Tensors]] = {}
        self._newest: dict[str, Weights] = {}
        self._readers: defaultdict[str, dict[Peer, bool]] = defaultdict(dict)  # Whether each reads Redis.
        self._closed = False
        self._redis, self.redis_up = None, bool(redis_url)
        if redis_url:
            from greenroom_core.wire.redis_channel import RedisWriter  # Slow to import, and often not needed.

            self._redis = RedisWriter(redis_url, self._redis_health)
        self._thread = threading.Thread(target=self._run, name="publisher", daemon=True)
        self._thread.start()

    def publish(self, key: str, version: int, architecture: Architecture, tensors: Tensors) -> None:
        """Returns at once. A version that is overtaken before its turn is skipped."""
        with self._changed:
            self._jobs[key] = (version, architecture, tensors)
            self._readers.setdefault(key, {})
            self._changed.notify()

    def subscribe(self, key: str, peer: Peer, *, redis: bool) -> None:
        """Also for a peer that changes channel."""
        with self._changed:
            self._readers[key][peer] = redis
            self._send(key, [peer])

    def unsubscribe(self, key: str, peer: Peer, *, forget: bool) -> None:
        with self._changed:
            self._readers[key].pop(peer, None)
            if forget:
                for table in (self._readers, self._newest, self._jobs):
                    table.pop(key, None)
                if self._redis:
                    self._redis.forget(key)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()
        if self._redis:
            self._redis.close()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._jobs or self._closed)
                if self._closed:
                    return
                key = next(iter(self._jobs))
                job = self._jobs.pop(key)
            try:
                with self._background("publish"):
                    self._publish(key, *job)
            except Exception as error:
                self._on_error(error)

    def _publish(self, key: str, version: int, architecture: Architecture, tensors: Tensors) -> None:
        started = time.thread_time()
        if not sound(tensors):
            return  # The training thread finds this too at the update's end, and goes back.
        weights = to_weights(version, architecture, tensors)
        with self._changed:
            if key not in self._readers:  # Its evaluator has left meanwhile.
                return
            self._newest[key] = weights
            if self._redis:
                self._redis.put(key, weights)
            self._send(key, list(self._readers[key]))
            readers = len(self._readers[key])
            sending = _MESSAGE_SECONDS * readers + _READER_SECONDS * max(0, readers - 1)
            self.cost = time.thread_time() - started + sending

    def _send(self, key: str, peers: list[Peer]) -> None:
        if weights := self._newest.get(key):
            voucher = Weights(weights.version, weights.digest, b"")
            for peer in peers:
                peer.send(
                    voucher if self.redis_up and self._readers[key][peer] else weights, newest_only=True
                )

    def _redis_health(self, error: str | None) -> None:
        with self._changed:
            self.redis_up = error is None
            for key, readers in self._readers.items():
                self._send(key, list(readers))
        if error:
            log.warning("Redis failed (%s), so weights go over gRPC until it is back.", error.rstrip("."))
        else:
            log.info("Redis is back, and carries the weights again.")
