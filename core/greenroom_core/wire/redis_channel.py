"""Weights through Redis: the bytes in a key, the version by pub/sub, and a poll in case that is missed.

Each end works on a thread of its own, so a Redis that is slow or gone holds up neither training nor acting.
"""

import contextlib
import threading
from collections.abc import Callable, Iterable

import redis
from redis.backoff import NoBackoff
from redis.connection import AbstractConnection
from redis.retry import Retry

from greenroom_core.base.errors import UsageError
from greenroom_core.protocol.messages import Weights

_TIMEOUT = 3.0
_PIECE_BYTES = 2**20
_POLL_SECONDS = 0.5
_REFRESH_SECONDS = 5.0
_EXPIRY_SECONDS = 600
_TROUBLE = (redis.RedisError, OSError)


class _InPieces(AbstractConnection):
    """Python's timeout covers a whole `sendall`, which large weights on a narrow link would never meet."""

    def send_packed_command(self, command: Iterable[bytes], check_health: bool = True) -> None:
        views = [memoryview(part) for part in command]
        pieces = [view[at : at + _PIECE_BYTES] for view in views for at in range(0, len(view), _PIECE_BYTES)]
        super().send_packed_command(pieces, check_health)  # type: ignore[no-untyped-call]


def connect(url: str) -> redis.Redis:
    """Checks the URL. The connection itself is made on first use."""
    try:
        client = redis.Redis.from_url(
            url, socket_timeout=_TIMEOUT, socket_connect_timeout=_TIMEOUT, retry=Retry(NoBackoff(), 0)
        )
        pool = client.connection_pool
        pool.connection_kwargs["decode_responses"] = False  # A URL's options win over ours.
        transport = pool.connection_class  # TCP, TLS or a Unix socket.
        pool.connection_class = type("Connection", (_InPieces, transport), {})
        pool.connection_class(**pool.connection_kwargs)  # Nothing looks at them before this.
    except ValueError:
        raise UsageError("That is not a Redis URL. Write redis://[:password@]host:port.") from None
    except TypeError:
        raise UsageError("The Redis URL has an option, after its ?, that Redis does not know.") from None
    return client


class RedisWriter:
    """Keeps the newest weights under each key. `on_health` is told of an error, and of None on recovery."""

    def __init__(self, url: str, on_health: Callable[[str | None], None]) -> None:
        self._client = connect(url)
        self._on_health = on_health
        self._changed = threading.Condition()
        self._newest: dict[str, Weights] = {}
        self._unwritten: set[str] = set()
        self._forgotten: set[str] = set()
        self._closed = False
        self._thread = threading.Thread(target=self._work, name="redis", daemon=True)
        self._thread.start()

    def put(self, key: str, weights: Weights) -> None:
        with self._changed:
            self._newest[key] = weights
            self._unwritten.add(key)
            self._changed.notify()

    def forget(self, key: str) -> None:
        with self._changed:
            if self._newest.pop(key, None):
                self._forgotten.add(key)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(0.5)

    def _work(self) -> None:
        healthy = True
        while due := self._due(_REFRESH_SECONDS if healthy else _POLL_SECONDS):
            try:
                pipeline = self._client.pipeline(transaction=False)
                for key, weights in due.items():
                    pipeline.set(key, weights.data, ex=_EXPIRY_SECONDS)
                    pipeline.publish(key, weights.version)
                with self._changed:
                    forgotten, self._forgotten = self._forgotten, set()
                for key in forgotten:  # One try, since they expire anyway.
                    pipeline.delete(key)
                pipeline.execute()
            except _TROUBLE as error:
                if healthy:
                    # A pipeline's error quotes the command, weights and all, before it gives the cause.
                    self._on_health(str(error).rpartition("caused error: ")[2])
                healthy = False
            else:
                if not healthy:
                    self._on_health(None)
                healthy = True
        if healthy and (keys := [*self._newest, *self._forgotten]):
            with contextlib.suppress(*_TROUBLE):  # They expire anyway.
                self._client.delete(*keys)
        self._client.close()

    def _due(self, refresh: float) -> dict[str, Weights]:
        """What to write next; nothing once closed. All is rewritten at times, for a Redis that restarted."""
        with self._changed:
            while not self._closed:
                fresh = self._changed.wait_for(lambda: self._unwritten or self._closed, refresh)
                due = {key: new for key, new in self._newest.items() if key in self._unwritten or not fresh}
                self._unwritten.clear()
                if due:
                    return due
            return {}


class RedisReader:
    """Hands over the bytes of a key when they change, or the error if Redis fails."""

    def __init__(self, url: str, key: str, deliver: Callable[[bytes | Exception], None]) -> None:
        self._client = connect(url)
        self._key, self._deliver = key, deliver
        self._closed = threading.Event()
        self.missing = False  # While weights are known to be missing, the key is polled as well.
        threading.Thread(target=self._work, name="redis", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _work(self) -> None:
        while not self._closed.is_set():
            try:
                self._follow()
            except _TROUBLE as error:
                self._deliver(error)
                self._closed.wait(1.0)
        self._client.close()

    def _follow(self) -> None:
        with self._client.pubsub() as news:
            news.subscribe(self._key)
            while not self._closed.is_set():
                # The subscription's own confirmation is a message too, and so causes the first read.
                announced = news.get_message(timeout=_POLL_SECONDS)
                while news.get_message():
                    pass
                if (announced or self.missing) and isinstance(data := self._client.get(self._key), bytes):
                    self._deliver(data)
