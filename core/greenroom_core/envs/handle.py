"""One client's use of a simulator's handle. Its calls block, and it reconnects by itself."""

import contextlib
import dataclasses
import functools
import json
import logging
import math
import threading
import time
import weakref
from typing import Any

from greenroom_core.base import compact
from greenroom_core.base.address import parse_handle
from greenroom_core.base.arrays import Array
from greenroom_core.base.errors import GreenroomError, Refused, UsageError
from greenroom_core.envs import bad_seeds
from greenroom_core.protocol import sim_messages as m
from greenroom_core.protocol.messages import SimulatorState, SourceFile
from greenroom_core.user_code import env_warnings
from greenroom_core.wire import direct, tls
from greenroom_core.wire.client import Disconnected, Link, retry_pause
from greenroom_core.wire.direct import DirectLink
from greenroom_core.wire.services import SIMULATOR

_QUIET_SECONDS = 2.0  # A host that is started together with its clients is no news.
_RESET_TRIES = 8
_GONE = "the simulator is gone: "  # How a host's reason begins if an instance has died.
_ADVICE = "Is `greenroom simulator` running, with that address as its --listen?"

_handles: "weakref.WeakSet[Handle]" = weakref.WeakSet()
_handles_lock = threading.Lock()
_losses: dict[str, str] = {}  # By handle, why it last lost its simulator.

log = logging.getLogger("greenroom")


class Handle:
    def __init__(self, name: str, token: str) -> None:
        self.name = name
        self.description: m.Description | None = None
        self.code: tuple[SourceFile, ...] = ()  # Of the instance that it met last.
        self.connect_seconds = math.inf  # To wait for a host that cannot be reached.
        self._address, self._token = parse_handle(name), token
        self._link: Link | DirectLink | None = None
        self._closed = threading.Event()
        self._lease = self._steps = self._instances = 0
        self._busy = 0.0
        self._totals = 0.0, 0.0  # The host's seconds in calls, and in all.
        self._problem = ""
        with _handles_lock:
            _handles.add(self)

    @property
    def direct(self) -> DirectLink | None:
        """Its direct connection to the host, if it has one just now."""
        return link if isinstance(link := self._link, DirectLink) else None

    def another(self) -> "Handle":
        """A second client of the same simulator."""
        other = Handle(self.name, self._token)
        other.description, other.connect_seconds = self.description, self.connect_seconds
        return other

    def describe(self) -> m.Description:
        """Waits for the host, and then for as long as it takes the host to have a simulator."""
        self._connected()
        assert self.description
        return self.description

    def reset(self, request: m.Reset, answer: m.Frame | m.Lost | None = None) -> m.Frame:
        """Waits for a lease. `answer` is that of a first try, which `start_reset` has made."""
        cause = ""
        for number in range(_RESET_TRIES):
            # A simulator that dies of one of a score's seeds would otherwise die of it at every score.
            seed = bad_seeds.for_try(request.seed, number) if request.eval_share else request.seed
            reply: Any = answer
            if number or answer is None:
                self._connected()
                reply = self._call(dataclasses.replace(request, seed=seed))
            if isinstance(reply, m.Frame):
                self._lease, self._steps, self._instances = reply.lease, 0, reply.instances
                self.code = reply.sources
                _pass_on_warnings(reply.info)
                if seed != request.seed:
                    bad_seeds.note(request.seed, seed, cause)
                return reply
            cause = cause or reply.reason
            if not self._closed.is_set():
                log.warning("A reset of %s failed, and is tried again: %s", self.name, reply.reason)
        raise GreenroomError(f"{self.name} failed to reset {_RESET_TRIES} times in a row: {reply.reason}")

    def start_reset(self, request: m.Reset) -> None:
        self._send(request)

    def reset_answer(self) -> m.Frame | m.Lost:
        reply: m.Frame | m.Lost = self._reply()
        return reply

    def start_step(self, actions: Array) -> None:
        self._steps += 1
        self._send(m.Step(self._lease, self._steps, actions))

    def finish_step(self) -> m.Frame | m.Lost:
        """Another thread may call this."""
        reply: m.Frame | m.Lost = self._reply()
        if isinstance(reply, m.Frame):
            self._busy, self._instances = reply.busy, reply.instances
            self._totals = reply.busy_seconds, reply.seconds
        return reply

    def render(self) -> m.Picture | m.Lost:
        reply: m.Picture | m.Lost = self._call(m.Render(self._lease))
        return reply

    def release(self) -> None:
        self._send(m.Release())

    def close(self) -> None:
        """Any thread may call this. A call that is waiting then fails."""
        self._closed.set()
        self._drop()

    def _drop(self) -> None:
        link, self._link = self._link, None
        if link:
            link.close(wait=0)

    def _send(self, message: object) -> None:
        if link := self._link:
            link.send(message)

    def _call(self, message: object) -> Any:
        self._send(message)
        return self._reply()

    def _reply(self) -> Any:
        if (link := self._link) is None:
            return m.Lost("the connection was lost")
        try:
            while isinstance(reply := link.receive(), m.Notice):
                self._show(reply)
            self._problem = ""
            if isinstance(reply, m.Lost) and reply.reason.startswith(_GONE):
                _losses[self.name] = reply.reason.removeprefix(_GONE)
            return reply
        except BaseException as error:  # After an interrupt too, the next reply would be to the wrong call.
            self._drop()
            if isinstance(error, Disconnected):
                if not self._closed.is_set():
                    _losses[self.name] = f"The connection to its host broke: {error}."
                return m.Lost(str(error))
            raise

    def _show(self, notice: m.Notice) -> None:
        self._problem = notice.text
        log.warning("%s: %s", self.name, notice.text)

    def _connected(self) -> None:
        started, said = time.monotonic(), {""}
        while self._link is None:
            if self._closed.is_set():
                raise GreenroomError(f"{self.name} has been closed.")
            try:
                self._link = stream = Link(SIMULATOR, self._address, self._token)
            except Disconnected as cause:
                waited = time.monotonic() - started
                self._problem = f"It cannot be reached: {cause}." * (waited > _QUIET_SECONDS)
                if waited >= self.connect_seconds:
                    raise GreenroomError(f"Cannot reach {self.name}: {cause}. {_ADVICE}") from None
                if self._problem not in said:
                    log.warning(
                        "Waiting up to %g s for %s: %s. %s", self.connect_seconds, self.name, cause, _ADVICE
                    )
                    said.add(self._problem)
                self._closed.wait(retry_pause(waited))
                continue
            self._problem = ""
            unencrypted = tls.folder(SIMULATOR) is None
            if isinstance(found := self._call(m.Describe(direct=unencrypted)), m.Description):
                self._accept(dataclasses.replace(found, invitation=None))
                if found.invitation and unencrypted:
                    warn = functools.partial(env_warnings.warn, f"direct port of {self.name}")
                    self._link = direct.accept(
                        found.invitation, stream, self._address.host, found.spaces, warn
                    )
                    if link := self.direct:
                        link.on_notice = self._show
                    if self._closed.is_set():  # Meanwhile.
                        self._drop()

    def _accept(self, found: m.Description) -> None:
        if (known := self.description) and (difference := found.spaces.difference(known.spaces)):
            self._drop()
            raise Refused(f"{self.name} is now another simulator: {difference}.")
        self.description, self.code = found, found.sources


