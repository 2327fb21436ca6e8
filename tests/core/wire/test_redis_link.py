"""Large weights on a narrow link to Redis. The timeout is for a stall, and not for a whole transfer."""

import contextlib
import queue
import signal
import socket
import threading
import time
from urllib.parse import urlsplit

from greenroom_core.protocol.messages import Weights
from greenroom_core.wire.redis_channel import RedisWriter
from support.processes import DEADLINE, wait_until

LARGE = Weights(1, b"", bytes(range(256)) * 2**18)  # 64 MiB


@contextlib.contextmanager
def narrow_link(url):
    """One connection that carries at most 12.5 MB a second, as 100 Mbit/s would."""
    port = urlsplit(url).port

    def carry(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(2**18):
                sink.sendall(data)
                time.sleep(len(data) / 12.5e6)

    def serve():
        with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", port)) as far:
            threading.Thread(target=carry, args=(far, near), daemon=True).start()
            carry(near, far)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**18)
        threading.Thread(target=serve, daemon=True).start()
        yield url.replace(f":{port}", f":{listener.getsockname()[1]}")


def test_weights_that_take_longer_than_the_timeout_arrive(redis_server):
    errors = []
    with narrow_link(redis_server.url) as url, contextlib.closing(RedisWriter(url, errors.append)) as writer:
        writer.put("key", LARGE)
        wait_until(lambda: errors or redis_server.client.exists("key"))
        assert not errors
        assert redis_server.client.get("key") == LARGE.data


def test_a_stall_in_the_middle_of_the_weights_is_reported(redis_server):
    health = queue.Queue()
    with contextlib.closing(RedisWriter(redis_server.url, health.put)) as writer:
        writer.put("small", Weights(1, b"", b"x"))
        wait_until(lambda: redis_server.client.exists("small"))
        redis_server.command.process.send_signal(signal.SIGSTOP)
        writer.put("key", LARGE)
        assert "Timeout" in health.get(timeout=DEADLINE)
        redis_server.command.process.send_signal(signal.SIGCONT)
        assert health.get(timeout=DEADLINE) is None
