"""Tells the user which extra a command lacks."""

import importlib.util

from greenroom_core.base.errors import UsageError
from greenroom_core.base.installed import how_to_add


def need_extra(extra: str, purpose: str, *modules: str) -> None:
    if missing := [name for name in modules if importlib.util.find_spec(name) is None]:
        raise UsageError(
            f"{purpose} needs {' and '.join(missing)}. Install Greenroom's extra `{extra}`: "
            f"{how_to_add(extra)}"
        )
