"""TF32's rounding on the CPU."""

import contextlib
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from greenroom_learner.networks.on_torch import precision

_aten = torch.ops.aten
# The arguments that each kernel multiplies.
_FACTORS = {
    _aten.mm: (0, 1),
    _aten.bmm: (0, 1),
    _aten.addmm: (1, 2),
    _aten.convolution: (0, 1),
    _aten.convolution_backward: (0, 1, 2),
}


@contextlib.contextmanager
def tf32_on_the_cpu():
    """Meanwhile the learner finds that the CPU has TF32, and can switch it on and off."""
    with _Rounding() as mode, patch.multiple(precision, has_tf32=lambda _: True, allow_tf32=mode.allow):
        yield


class _Rounding(TorchDispatchMode):
    """Factors keep 10 of their 23 bits, and sums stay float32. It cuts bits off, which is the worst case."""

    _allowed = False

    def allow(self, device, *, allowed):
        self._allowed = allowed

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        factors = _FACTORS.get(kernel.overloadpacket, ()) if self._allowed else ()
        return kernel(*(_cut(each) if i in factors else each for i, each in enumerate(args)), **kwargs or {})


def _cut(tensor):
    return (tensor.view(torch.int32) & -(1 << 13)).view(torch.float32)
