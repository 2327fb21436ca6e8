"""Cheaper arithmetic than float32: TF32 on CUDA, and bfloat16 on request."""

import logging
from collections.abc import Callable

import torch
from torch import Tensor

from greenroom_learner.networks.on_torch import speed_up_check
from greenroom_learner.networks.on_torch.networks import Networks

# Rounding moves a few rows across a ReLU or a clip, so a sound gradient differs by more than its digits.
_TOLERANCES = {"bfloat16": 0.3, "TF32": 0.1}
_AMPERE = (8, 0)  # Older cards accept the switch for TF32, and go on in float32.

log = logging.getLogger("greenroom")


def has_tf32(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= _AMPERE


def allow_tf32(device: torch.device, *, allowed: bool) -> None:
    """The switches are the whole process's. cuDNN's starts out on, and an earlier run may have left both."""
    if device.type == "cuda":
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allowed


def choose(wanted: str, networks: Networks, write_gradient: Callable[[], object]) -> None:
    """Leaves on the cheapest that the setting `precision` allows, and whose gradient is float32's."""
    device = networks.state.device
    allowed = {"bfloat16": wanted == "bfloat16", "TF32": has_tf32(device) and wanted != "float32"}

    def use(name: str) -> None:
        networks.bfloat16 = name == "bfloat16"
        allow_tf32(device, allowed=name != "float32")

    def gradient() -> list[Tensor]:
        """Each matrix alone: at first the last layers, which stay float32, have nearly all of the whole."""
        write_gradient()
        whole = networks.gradients.clone()
        return [whole, *(each for each in networks.layout.named(whole).values() if each.ndim > 1)]

    use("float32")
    plain = gradient() if any(allowed.values()) else []
    for name in filter(allowed.get, _TOLERANCES):
        use(name)
        if speed_up_check.agrees(name, gradient, plain, _TOLERANCES[name]):
            log.info("The networks compute in %s.", name)
            return
    use("float32")
