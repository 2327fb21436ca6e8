"""Whether the device works at all, and what it is."""

import platform
import socket

from gpu_checks.part import Checks, Finding
from gpu_checks.report import FAILED, HELD
from greenroom_core.base.machine import usable_cores
from greenroom_core.network.native import library
from greenroom_learner.devices.device import has_gpu_driver, why_not
from greenroom_learner.devices.torch_import import load_torch

_REMEDY = "To rehearse the check without a GPU, run `make gpu-check DEVICE=cpu`."


def checks(*, device: str, quick: bool) -> Checks:
    return {"The device runs a kernel": lambda: _describe(device)}


def _describe(device: str) -> Finding:
    if device == "cuda" and not has_gpu_driver():
        return FAILED, f"This machine has no GPU driver. {_REMEDY}"
    if reason := why_not(device):
        return FAILED, f"torch cannot use {device}: {reason}. {_REMEDY}"
    torch, card = load_torch(), "No GPU"
    if device == "cuda":
        ones = torch.ones(1, 1, 3, 3, device=device)
        torch.nn.functional.conv2d(ones, ones).item()  # So the later parts find cuDNN in the disk's cache.
        card = f"{torch.cuda.get_device_name()}, CUDA {torch.version.cuda}"
        card += f", cuDNN {torch.backends.cudnn.version()}"
    if not library.path().exists():  # An install would have built it.
        library.build()
    return HELD, (
        f"{card}; {usable_cores()} cores, {'with' if library.load() else 'without'} Greenroom's C code; "
        f"Python {platform.python_version()}, torch {torch.__version__}; "
        f"network interfaces: {', '.join(name for _, name in socket.if_nameindex())}."
    )
