"""Greenroom: distributed actor-learner PPO for Gymnasium envs.

The names in `__all__` are the whole Python interface. Each loads on first use, so importing is instant.
"""

import importlib
import time
from typing import TYPE_CHECKING, Any

_STARTED = time.monotonic()

if TYPE_CHECKING:
    from greenroom._connect import connect
    from greenroom._policy import Policy, load_policy
    from greenroom._train import Run, train
    from greenroom_core.errors import GreenroomError, UsageError
    from greenroom_core.tables.table import Table, load_table

__all__ = [
    "GreenroomError",
    "Policy",
    "Run",
    "Table",
    "UsageError",
    "connect",
    "load_policy",
    "load_table",
    "train",
]

_HOMES = {
    "GreenroomError": "greenroom_core.errors",
    "UsageError": "greenroom_core.errors",
    "connect": "greenroom._connect",
    "Policy": "greenroom._policy",
    "load_policy": "greenroom._policy",
    "Run": "greenroom._train",
    "train": "greenroom._train",
    "Table": "greenroom_core.tables.table",
    "load_table": "greenroom_core.tables.table",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("greenroom")
    if name not in _HOMES:
        raise AttributeError(f"module 'greenroom' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
