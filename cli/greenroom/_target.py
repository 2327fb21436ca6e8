"""A command's TARGET: an env, or a settings file."""

import os
from pathlib import Path

from greenroom._container import host_paths
from greenroom_core.run_folder import RunFolder
from greenroom_core.settings import load
from greenroom_core.settings.load import Layer


def names_run(target: str) -> bool:
    # pathlib's own check raises for a name that is too long.
    return target == "latest" or os.path.exists(RunFolder(Path(target)).manifest)  # noqa: PTH110


def settings_file(target: str) -> Path | None:
    return Path(target).expanduser() if target.lower().endswith(".toml") else None


def read(target: str) -> tuple[Layer, list[str]]:
    """Its settings, and the folders to search for their envs before the usual ones."""
    if path := settings_file(target):
        return load.read_file(path), [*RunFolder(path.parent).env_folders(), str(path.parent.absolute())]
    return {"env": target}, []


def with_usual_folders(folders: list[str]) -> list[str]:
    return list(dict.fromkeys([*folders, str(Path.cwd()), *host_paths.of_project()]))
