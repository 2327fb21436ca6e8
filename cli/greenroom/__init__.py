"""Greenroom: distributed actor-learner reinforcement learning for Gymnasium envs.

The names in `__all__` are the whole Python interface. Each loads on first use, so importing is instant.
"""

import importlib
import time
from typing import TYPE_CHECKING, Any

_STARTED = time.monotonic()

if TYPE_CHECKING:
    from greenroom._api.callback import ActiveRun
    from greenroom._api.connect import connect
    from greenroom._api.policy import Policy, load_policy
    from greenroom._api.train import Run, train
    from greenroom._tables.table import Table, load_table
    from greenroom_core.base.errors import GreenroomError, UsageError

__all__ = [
    "ActiveRun",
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
    "GreenroomError": "greenroom_core.base.errors",
    "UsageError": "greenroom_core.base.errors",
    "ActiveRun": "greenroom._api.callback",
    "connect": "greenroom._api.connect",
    "Policy": "greenroom._api.policy",
    "load_policy": "greenroom._api.policy",
    "Run": "greenroom._api.train",
    "train": "greenroom._api.train",
    "Table": "greenroom._tables.table",
    "load_table": "greenroom._tables.table",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        package = importlib.import_module("greenroom_core.base.installed").package()
        return importlib.import_module("importlib.metadata").version(package)
    if name not in _HOMES:
        raise AttributeError(f"module 'greenroom' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
