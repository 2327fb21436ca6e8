"""The client's end of a stream."""

import contextlib
import json
import queue
import re
import secrets
import threading
from collections.abc import Callable
from typing import Any

import grpc

from greenroom_core.base import limits
from greenroom_core.base.address import Address
from greenroom_core.base.errors import GreenroomError, ProtocolError, Refused
from greenroom_core.protocol.inquiry import Inquiry, Status
from greenroom_core.wire import greeting, tls
from greenroom_core.wire.endpoints import Service

_SILENT = "it does not answer (timed out)"
_FINAL = {
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.FAILED_PRECONDITION,
    grpc.StatusCode.INVALID_ARGUMENT,
}
# gRPC tells these causes apart only in words, among which it quotes host names and the peer. So each is
# known by how gRPC begins, and then by a phrase with a space, which no host name has.
_UNRESOLVED = re.compile(r"errors resolving |DNS resolution failed |empty address list")
_UNCONNECTED = re.compile(r"failed to connect to all addresses; last error: (.*?)(Debug Text: |$)", re.DOTALL)
_UNTRUSTED = re.compile(r"SSL routines:\w*:CERTIFICATE_VERIFY_FAILED|: Peer name |: Custom verification ")
_NOT_TLS = re.compile(r"SSL routines:\w*:WRONG_VERSION_NUMBER")
_NO_ROUTE = re.compile(r"No route to host| is unreachable|Permission denied")
_NO_ANSWER = re.compile(
    r" timed out|Timeout occurred|Deadline Exceeded|Handshake read failed( \(Endpoint closing\))?$"
)
_FELL_SILENT = re.compile(
    r"(Stream removed \()?(ping timeout|keepalive (watchdog )?timeout|\w+: ?Connection timed out)"
    r"|Locally cancelled"
)
_TOO_LARGE = re.compile(r"(Stream removed \()?(CLIENT: |SERVER: )?(Received|Sent) message larger than max")


class Disconnected(GreenroomError):
    """The server is not there, or went away. It may be back."""


class Link:
    """An open stream whose two ends have proved the token to each other."""

    def __init__(self, service: Service, address: Address, token: str) -> None:
        self._service = service
        self._server = f"the {service.title} at {address}"
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._ended = threading.Event()
        self._channel = tls.open_channel(service, address)
        method: Any = self._channel.stream_stream(f"/{service.name}/{service.method}")
        self._call = method(iter(self._outbox.get, None))
        self._call.add_done_callback(lambda _: self._ended.set())
        limit = threading.Timer(limits.GREETING_SECONDS, self._call.cancel)
        limit.daemon = True
        limit.start()
        try:
            self._greet(token)
        except BaseException:
            self.close(wait=0)
            raise
        finally:
            limit.cancel()

    def _greet(self, token: str) -> None:
        hello = greeting.Hello(greeting.PROTOCOL, secrets.token_bytes(greeting.NONCE_BYTES))
        self.send(hello)
        challenge = self.receive()
        if not isinstance(challenge, greeting.Challenge):
            raise Refused(f"{self._server} does not speak Greenroom's protocol.")
        self.send(greeting.prove("client", token, hello, challenge))
        if not greeting.prove("server", token, hello, challenge).matches(self.receive()):
            raise Refused(f"{self._server} could not prove that it holds the token.")

    def send(self, message: object) -> None:
        """Never blocks, and never fails for a broken stream: `receive` reports that."""
        data = self._service.to_server.encode(message)
        if len(data) > limits.MESSAGE_BYTES:
            raise Refused(
                f"A message of {limits.mib(len(data))} is over the limit of "
                f"{limits.mib(limits.MESSAGE_BYTES)}. Use fewer envs per actor, or smaller observations."
            )
        self._outbox.put(data)

    def receive(self) -> Any:
        """Waits for the next message. Raises Disconnected, or Refused if coming back is pointless."""
        try:
            for data in self._call:
                if (message := self._service.to_client.decode(data)) is not None:
                    return message
        except grpc.FutureCancelledError:  # The greeting's time ran out.
            raise Disconnected(_SILENT) from None
        except ProtocolError as error:
            raise Refused(f"{self._server} sent {error}") from None
        except grpc.RpcError as error:
            if error.code() in _FINAL:
                raise Refused(f"Refused by {self._server}: {error.details()}") from None
            if error.code() is grpc.StatusCode.UNIMPLEMENTED:
                raise Refused(f"There is a gRPC server, but it is not {self._server}.") from None
            if error.code() is grpc.StatusCode.RESOURCE_EXHAUSTED:
                raise self._exhausted(error.details() or "") from None
            if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
                raise Disconnected(_SILENT) from None
            raise explain(error.details() or "", self._service, self._server) from None
        raise Disconnected("it closed the connection")

    def listen(self, deliver: Callable[[Any], None]) -> None:
        """Hands each message to `deliver` from a thread, and at last the error that ended the stream."""

        def read() -> None:
            try:
                while True:
                    deliver(self.receive())
            except GreenroomError as error:
                deliver(error)

        threading.Thread(target=read, name="link", daemon=True).start()

    def close(self, wait: float = 2.0) -> None:
        """Gives the server `wait` seconds to read what has been sent."""
        self._outbox.put(None)
        self._ended.wait(wait)
        self._channel.close()

    def _exhausted(self, details: str) -> GreenroomError:
        if _TOO_LARGE.match(details):  # The next try would get the same message.
            return Refused(
                f"A message to or from {self._server} is over the limit: {details}. Use a smaller network, "
                "or smaller observations."
            )
        return Disconnected(details)


