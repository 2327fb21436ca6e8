"""A speed-up is used only if its first result agrees with the plain path's."""

import logging
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

log = logging.getLogger("greenroom")


def agrees(name: str, run: Callable[[], Sequence[Tensor]], plain: Sequence[Tensor], tolerance: float) -> bool:
    """`tolerance` is a share of each plain result's norm."""
    try:
        if all(_close(*pair, tolerance) for pair in zip(run(), plain, strict=True)):
            return True
        cause = "its first result differs from the plain one"
    except Exception as error:  # Drivers fail with many types.
        cause = str(error).strip().split("\n")[0].rstrip(".") or type(error).__name__
    log.warning("Going on without %s: %s.", name, cause)
    return False


def _close(found: Tensor, plain: Tensor, tolerance: float) -> bool:
    if not tolerance:
        return torch.equal(found, plain)
    return bool(torch.linalg.vector_norm(found - plain) <= tolerance * torch.linalg.vector_norm(plain))
