"""The server's end of a stream. One thread serves every peer, so streams cost no thread each."""

import asyncio
import itertools
import logging
import secrets
import threading
import urllib.parse
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, Protocol

import grpc

from greenroom_core.base import descriptors, limits
from greenroom_core.base.address import Address, bind
from greenroom_core.base.errors import ProtocolError, Refused, UsageError
from greenroom_core.wire import greeting, health, tls
from greenroom_core.wire.endpoints import Service, server_options

_SPARE_CONNECTIONS = 16  # For health checks, and to tell callers that the server is full.
# gRPC drops a status whose trailers pass 8 KB, and takes three bytes there for each that is not ASCII.
_REASON_BYTES = 2000

log = logging.getLogger("greenroom")


class _Errands:
    """What any thread asks of the server's thread, in order. However many there are, it is woken once."""

    def __init__(self) -> None:
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
        self._waiting: deque[tuple[Callable[..., object], tuple[object, ...]]] = deque()
        self._woken = False

    def add(self, action: Callable[..., object], *args: object) -> None:
        if self._loop.is_closed():
            return
        self._waiting.append((action, args))
        if threading.get_ident() == self._thread:
            self._run()
        elif not self._woken:
            self._woken = True
            self._loop.call_soon_threadsafe(self._run)

    def _run(self) -> None:
        self._woken = False
        while self._waiting:
            action, args = self._waiting.popleft()
            action(*args)


class Peer:
    """A connected client. Its methods never block, and any thread may call them."""

    def __init__(self, service: Service, address: str, errands: _Errands) -> None:
        self.address = urllib.parse.unquote(address.partition(":")[2])
        self._service = service
        self._loop, self._soon = asyncio.get_running_loop(), errands.add
        self._outbox: dict[Hashable, object] = {}
        self._numbers = itertools.count()
        self._filled = asyncio.Event()
        self._refusal: asyncio.Future[None] = self._loop.create_future()

    def send(self, message: object, *, newest_only: bool = False) -> None:
        """With `newest_only`, replaces an unsent message of its type: a slow peer builds no backlog."""
        self._soon(self._put, type(message) if newest_only else next(self._numbers), message)

    def refuse(self, reason: str) -> None:
        self._soon(self._end, Refused(reason))

    def afterwards(self, action: Callable[[], None], seconds: float = 0.0) -> None:
        """The server's thread runs it once it has handled the messages that are ready, or `seconds` later."""
        if seconds > 0:
            self._soon(self._loop.call_later, seconds, action)
        else:
            self._soon(self._loop.call_soon, action)

    def _end(self, refusal: Refused) -> None:
        if not self._refusal.done():
            self._refusal.set_exception(refusal)

    def _put(self, key: Hashable, message: object) -> None:
        self._outbox[key] = message
        self._filled.set()
        if len(self._outbox) > limits.UNSENT_MESSAGES:
            self._outbox.clear()
            self._end(
                Refused(f"it has left more than the limit of {limits.UNSENT_MESSAGES:,} messages unread.")
            )

    async def _write(self, context: Any) -> None:
        while True:
            await self._filled.wait()
            self._filled.clear()
            while self._outbox:
                message = self._outbox.pop(next(iter(self._outbox)))
                await context.write(self._service.to_client.encode(message))


class Handler(Protocol):
    """Called on the server's thread, so it must be quick."""

    def received(self, peer: Peer, message: Any) -> None:
        """Raises Refused or ProtocolError to end the stream."""

    def left(self, peer: Peer) -> None: ...


