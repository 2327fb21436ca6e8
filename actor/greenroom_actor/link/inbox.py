"""What other threads have received for a worker's main thread."""

import queue
from collections.abc import Iterator

from greenroom_core.protocol.messages import Weights


class Inbox:
    """Of each channel's weights only the newest wait, or they would pile up during a long step."""

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._newest: dict[type, object] = {}  # The queue holds only their types.
        self._closed = False

    def put(self, message: object) -> None:
        if self._closed:
            return
        if isinstance(message, bytes) or (isinstance(message, Weights) and message.data):
            self._newest[type(message)] = message
            message = type(message)
        self._queue.put(message)

    def take(self, wait: float) -> Iterator[object]:
        """All that is there, after waiting up to `wait` seconds for the first."""
        while wait or not self._queue.empty():
            try:
                message, wait = self._queue.get(timeout=wait), 0
            except queue.Empty:
                return
            if not isinstance(message, type):
                yield message
            elif newest := self._newest.pop(message, None):
                yield newest

    def close(self) -> None:
        """gRPC's errors refer to this from a cycle, so it can be long before it is collected."""
        self._closed = True
        self._newest.clear()
