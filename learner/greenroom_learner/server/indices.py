"""The numbers by which envs tell themselves apart, as when they choose a port. A state machine.

A worker whose link has broken still has its envs. So its numbers are kept for it until it is known to have
closed them, or to have been replaced.
"""

import itertools
from dataclasses import dataclass

from greenroom_core.protocol.messages import Join

_MOST_KEPT = 4096


@dataclass
class Claim:
    first: int
    count: int
    worker: int
    owner: tuple[str, str]  # Its name and its host, which a restarted container has again.
    connected: bool = True


class Indices:
    def __init__(self) -> None:
        self._claims: dict[int, Claim] = {}  # By stream.

    def claim(self, stream: int, join: Join, host: str, count: int, floor: int) -> Claim:
        """What the worker had, if that is free, and otherwise the lowest from `floor` on."""
        owner = (join.name, host)
        self._claims = {
            key: each
            for key, each in self._claims.items()
            if key != join.previous_stream and (each.connected or each.owner != owner)
        }
        held = sorted((each.first, each.first + each.count) for each in self._claims.values())

        def first_gap(first: int) -> int:
            for start, end in held:
                if first + count <= start:
                    break
                first = max(first, end)
            return first

        kept, workers = join.first_index, {0, *(each.worker for each in self._claims.values())}
        first = kept if kept is not None and kept < 2**30 and first_gap(kept) == kept else first_gap(floor)
        worker = next(n for n in itertools.chain([join.worker_index], itertools.count()) if n not in workers)
        self._claims[stream] = Claim(first, count, worker, owner)
        return self._claims[stream]

    def disconnected(self, stream: int) -> None:
        if stream in self._claims:
            self._claims[stream].connected = False
        for oldest in [key for key, each in self._claims.items() if not each.connected][:-_MOST_KEPT]:
            del self._claims[oldest]

    def release(self, stream: int) -> None:
        self._claims.pop(stream, None)