class Server:
    def __init__(self, service: Service, address: Address, token: str, handler: Handler) -> None:
        self._service, self._token, self._handler = service, token, handler
        self._streams: set[asyncio.Task[Any]] = set()
        self._connections = descriptors.room_for(limits.CONNECTIONS + _SPARE_CONNECTIONS)
        self._full = False
        self._credentials = tls.server_credentials(service)
        # gRPC would not say why it cannot, and takes one address of a name for success.
        bind(address).close()
        started: Future[int] = Future()
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._serve(address, started)), name="server", daemon=True
        )
        self._thread.start()
        self.address = Address(address.host, started.result())

    def close(self) -> None:
        self.loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    async def _serve(self, address: Address, started: Future[int]) -> None:
        self.loop, self._closing, self._errands = asyncio.get_running_loop(), asyncio.Event(), _Errands()
        server = grpc.aio.server(options=server_options(self._connections))
        methods: Any = {self._service.method: grpc.stream_stream_rpc_method_handler(self._stream)}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(self._service.name, methods)])
        health.serve(server)
        try:
            if self._credentials:
                port = server.add_secure_port(str(address), self._credentials)
            else:
                port = server.add_insecure_port(str(address))
        except RuntimeError:
            started.set_exception(UsageError(f"Cannot listen on {address}."))
            return
        await server.start()
        started.set_result(port)
        await self._closing.wait()
        # Streams end by themselves first, because gRPC prints a traceback for each that it has to cancel.
        if self._streams:
            await asyncio.wait(self._streams, timeout=1)
        await server.stop(0)
        # A call that came meanwhile, as a worker's next one does, would be cancelled with the loop.
        if late := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(late, timeout=1)

    async def _stream(self, _: Any, context: Any) -> None:
        if not self._admit(context):
            return None
        peer = Peer(self._service, context.peer(), self._errands)
        task = asyncio.current_task()
        assert task is not None
        self._streams.add(task)
        task.add_done_callback(self._streams.discard)
        work: list[asyncio.Future[Any]] = [
            asyncio.ensure_future(self._read(peer, context)),
            asyncio.ensure_future(peer._write(context)),
            asyncio.ensure_future(self._closing.wait()),
            peer._refusal,
        ]
        try:
            await asyncio.wait(work, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            pass  # The client has gone.
        finally:
            errors = [job.exception() for job in work if job.done() and not job.cancelled()]
            for job in work:
                job.cancel()
            self._handler.left(peer)
        for error in errors:
            if type(error) in _STATUS:
                reason = str(error).encode(errors="replace")[:_REASON_BYTES].decode(errors="ignore")
                log.warning("Refused a client at %s: %s", peer.address, reason)
                return _close(context, _STATUS[type(error)], reason)
            if isinstance(error, TimeoutError):
                reason = f"the greeting took longer than the limit of {limits.GREETING_SECONDS:g} s"
                return _close(context, grpc.StatusCode.DEADLINE_EXCEEDED, reason)
            if error and not isinstance(error, grpc.aio.BaseError | EOFError):
                log.error("Dropped a client after an unexpected error", exc_info=error)
                return _close(
                    context, grpc.StatusCode.INTERNAL, f"the {self._service.title} has logged an error"
                )
        return None

    def _admit(self, context: Any) -> bool:
        most = max(1, self._connections - _SPARE_CONNECTIONS)
        was_full, self._full = self._full, len(self._streams) >= most
        if self._full:
            reason = f"it is at its limit of {most:,} connections"
            reason += ", which is what `ulimit -Hn` leaves room for" * (most < limits.CONNECTIONS)
            if not was_full:
                log.warning("The %s turns callers away: %s.", self._service.title, reason)
            _close(context, grpc.StatusCode.RESOURCE_EXHAUSTED, reason)
        return not self._full

    async def _read(self, peer: Peer, context: Any) -> None:
        async def receive(*, proved: bool = False) -> Any:
            while (data := await context.read()) is not grpc.aio.EOF:
                if not proved and len(data) > limits.GREETING_BYTES:
                    raise ProtocolError(f"a greeting is over the limit of {limits.GREETING_BYTES:,} bytes")
                if (message := self._service.to_server.decode(data)) is not None:
                    return message
            raise EOFError

        # Otherwise it goes with the first write. If a refusal cancels that write as it ends, gRPC tries to
        # send it again with the status, which then never arrives.
        await context.send_initial_metadata(())
        async with asyncio.timeout(limits.GREETING_SECONDS):
            hello = await receive()
            if not isinstance(hello, greeting.Hello):
                raise ProtocolError("a stream must begin with Hello")
            if hello.protocol != greeting.PROTOCOL:
                raise Refused(
                    f"the client speaks protocol version {hello.protocol} and the {self._service.title} "
                    f"version {greeting.PROTOCOL}. Install the same Greenroom on both."
                )
            challenge = greeting.Challenge(secrets.token_bytes(greeting.NONCE_BYTES))
            peer.send(challenge)
            if not greeting.prove("client", self._token, hello, challenge).matches(await receive()):
                cause = "wrong token" if self._token else f"the {self._service.title} has no token"
                raise _WrongToken(f"{cause}. Give both ends the same {self._service.token_variable}.")
            peer.send(greeting.prove("server", self._token, hello, challenge))
        while True:
            self._handler.received(peer, await receive(proved=True))


def _close(context: Any, code: grpc.StatusCode, reason: str) -> None:
    context.set_code(code)
    context.set_details(reason)


class _WrongToken(Refused):
    pass


_STATUS: dict[type, grpc.StatusCode] = {
    _WrongToken: grpc.StatusCode.UNAUTHENTICATED,
    Refused: grpc.StatusCode.FAILED_PRECONDITION,
    ProtocolError: grpc.StatusCode.INVALID_ARGUMENT,
}
