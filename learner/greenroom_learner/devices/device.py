"""Chooses the learner's device, once. Where there can be no GPU, it does so without loading torch."""

import ctypes
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path

from greenroom_core.base.errors import UsageError
from greenroom_core.base.installed import has_torch
from greenroom_learner.devices.ranks import Ranks
from greenroom_learner.devices.torch_import import load_torch


@dataclass(frozen=True)
class Choice:
    name: str  # As torch has it.
    remark: str = ""  # The GPU's name, or why there is none.


def choose(wanted: str, ranks: Ranks | None = None, *, worth_a_gpu: bool = True) -> Choice:
    if wanted == "cpu":
        return Choice("cpu")
    if wanted == "auto" and not has_gpu_driver():
        return Choice("cpu", "no cuda: there is no GPU driver")
    if wanted == "auto" and not worth_a_gpu:
        return Choice("cpu", "this network is too small to gain from a GPU")
    if wanted == "auto" and not has_torch():
        return Choice("cpu", "a GPU needs torch: pip install torch")
    torch = load_torch()
    name = wanted if wanted != "auto" else "mps" if torch.backends.mps.is_built() else "cuda"
    if ranks and name != "cuda":
        raise UsageError(
            f"Under torchrun each rank takes a GPU of its own, so use cuda or cpu and not {name}."
        )
    if ranks and 0 < (gpus := torch.cuda.device_count()) < ranks.local_size:
        raise UsageError(
            f"Under torchrun each rank takes a GPU of its own, and this machine has {gpus} for "
            f"{ranks.local_size} ranks. Lower --nproc-per-node, or use --device cpu."
        )
    name = f"cuda:{ranks.local_rank}" if ranks else name
    if (reason := why_not(name)) is None:
        return Choice(name, torch.cuda.get_device_name(name) if name.startswith("cuda") else "")
    if wanted != "auto":
        raise UsageError(f"Cannot train on {name}: {reason}. Use --device auto or --device cpu.")
    return Choice("cpu", f"no {name}: {reason}")


def has_gpu_driver() -> bool:
    """NVIDIA's, AMD's (which torch also calls cuda, and WSL hides behind dxg) or Apple's."""
    if sys.platform == "darwin" or any(Path("/dev", name).exists() for name in ("kfd", "dxg")):
        return True
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return Path("/dev/nvidiactl").exists()  # torch may know of a folder that the loader does not.
    return True


def why_not(name: str) -> str | None:
    """Runs a real kernel: a GPU can be listed and still be too old for this build of torch, or full."""
    torch, kind = load_torch(), name.partition(":")[0]
    if kind in ("cuda", "mps") and not getattr(torch.backends, kind).is_built():
        return "this build of torch lacks it"
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always", UserWarning)
        try:
            if name.startswith("cuda:"):  # First, or torch would take memory on GPU 0 too.
                torch.cuda.set_device(name)
            ones = torch.ones(8, 8, device=name)
            return None if (ones @ ones).sum().item() == 512 else "a test kernel gave a wrong result"
        except Exception as error:  # Drivers fail with many types.
            reason = str(error).strip().split("\n")[0].split(". ")[0].rstrip(".") or type(error).__name__
    # Only the warning says that the card is too old for this build, and which cards it supports.
    said = " ".join(word for each in warned for word in str(each.message).split())
    return f"{reason}. torch warned: {said.rstrip('.')}" if said else reason
