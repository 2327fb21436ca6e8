"""The TCP side of the host: each connection is one instance of the simulator."""

import asyncio
import contextlib
import hmac
import json
import socket
from typing import Any, Protocol

from greenroom_core.base import descriptors, limits
from greenroom_core.protocol.sim_messages import Description
from greenroom_core.spaces.kinds import Spaces
from greenroom_simulator import hello, lines
from greenroom_simulator.fields import BadLine


class Attachment:
    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        peer: tuple[str, int] = transport.get_extra_info("peername") or ("?", 0)
        self.host, self.port = peer[:2]
        self.agent_spaces: dict[str, Spaces] = {}  # If its hello lists them.
        self.name = f"The simulator at {self.host}:{self.port}"
        self.ending: str | None = None
        self.last_line = 0  # Its number.

    @property
    def unsent_bytes(self) -> int:
        return self._transport.get_write_buffer_size()

    def send(self, message: dict[str, Any]) -> None:
        if self.ending is None:
            self._transport.write(json.dumps(message).encode() + b"\n")

    def end(self, last: dict[str, Any], cause: str) -> None:
        """Only the writing side is closed: with input unread, closing both would destroy the last line."""
        self.send(last)
        self.ending = self.ending or cause
        with contextlib.suppress(OSError, RuntimeError):
            self._transport.write_eof()
        asyncio.get_running_loop().call_later(1.0, self._transport.abort)

    def refuse(self, fault: str, line: int | None = None) -> None:
        """Ends it for a fault in that line, or else in the last."""
        self.end({"error": (cause := f"line {line or self.last_line}: {fault}")}, cause)


class Owner(Protocol):
    """The first two may raise BadLine."""

    def attached(self, attachment: Attachment, description: Description) -> None: ...

    def answered(self, attachment: Attachment, message: dict[str, Any]) -> None: ...

    def detached(self, attachment: Attachment, cause: str) -> None: ...


async def listen(listener: socket.socket, token: str, owner: Owner) -> asyncio.Server:
    most, present = descriptors.room_for(limits.CONNECTIONS), set[_Connection]()
    loop = asyncio.get_running_loop()
    return await loop.create_server(lambda: _Connection(token, owner, present, most), sock=listener)


class _Connection(asyncio.Protocol):
    """It hands each line over as it arrives. A stream reader would take another turn of the event loop."""

    def __init__(self, token: str, owner: Owner, present: set["_Connection"], most: int) -> None:
        self._token, self._owner, self._present, self._most = token, owner, present, most
        self._partial, self._number = bytearray(), 1  # Of the line that is arriving.
        self._reading = self._greeted = False

    def connection_made(self, transport: Any) -> None:
        self._attachment = Attachment(transport)
        self._present.add(self)
        self._hello_due = asyncio.get_running_loop().call_later(limits.HELLO_SECONDS, self._lacks_hello)
        with contextlib.suppress(OSError):  # It has gone already.
            _keep_alive(transport.get_extra_info("socket"))
        self._reading = len(self._present) <= self._most
        if not self._reading:
            full = f"the host is at its limit of {self._most:,} connections"
            self._attachment.end({"error": full}, full)

    def data_received(self, data: bytes) -> None:
        start = 0
        while self._reading and start < len(data):
            end = data.find(b"\n", start) + 1
            self._partial += data[start : end or len(data)]
            if len(self._partial) - bool(end) > limits.LINE_BYTES:
                self._refuse(f"it is longer than the limit of {limits.mib(limits.LINE_BYTES)}")
            elif end:
                line, self._partial = self._partial, bytearray()
                if not line.isspace():
                    self._take(bytes(line))
                self._number += 1
            start = end or len(data)

    def connection_lost(self, error: Exception | None) -> None:
        self._present.remove(self)
        self._stop_reading()

    def _take(self, line: bytes) -> None:
        attachment = self._attachment
        attachment.last_line = self._number
        try:
            if self._greeted:
                self._owner.answered(attachment, lines.parse(line))
            else:
                self._greet(lines.parse(line))
        except lines.SimulatorError as error:
            attachment.end({"error": "the simulator reported an error"}, f"it failed:\n{error}")
        except (BadLine, RecursionError) as error:
            attachment.refuse(str(error))
        if attachment.ending is not None:
            self._stop_reading()

    def _greet(self, first: dict[str, Any]) -> None:
        self._hello_due.cancel()
        self._greeted, given = True, str(first.get("token")).encode(errors="replace")
        if self._token and not hmac.compare_digest(given, self._token.encode()):
            what = "wrong" if first.get("token") else "missing"
            raise BadLine(
                f"token: it is {what}. Send the host's GREENROOM_SIM_TOKEN, or else its GREENROOM_TOKEN"
            )
        self._attachment.agent_spaces = hello.agent_spaces(first)
        self._owner.attached(self._attachment, hello.read(first))

    def _lacks_hello(self) -> None:
        self._refuse(f"no hello came in {limits.HELLO_SECONDS:g} s. End each line with \\n, and flush it")

    def _refuse(self, fault: str) -> None:
        self._attachment.refuse(fault, self._number)
        self._stop_reading()

    def _stop_reading(self) -> None:
        """Whatever comes after that is thrown away."""
        self._hello_due.cancel()
        was_reading, self._reading, self._partial = self._reading, False, bytearray()
        if was_reading:
            self._owner.detached(self._attachment, self._attachment.ending or "it closed the connection")


def _keep_alive(connection: Any) -> None:
    """Finds out about a simulator whose machine vanished while nobody was using it."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in (("TCP_KEEPIDLE", 10), ("TCP_KEEPINTVL", 5), ("TCP_KEEPCNT", 3)):
        if option := getattr(socket, name, None):
            connection.setsockopt(socket.IPPROTO_TCP, option, value)