def explain(details: str, service: Service, server: str) -> GreenroomError:
    """From gRPC's words for a stream that failed. `server` is what to call the other end."""
    if _UNRESOLVED.match(details):
        return Disconnected("its name does not resolve")
    if not (failed := _UNCONNECTED.match(details)):
        return Disconnected(_SILENT if _FELL_SILENT.match(details) else "the connection was lost")
    cause, variable = failed[1], service.tls_variable
    if _UNTRUSTED.search(cause):
        return Refused(
            f"The TLS certificate of {server} is not trusted. It must be valid now, be for the name "
            f"{tls.server_name()!r}, and be signed by the one in {tls.folder(service)}."
        )
    if _NOT_TLS.search(cause):
        return Refused(f"TLS is on here, but not at {server}. Set {variable} at both ends or neither.")
    if "Connection refused" in cause:
        return Disconnected("nothing is listening there (connection refused)")
    if _NO_ROUTE.search(cause):
        return Disconnected("there is no route to it")
    if _NO_ANSWER.search(cause):
        return Disconnected(_SILENT)
    return Disconnected(
        f"it hangs up at once: it is starting, stopping or full, or {variable} is set only there"
    )


def retry_pause(waited: float) -> float:
    """Short while a server may be restarting. Each try can cost a DNS query, so not for ever."""
    return 0.2 if waited < 30 else 2.0


def inquire(service: Service, address: Address, token: str) -> dict[str, Any]:
    """A server's status."""
    try:
        with contextlib.closing(Link(service, address, token)) as link:
            replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
            link.listen(replies.put)
            link.send(Inquiry())
            if isinstance(reply := replies.get(timeout=limits.GREETING_SECONDS), GreenroomError):
                raise reply
            with contextlib.suppress(ValueError, RecursionError):
                if isinstance(reply, Status) and isinstance(status := json.loads(reply.json), dict):
                    return status
            raise GreenroomError(f"The {service.title} at {address} gives a malformed status.")
    except Disconnected as cause:
        raise GreenroomError(f"Cannot reach the {service.title} at {address}: {cause}.") from None
    except queue.Empty:
        raise GreenroomError(
            f"The {service.title} at {address} gives no status. Is it an older one?"
        ) from None
