"""Reports gradient steps when the device has finished them, and not when they are only queued."""

from collections import deque

import torch

from greenroom_learner.algorithms.algorithm import OnProgress


class Progress:
    """On CUDA it stays one step behind, so that the GPU has work while the host waits for it."""

    def __init__(self, device: torch.device, steps: int, on_progress: OnProgress) -> None:
        self._device, self._steps, self._on_progress = device, steps, on_progress
        self._queued = 0
        self._unreported: deque[tuple[torch.cuda.Event | None, float, bool]] = deque()

    def queued(self, *, epoch_end: bool) -> None:
        self._queued += 1
        event = torch.cuda.current_stream().record_event() if self._device.type == "cuda" else None
        if self._device.type == "mps":
            torch.mps.synchronize()
        self._unreported.append((event, self._queued / self._steps, epoch_end))
        behind = int(event is not None and self._queued < self._steps)
        while len(self._unreported) > behind:
            event, done, epoch_end = self._unreported.popleft()
            if event is not None:
                event.synchronize()
            self._on_progress(done, done, epoch_end=epoch_end)
