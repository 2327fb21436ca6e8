"""An env runs in the folder that it was trained in, but a path that is typed now means what it does here."""

import contextlib
import os
from pathlib import Path
from typing import Any

from greenroom_core.base.errors import UsageError
from greenroom_core.runs.run_folder import RunFolder
from greenroom_core.settings import load

_FOR_ENV = ("env_args", "reset_options", "wrappers")


def paths_from_here(given: load.Layer, run: RunFolder, working_folder: str | None) -> load.Layer:
    """With the env's new arguments made absolute, where they name a file or a folder from here."""
    if working_folder is None or Path.cwd().samefile(working_folder):
        return given
    recorded: load.Layer = {}
    with contextlib.suppress(UsageError):
        recorded = load.read_file(run.config)

    def convert(value: Any, before: Any, *, for_env: bool) -> Any:
        if isinstance(value, dict):
            earlier = before if isinstance(before, dict) else {}
            return {
                key: convert(each, earlier.get(key), for_env=for_env or key in _FOR_ENV)
                for key, each in value.items()
            }
        if isinstance(value, list) and value != before:
            return [convert(each, None, for_env=for_env) for each in value]
        # A bare word, such as "test", may be a folder's name by chance.
        named = (
            for_env and isinstance(value, str) and value != before and any(mark in value for mark in "./\\")
        )
        here = named and (value.startswith(("./", "../")) or os.path.exists(value))  # noqa: PTH110
        return str(Path(value).absolute()) if here else value

    converted: load.Layer = convert(given, recorded, for_env=False)
    return converted