def simulators_in_use() -> tuple[SimulatorState, ...]:
    """By this process, including those that a user's factory has connected to."""
    with _handles_lock:
        handles = [handle for handle in _handles if not handle._closed.is_set()]
    return tuple(
        SimulatorState(
            name,
            max(handle._instances for handle in handles if handle.name == name),
            max(handle._problem for handle in handles if handle.name == name),
            max(handle._busy for handle in handles if handle.name == name),
            *max(handle._totals for handle in handles if handle.name == name),
        )
        for name in sorted({handle.name for handle in handles})
    )


def _pass_on_warnings(info: str) -> None:
    found = read_info(info).get(env_warnings.IN_INFO) if env_warnings.IN_INFO in info else None
    for topic, text in found.items() if isinstance(found, dict) else ():
        env_warnings.warn(topic[:200], str(text)[:4000])


def take_losses() -> list[tuple[str, str]]:
    """Each handle that has lost its simulator since the last call, and why."""
    return [(name, _losses.pop(name)) for name in list(_losses)]


def read_info(text: str) -> dict[str, Any]:
    def restore(table: dict[str, Any]) -> Any:
        with contextlib.suppress(ValueError):
            if table.keys() == {"base64", "dtype", "shape"}:
                return compact.decode(table).copy()
        return table

    info = json.loads(text, object_hook=restore) if text else {}
    return info if isinstance(info, dict) else {"info": info}


def options_json(options: dict[str, Any] | None) -> str:
    def plain(value: Any) -> Any:
        for method in ("tolist", "isoformat"):  # NumPy's values, and TOML's dates.
            if convert := getattr(value, method, None):
                return convert()
        raise UsageError(f"Reset options travel as JSON, which cannot hold a {type(value).__name__}.")

    return "" if options is None else json.dumps(options, default=plain)
