"""Gets many arrays onto the device in one copy."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from greenroom_core.base.arrays import Array
from greenroom_core.base.torch_arrays import as_tensor, device_dtype
from greenroom_learner.devices.ranks import Ranks
from greenroom_learner.networks.on_torch import speed_up_check

_ALIGNMENT = 256


class Staging:
    """From pinned memory the copy does not block, so intake and the host's work go on beside it."""

    def __init__(self, device: torch.device, *, pin: bool) -> None:
        self._device, self._pin, self._tried = device, pin, False

    def send(self, arrays: Sequence[Array], ranks: Ranks | None = None) -> list[Tensor]:
        """With `ranks`, every rank gets the leader's arrays, and its own only give the shapes."""
        if self._device.type == "cpu" and not (ranks or self._pin):
            return list(map(as_tensor, arrays))
        dtypes = [device_dtype(array.dtype) for array in arrays]
        sizes = [array.size * dtype.itemsize for array, dtype in zip(arrays, dtypes, strict=True)]
        *starts, total = itertools.accumulate((size + -size % _ALIGNMENT for size in sizes), initial=0)
        places = [slice(start, start + size) for start, size in zip(starts, sizes, strict=True)]

        def move(*, pin: bool) -> Tensor:
            host = torch.empty(total, dtype=torch.uint8, pin_memory=pin)
            for array, dtype, place in zip(arrays, dtypes, places, strict=True):
                host.numpy()[place].view(dtype).reshape(array.shape)[...] = array
            return host.to(self._device, non_blocking=pin)

        def pieces(buffer: Tensor) -> list[Tensor]:
            return [buffer[place] for place in places]

        if ranks and ranks.rank:
            moved = torch.empty(total, dtype=torch.uint8, device=self._device)
        else:
            if self._pin and not self._tried:
                self._tried, plain = True, pieces(move(pin=False))
                self._pin = speed_up_check.agrees("pinned memory", lambda: pieces(move(pin=True)), plain, 0)
            moved = move(pin=self._pin)
        if ranks:
            ranks.share(moved)
        return [
            piece.view(torch.from_numpy(np.zeros(0, dtype)).dtype).view(array.shape)
            for piece, array, dtype in zip(pieces(moved), arrays, dtypes, strict=True)
        ]
