"""redis-py lets a URL's options win over ours, and reads them only when it first connects."""

import contextlib
import queue

import pytest

from greenroom_core.base.errors import UsageError
from greenroom_core.protocol.messages import Weights
from greenroom_core.wire.redis_channel import RedisReader, RedisWriter, connect
from support.processes import DEADLINE


def test_weights_stay_bytes_whatever_the_url_says(redis_server):
    url, got = f"{redis_server.url}?decode_responses=True", queue.Queue()
    writer, reader = RedisWriter(url, got.put), RedisReader(url, "key", got.put)
    with contextlib.closing(writer), contextlib.closing(reader):
        writer.put("key", Weights(1, b"", b"\xff\x00"))
        assert got.get(timeout=DEADLINE) == b"\xff\x00"


def test_an_unknown_option_is_refused_at_once():
    with pytest.raises(UsageError, match="an option, after its"):
        connect("redis://127.0.0.1:1?tls=true")
