"""Replays the gradient step as a CUDA graph: one launch in place of a few hundred.

A graph fixes every shape and address. So minibatches are padded to a few sizes, and each batch is copied to
where the last one was.
"""

import gc
import logging
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from greenroom_learner.networks.on_torch import speed_up_check

Record = Callable[[Callable[[], None]], Callable[[], None]]

_TOLERANCE = 0.05  # Some of cuDNN's kernels add in no fixed order.

log = logging.getLogger("greenroom")


def record_on_cuda(work: Callable[[], None]) -> Callable[[], None]:
    gc.collect()  # An old graph that was freed during the capture would spoil it.
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()  # type: ignore[no-untyped-call]
    stream.wait_stream(torch.cuda.current_stream())
    try:
        # The outer context also puts the stream back if the capture fails.
        with torch.cuda.stream(stream):
            for _ in range(2):  # Libraries set themselves up on first use, which cannot be captured.
                work()
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                work()
    finally:  # Or a trial step that is still queued would overwrite the weights that are put back.
        torch.cuda.current_stream().wait_stream(stream)
    return graph.replay


def padded_size(rows: int) -> int:
    """At most an eighth more."""
    return rows + -rows % (1 << max(0, rows.bit_length() - 4))


class Graphs:
    """`changed` are the tensors that a step writes to."""

    def __init__(self, changed: Sequence[Tensor], record: Record = record_on_cuda) -> None:
        self._changed, self._record, self.working = changed, record, True
        self._held: list[Tensor | None] = []
        self._constants: object = None
        self._announced = False
        self._replays: dict[int, tuple[Callable[[], None], list[Tensor]]] = {}

    def hold(self, columns: Sequence[Tensor | None], constants: object) -> list[Tensor | None]:
        """A batch's columns, at the addresses that graphs read. `constants` is whatever else they contain."""
        fits = self._held and all(
            (old is None) == (new is None) and (old is None or new is None or len(new) <= len(old))
            for old, new in zip(self._held, columns, strict=True)
        )
        if not fits or constants != self._constants:
            self._replays, self._constants = {}, constants
            self._held = [
                None if new is None else new.new_zeros(len(new) + len(new) // 4, *new.shape[1:])
                for new in columns
            ]
        for old, new in zip(self._held, columns, strict=True):
            if old is not None and new is not None:
                old[: len(new)] = new
        return self._held

    def run(self, step: Callable[..., None], rows: Tensor, scalars: Tensor) -> None:
        if not self.working:
            step(rows, scalars)
        elif len(rows) in self._replays:
            self._replay(rows, scalars)
        else:
            self._try(step, rows, scalars)

    def _replay(self, *given: Tensor) -> None:
        replay, inputs = self._replays[len(given[0])]
        for place, value in zip(inputs, given, strict=True):
            place.copy_(value)
        replay()

    def _try(self, step: Callable[..., None], rows: Tensor, scalars: Tensor) -> None:
        """Takes the step the plain way, and sees whether a graph would have done the same."""
        before = self._copy()
        step(rows, scalars)
        after = self._copy()

        def moves(to: Sequence[Tensor]) -> list[Tensor]:
            return [new - old for new, old in zip(to, before, strict=True)]

        def by_graph() -> list[Tensor]:
            # Other inputs than the real ones, so that a graph that ignores its inputs is found out.
            inputs = [torch.zeros_like(rows), torch.ones_like(scalars)]
            self._replays[len(rows)] = self._record(lambda: step(*inputs)), inputs
            self._put(before)
            self._replay(rows, scalars)
            return moves(self._changed)

        self.working = speed_up_check.agrees("CUDA graphs", by_graph, moves(after), _TOLERANCE)
        self._put(after)
        if not self.working:
            self._replays, self._held = {}, []
        elif not self._announced:
            self._announced = True
            log.info("Each gradient step runs as one CUDA graph.")

    def _copy(self) -> list[Tensor]:
        return [each.clone() for each in self._changed]

    def _put(self, values: Sequence[Tensor]) -> None:
        for each, value in zip(self._changed, values, strict=True):
            each.copy_(value)
