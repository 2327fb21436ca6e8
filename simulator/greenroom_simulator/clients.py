"""The handle's clients: the call that each awaits a reply to, and what each has been told."""

import json
from typing import Any

from greenroom_core.base import limits
from greenroom_core.base.errors import ProtocolError
from greenroom_core.protocol import sim_messages as m


class Clients:
    def __init__(self) -> None:
        self._calls: dict[Any, object] = {}  # Like the others, by client.
        self._cut_off: dict[Any, str] = {}  # Why its instance went between two of its calls.
        self._told: dict[Any, str] = {}  # The last notice.

    def called(self, client: Any, message: object) -> None:
        if client in self._calls or not isinstance(message, m.ToSimulator):
            raise ProtocolError(f"{type(message).__name__} was not expected now")
        if isinstance(message, m.Reset):
            _check(message)
        self._calls[client] = message

    def call_of(self, client: Any) -> object | None:
        return self._calls.get(client)

    def waiting(self) -> list[Any]:
        """Those that await a reply."""
        return list(self._calls)

    def cut_off(self, client: Any, cause: str) -> None:
        """Keeps the cause for the client's next step."""
        self._cut_off[client] = cause

    def why_lease_ended(self, client: Any) -> str:
        return self._cut_off.get(client, "the lease has ended")

    def reply(self, client: Any, message: object) -> None:
        """Does nothing for one that awaits no reply."""
        awaits = client in self._calls
        self.forget(client)
        if awaits:
            client.send(message)

    def tell(self, client: Any, text: str) -> None:
        """Unless that is what it was last told."""
        if self._told.get(client) != text:
            self._told[client] = text
            client.send(m.Notice(text))

    def forget(self, client: Any) -> None:
        for table in (self._calls, self._cut_off, self._told):
            table.pop(client, None)


def _check(request: m.Reset) -> None:
    if len(request.options) > limits.LINE_BYTES:
        raise ProtocolError(f"Reset.options is over the limit of {limits.mib(limits.LINE_BYTES)}")
    try:
        options = json.loads(request.options or "{}")
    except (ValueError, RecursionError):
        options = None
    if not (isinstance(options, dict) and request.seed < 2**31 and 0 <= request.eval_share <= 1):
        raise ProtocolError(
            "a Reset needs a seed below 2^31, a share from 0 to 1, and a JSON object as options"
        )
    if limits.too_deep(options, request.options):
        raise ProtocolError(f"Reset.options is nested beyond the limit of {limits.JSON_NESTING} levels")
