"""The client's end of a stream."""

import queue
import secrets
import threading
from collections.abc import Callable
from typing import Any

import grpc

from greenroom_core.address import Address
from greenroom_core.errors import GreenroomError, ProtocolError, Refused
from greenroom_core.wire import greeting
from greenroom_core.wire.services import CLIENT_OPTIONS, MAX_MESSAGE_BYTES, Service

_FINAL = {
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.FAILED_PRECONDITION,
    grpc.StatusCode.INVALID_ARGUMENT,
}


class Disconnected(GreenroomError):
    """The server is not there, or went away. It may be back."""


class Link:
    """An open stream whose two ends have proved the token to each other."""

    def __init__(self, service: Service, address: Address, token: str) -> None:
        self._service = service
        self._server = f"the {service.title} at {address}"
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._ended = threading.Event()
        # The scheme keeps a host named "unix" or "dns" from being read as one.
        self._channel = grpc.insecure_channel(f"dns:///{address}", CLIENT_OPTIONS)
        method: Any = self._channel.stream_stream(f"/{service.name}/{service.method}")
        self._call = method(iter(self._outbox.get, None))
        self._call.add_done_callback(lambda _: self._ended.set())
        limit = threading.Timer(greeting.SECONDS, self._call.cancel)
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
        if len(data) > MAX_MESSAGE_BYTES:
            raise Refused(
                f"A message of {len(data) >> 20} MiB is over the limit of {MAX_MESSAGE_BYTES >> 20} MiB. "
                "Use fewer envs per actor, or smaller observations."
            )
        self._outbox.put(data)

    def receive(self) -> Any:
        """Waits for the next message. Raises Disconnected, or Refused if coming back is pointless."""
        try:
            for data in self._call:
                if (message := self._service.to_client.decode(data)) is not None:
                    return message
        except grpc.FutureCancelledError:
            pass
        except ProtocolError as error:
            raise Refused(f"{self._server} sent {error}") from None
        except grpc.RpcError as error:
            if error.code() in _FINAL:
                raise Refused(f"Refused by {self._server}: {error.details()}") from None
            if error.code() is grpc.StatusCode.UNIMPLEMENTED:
                raise Refused(f"There is a gRPC server, but it is not {self._server}.") from None
            raise Disconnected(_cause(error.details() or "")) from None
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


def _cause(details: str) -> str:
    lowered = details.lower()
    if "refused" in lowered:
        return "nothing is listening there"
    if "resol" in lowered or "dns" in lowered:
        return "its name does not resolve"
    if "timeout" in lowered or "timed out" in lowered:
        return "it does not answer"
    return "the connection was lost"
