"""Waits for the replies to several handles' calls at once."""

import contextlib
import functools
import selectors
import socket
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from greenroom_actor.pools.local_world import LocalWorld
from greenroom_actor.pools.threads import EnvThread, Events
from greenroom_core.envs.handle import Handle
from greenroom_core.protocol.sim_messages import Frame, Lost, Reset
from greenroom_core.wire.direct import DirectLink

T = TypeVar("T")
# The default, epoll, would cost system calls at each change of what is watched.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Replies(Generic[T]):
    """Each comes back with its `caller`. A direct connection is read by the thread that takes the replies,
    since waking another would keep the simulator waiting. Any other call waits on its handle's `thread`.
    """

    def __init__(self) -> None:
        self._events: Events[tuple[T, Frame | Lost]] = Events()
        # What finishes each call once its reply has arrived.
        self._direct: dict[DirectLink, tuple[T, Callable[[], Frame | Lost | None]]] = {}
        self._watched, self._watcher = set[DirectLink](), _Selector()
        self._signal: tuple[socket.socket, socket.socket] | None = None  # Says that a thread has finished.

    def reset(self, caller: T, thread: EnvThread | None, handle: Handle | LocalWorld, request: Reset) -> None:
        if isinstance(handle, Handle) and (link := handle.direct):
            handle.start_reset(request)
            self._direct[link] = (
                caller,
                functools.partial(self._finish_reset, caller, thread, handle, request),
            )
        else:
            self._call(caller, thread, lambda: handle.reset(request))

    def expect_step(self, caller: T, thread: EnvThread | None, handle: Handle | LocalWorld) -> None:
        """After the handle's `start_step`."""
        if isinstance(handle, Handle) and (link := handle.direct):
            self._direct[link] = caller, handle.finish_step
        else:
            self._call(caller, thread, handle.finish_step)

    def take(self, wait: float) -> list[tuple[T, Frame | Lost]]:
        """The replies so far, after waiting up to `wait` seconds for the first. Raises what a call raised."""
        if not self._direct:
            return self._events.take(wait)
        selector, replies = self._selector(), self._events.take(0)
        deadline = time.monotonic() + wait
        while True:
            for key, _ in selector.select(0 if replies else deadline - time.monotonic()):
                if isinstance(source := key.data, socket.socket):
                    source.recv(4096)
                    replies += self._events.take(0)
                elif source.read():
                    caller, finish = self._direct.pop(source)
                    if (reply := finish()) is None:
                        return replies
                    replies.append((caller, reply))
            if replies or time.monotonic() >= deadline:
                return replies

    def pause(self, seconds: float) -> None:
        """Ends sooner if a reply begins to arrive. Without a direct connection there is no pause."""
        if self._direct:
            self._selector().select(seconds)

    def close(self) -> None:
        for end in self._signal or ():
            end.close()

    def _finish_reset(
        self, caller: T, thread: EnvThread | None, handle: Handle, request: Reset
    ) -> Frame | None:
        """None if it is tried again, since that may have to wait for the host."""
        if isinstance(answer := handle.reset_answer(), Frame):
            return handle.reset(request, answer)
        self._call(caller, thread, lambda: handle.reset(request, answer))
        return None

    def _call(self, caller: T, thread: EnvThread | None, call: Callable[[], Frame | Lost]) -> None:
        self._events.run(thread, lambda: self._events.post((caller, call())))
        if thread:
            thread.submit(self._wake)

    def _selector(self) -> selectors.BaseSelector:
        if self._direct.keys() != self._watched:
            self._signal = self._signal or socket.socketpair()
            self._watched, self._watcher = set(self._direct), _Selector()
            sources: list[socket.socket | DirectLink] = [self._signal[0], *self._direct]
            for source in sources:
                self._watcher.register(source, selectors.EVENT_READ, source)
        return self._watcher

    def _wake(self) -> None:
        if self._direct and self._signal:
            with contextlib.suppress(OSError):  # It has been closed.
                self._signal[1].send(b"!")
