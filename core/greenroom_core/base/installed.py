"""What this install lacks, and the command that would add it."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterator
from importlib.util import find_spec

from greenroom_core.base.errors import UsageError

FULL, LIGHT = "greenroom", "greenroom-light"


def package() -> str:
    """The name under which pip knows Greenroom."""
    from importlib import metadata  # It is slow to load, and workers seldom need it.

    return next((name for name in (FULL, LIGHT) if any(metadata.distributions(name=name))), FULL)


def has_torch() -> bool:
    return find_spec("torch") is not None


def _lacks_torch(what: str) -> UsageError:
    how = (
        "In a Compose cluster, set GREENROOM_WORKER_IMAGE=cpu."
        if "GREENROOM_FLAVOUR" in os.environ
        else "Install it with: pip install torch"
    )
    return UsageError(f"{what} needs torch, which is not installed here. {how}")


def need_torch(what: str) -> None:
    if not has_torch():
        raise _lacks_torch(what)


@contextlib.contextmanager
def blaming_missing_torch(what: str) -> Iterator[None]:
    """Around the user's code, whose traceback would not say what to do."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name == "torch":
            raise _lacks_torch(what) from None
        raise


def how_to_add(extra: str) -> str:
    """A light install is told the extra's packages, since the usual command would bring torch too."""
    if package() == FULL:
        return f"pip install -e '.[{extra}]' in Greenroom's folder"
    from importlib import metadata

    lines = (line.partition(";") for line in metadata.requires(LIGHT) or ())
    wanted = [line.strip() for line, _, marker in lines if re.search(rf"extra == .{extra}.$", marker)]
    return shlex.join(["pip", "install", *wanted])
