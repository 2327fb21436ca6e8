"""Steps that wait for an update, and the books: collected = trained + queued + lost."""

from collections import Counter, deque
from dataclasses import dataclass

from greenroom_core.messages import Fragment
from greenroom_learner import fragment_rows

_STREAMS_REMEMBERED = 4096


@dataclass(frozen=True)
class Arrival:
    actor: int
    fragment: Fragment


class Intake:
    def __init__(self) -> None:
        self.collected = self.taken = self.queued = 0
        self.lost: Counter[str] = Counter()  # By reason.
        self._queue: deque[Arrival] = deque()
        self._closed_streams: dict[int, int] = {}

    def add(self, actor: int, fragment: Fragment, *, dropped: int = 0) -> None:
        self.collected += fragment.steps + dropped
        self.queued += fragment.steps
        if dropped:
            self.lost["bad data"] += dropped
        if fragment.steps:
            self._queue.append(Arrival(actor, fragment))

    def take(self, steps: int) -> list[Arrival]:
        """The oldest `steps` steps."""
        self.queued -= steps
        self.taken += steps
        taken = []
        while steps:
            arrival = self._queue.popleft()
            if arrival.fragment.steps > steps:
                arrival, rest = (
                    Arrival(arrival.actor, part) for part in fragment_rows.split(arrival.fragment, steps)
                )
                self._queue.appendleft(rest)
            taken.append(arrival)
            steps -= arrival.fragment.steps
        return taken

    def stream_closed(self, stream: int, received: int) -> None:
        self._closed_streams[stream] = received
        if len(self._closed_streams) > _STREAMS_REMEMBERED:
            del self._closed_streams[next(iter(self._closed_streams))]

    def settle_stream(self, stream: int, collected: int) -> None:
        """An actor has come back, and says what it collected before its process or its link died."""
        if (missing := collected - self._closed_streams.pop(stream, collected)) > 0:
            self.collected += missing
            self.lost["not delivered"] += missing
