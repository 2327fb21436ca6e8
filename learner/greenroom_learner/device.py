"""Chooses the learner's device, once."""

import warnings
from dataclasses import dataclass

import torch

from greenroom_core.errors import UsageError


@dataclass(frozen=True)
class Choice:
    device: torch.device
    description: str


def choose(wanted: str, threads: int) -> Choice:
    torch.set_num_threads(threads)
    cpu = f"the CPU with {threads} thread{'s' if threads > 1 else ''}"
    if wanted == "cpu":
        return Choice(torch.device("cpu"), cpu)
    name = wanted if wanted != "auto" else "mps" if torch.backends.mps.is_built() else "cuda"
    device = torch.device(name)
    if (reason := why_not(device)) is None:
        return Choice(
            device, f"{name} ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else name
        )
    if wanted != "auto":
        raise UsageError(f"Cannot train on {wanted}: {reason}. Use --device auto or --device cpu.")
    return Choice(torch.device("cpu"), f"{cpu} (no {name}: {reason})")


def why_not(device: torch.device) -> str | None:
    """Runs a real kernel: a GPU can be listed and still be too old for this build of torch, or full."""
    built = {"cuda": torch.backends.cuda.is_built, "mps": torch.backends.mps.is_built}
    if device.type in built and not built[device.type]():
        return "this build of torch lacks it"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ones = torch.ones(8, 8, device=device)
            return None if (ones @ ones).sum().item() == 512 else "a test kernel gave a wrong result"
    except Exception as error:  # Drivers fail with many types.
        return str(error).strip().split("\n")[0].split(". ")[0].rstrip(".") or type(error).__name__
