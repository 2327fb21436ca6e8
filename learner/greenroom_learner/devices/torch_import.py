"""Imports torch, for the runs that need it."""

import gc
import os
from typing import Any

from greenroom_core.base.installed import need_torch


def load_torch() -> Any:
    need_torch("This run")
    # A thread that spins at a barrier keeps its core from the actor, or from the thread that it waits for.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    gc.disable()  # Searching torch's objects for garbage, again and again, is a fifth of its import.
    try:
        import torch
    finally:
        gc.freeze()
        gc.enable()
    return torch
