"""The host's end of direct connections. `greenroom_core.wire.direct` says what they are for."""

import asyncio
import dataclasses
import secrets
import socket
from typing import Any

from greenroom_core.base import limits
from greenroom_core.base.errors import ProtocolError, Refused
from greenroom_core.protocol import sim_messages as m
from greenroom_core.wire import direct
from greenroom_core.wire.direct_codec import DirectCodec, take_message
from greenroom_core.wire.server import Handler, Peer

_MOST_STRANGERS = 256  # Connections that have not given a secret yet.


class _Client:
    """What the host sees in place of a stream. Replies go the way that the client's last call came."""

    codec: DirectCodec  # From when it has been sent its invitation.

    def __init__(self, stream: Peer) -> None:
        self.stream, self.address = stream, stream.address
        self.invitation: m.Invitation | None = None  # Until it has been used.
        self.connection: asyncio.Transport | None = None
        self.is_direct = False

    def send(self, message: object, *, newest_only: bool = False) -> None:
        if self.is_direct and self.connection:
            if not self.connection.is_closing():
                self.connection.write(self.codec.write_reply(message))
            return
        if isinstance(message, m.Description):
            self.codec = DirectCodec(message.spaces)
            message = dataclasses.replace(message, invitation=self.invitation)
        self.stream.send(message, newest_only=newest_only)


class DirectPort:
    """Stands between the gRPC server and the host, which need not know how a call came."""

    def __init__(self, listener: socket.socket, host: Handler) -> None:
        self._listener, self._port, self._host = listener, listener.getsockname()[1], host
        self._clients: dict[Peer, _Client] = {}
        self._invited: dict[bytes, _Client] = {}  # By secret.
        self._strangers: dict[asyncio.Transport, asyncio.TimerHandle] = {}

    async def listen(self) -> asyncio.Server:
        return await asyncio.get_running_loop().create_server(lambda: _Connection(self), sock=self._listener)

    # Streams.

    def received(self, peer: Peer, message: Any) -> None:
        client: Any = self._clients.get(peer) or self._clients.setdefault(peer, _Client(peer))
        client.is_direct = False
        if (
            isinstance(message, m.Describe)
            and message.direct
            and not (client.invitation or client.connection)
        ):
            secret, answer = (secrets.token_bytes(direct.SECRET_BYTES) for _ in range(2))
            client.invitation, self._invited[secret] = m.Invitation(self._port, secret, answer), client
        self._host.received(client, message)

    def left(self, peer: Peer) -> None:
        client: Any = self._clients.pop(peer, None)
        if client:
            if client.invitation:
                del self._invited[client.invitation.secret]
            if client.connection:
                client.connection.abort()
            self._host.left(client)

    # Connections.

    def arrived(self, connection: asyncio.Transport) -> None:
        if len(self._strangers) >= _MOST_STRANGERS:
            self.dismiss(next(iter(self._strangers)))
        loop = asyncio.get_running_loop()
        self._strangers[connection] = loop.call_later(limits.GREETING_SECONDS, self.dismiss, connection)

    def admit(self, connection: asyncio.Transport, secret: bytes) -> _Client | None:
        if (client := self._invited.pop(secret, None)) is None or client.invitation is None:
            self.dismiss(connection)
            return None
        self._strangers.pop(connection).cancel()
        connection.write(client.invitation.answer)
        client.invitation, client.connection = None, connection
        return client

    def dismiss(self, connection: asyncio.Transport) -> None:
        if timer := self._strangers.pop(connection, None):
            timer.cancel()
        connection.abort()

    def called(self, client: Any, message: object) -> None:
        client.is_direct = True
        self._host.received(client, message)


class _Connection(asyncio.Protocol):
    def __init__(self, port: DirectPort) -> None:
        self._port, self._received = port, bytearray()
        self._client: _Client | None = None

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._port.arrived(transport)

    def data_received(self, data: bytes) -> None:
        self._received += data
        if self._client:
            self._take_calls(self._client)
        elif len(self._received) >= direct.SECRET_BYTES:
            self._client = self._port.admit(self._transport, bytes(self._received))
            self._received.clear()

    def _take_calls(self, client: _Client) -> None:
        try:
            while (data := take_message(self._received, limits.MESSAGE_BYTES)) is not None:
                if (message := client.codec.read_call(data)) is not None:
                    self._port.called(client, message)
        except (ProtocolError, Refused) as error:
            client.stream.refuse(str(error))  # The client hears why on its stream.
            self._transport.abort()

    def pause_writing(self) -> None:
        """A client that reads no replies gets no more of them."""
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        self._transport.resume_reading()

    def connection_lost(self, error: Exception | None) -> None:
        self._port.dismiss(self._transport)
        if self._client and self._client.is_direct:
            self._port.left(self._client.stream)
