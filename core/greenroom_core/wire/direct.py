"""A direct connection: plain TCP beside a client's gRPC stream to a simulator host. See simulator.proto.

gRPC passes each message through several threads at each end, and a simulator idles meanwhile. Here the thread
that makes a call writes it and reads its reply. The stream still proves the token, and says who is alive.
"""

import contextlib
import hmac
import socket
import threading
from collections.abc import Callable
from typing import Any

from greenroom_core.base import limits
from greenroom_core.base.address import Address
from greenroom_core.base.errors import GreenroomError, ProtocolError, Refused
from greenroom_core.protocol.sim_messages import Invitation, Notice
from greenroom_core.spaces.kinds import Spaces
from greenroom_core.wire.client import Disconnected, Link
from greenroom_core.wire.direct_codec import DirectCodec, take_message
from greenroom_core.wire.services import SIMULATOR

SECRET_BYTES = 16
_CONNECT_SECONDS, _ANSWER_SECONDS = 1.0, 5.0  # Only the second depends on how busy the host is.
_REASON_SECONDS = 1.0  # For the stream to say why the host has closed the connection.
_SILENT_SECONDS = 10
_READ_BYTES = 2**16

_unreachable: set[Address] = set()


class DirectLink:
    """Stands in for `stream`, and ends when that does. Notices go to `on_notice` as soon as they are read."""

    def __init__(self, stream: Link, connection: socket.socket, spaces: Spaces) -> None:
        self._stream, self._connection, self._codec = stream, connection, DirectCodec(spaces)
        self.fileno = connection.fileno
        self.on_notice: Callable[[Notice], None] = lambda _: None
        self._received = bytearray()
        self._next: Any = None  # A message, or the error that ends the link.
        self._ending: GreenroomError = Disconnected("the connection was lost")
        self._ended = threading.Event()
        stream.listen(self._from_stream)

    def send(self, message: object) -> None:
        """Never fails for a broken connection: `receive` reports that."""
        data = self._codec.write_call(message)
        try:
            self._connection.sendall(data)
        except OSError:
            self._shut()
        except BaseException:  # After an interrupt, the host may have half of a message.
            self._shut()
            raise

    def receive(self) -> Any:
        """Waits for the next message. Raises Disconnected, or Refused if coming back is pointless."""
        while self._next is None and not self._decode():
            self.read()
        if isinstance(self._next, GreenroomError):
            raise self._next
        message, self._next = self._next, None
        return message

    def read(self) -> bool:
        """Waits for some bytes. True if `receive` would not wait."""
        try:
            data = self._connection.recv(_READ_BYTES)
        except OSError:
            data = b""
        if data:
            self._received += data
            return self._decode()
        self._ended.wait(_REASON_SECONDS)
        self._next = self._ending
        return True

    def close(self, wait: float = 2.0) -> None:
        self._shut()
        self._stream.close(wait)
        self._connection.close()

    def _decode(self) -> bool:
        try:
            while self._next is None:
                if (data := take_message(self._received, limits.REPLY_BYTES)) is None:
                    return False
                if isinstance(message := self._codec.read_reply(data), Notice):
                    self.on_notice(message)
                else:
                    self._next = message
        except ProtocolError as error:
            self._next = Refused(f"The {SIMULATOR.title} sent {error}")
        return True

    def _from_stream(self, message: object) -> None:
        if isinstance(message, GreenroomError):
            self._ending = message
            self._ended.set()
            self._shut()

    def _shut(self) -> None:
        """That wakes a thread that waits for the connection."""
        with contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)


def accept(
    invitation: Invitation, stream: Link, host: str, spaces: Spaces, warn: Callable[[str], None]
) -> DirectLink | Link:
    """Gives `stream` back if the port cannot be reached. This process then never tries that port again."""
    if (address := Address(host, invitation.port)) in _unreachable:
        return stream
    try:
        return DirectLink(stream, _connect(address, invitation), spaces)
    except (OSError, OverflowError) as error:
        _unreachable.add(address)
        warn(
            f"The simulator host's direct port, {address}, cannot be reached ({error}). So steps go through "
            "gRPC, which adds about a millisecond to each. Give the host a simulator.direct_port that is let "
            "through, or simulator.grpc_only = true."
        )
        return stream


def _connect(address: Address, invitation: Invitation) -> socket.socket:
    with contextlib.ExitStack() as stack:
        connection = socket.create_connection((address.host, address.port), _CONNECT_SECONDS)
        stack.enter_context(connection).settimeout(_ANSWER_SECONDS)
        connection.sendall(invitation.secret)
        with connection.makefile("rb") as replies:
            if not hmac.compare_digest(replies.read(SECRET_BYTES), invitation.answer):
                raise ConnectionError("what listens there is not the host")
        connection.settimeout(None)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # The stream's pings would not notice a firewall that has cut only this connection.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        options = {"TCP_KEEPIDLE": 2, "TCP_KEEPINTVL": 2, "TCP_USER_TIMEOUT": 1000 * _SILENT_SECONDS}
        for name, value in options.items():
            if option := getattr(socket, name, None):
                connection.setsockopt(socket.IPPROTO_TCP, option, value)
        stack.pop_all()
    return connection
