import contextlib
import threading
from types import SimpleNamespace

from greenroom_core.base.address import Address
from greenroom_core.base.errors import GreenroomError
from greenroom_core.wire.client import Link
from greenroom_core.wire.server import Server
from greenroom_core.wire.services import LEARNER
from support.processes import wait_until


def call_until(closed, address):
    while not closed.is_set():
        with contextlib.suppress(GreenroomError):
            Link(LEARNER, address, "").close(0)


def test_a_server_closes_in_silence_while_workers_keep_calling(capfd):
    for _ in range(10):
        left, closed = [], threading.Event()
        handler = SimpleNamespace(received=lambda *_: None, left=left.append)
        server = Server(LEARNER, Address("127.0.0.1", 0), "", handler)
        callers = [threading.Thread(target=call_until, args=(closed, server.address)) for _ in range(4)]
        for caller in callers:
            caller.start()
        wait_until(left.copy)
        server.close()
        closed.set()
        for caller in callers:
            caller.join()
    assert "Traceback" not in capfd.readouterr().err
