"""Fingerprints of the files that an env came from, so that a stale copy on some machine is noticed."""

import contextlib
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path

import gymnasium as gym

from greenroom_core import importing, limits
from greenroom_core.messages import SourceFile

_INSTALLED = {"site-packages", "dist-packages"}


def fingerprints(name: str, folders: Sequence[str]) -> tuple[SourceFile, ...]:
    """Once the env is built: of the module that defines it, and the project's modules that it imported."""
    where, _, what = name.rpartition(":")
    entry = getattr(gym.registry.get(what), "entry_point", None)
    named = {where, entry.partition(":")[0] if isinstance(entry, str) else getattr(entry, "__module__", "")}
    roots = [Path(folder).absolute() for folder in folders]
    roots += [(root / where).parent for root in roots if where.endswith(".py")]
    found = []
    for module_name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")  # getattr would wake a lazy module.
        if not (isinstance(file, str) and file.endswith(".py")) or module_name.startswith(
            ("greenroom", "__")
        ):
            continue
        path = Path(file)
        if module_name in named or _in_project(module_name, path, roots):
            with contextlib.suppress(OSError):  # A checkout on Windows has other line ends.
                found.append(SourceFile(module_name, zlib.crc32(path.read_bytes().replace(b"\r\n", b"\n"))))
    return tuple(found[: limits.SOURCE_FILES])


def file_of(name: str, folders: Sequence[str]) -> str:
    """Once the env is built: the file that its name led to. Empty for one of an installed package."""
    where = name.rpartition(":")[0]
    if where.endswith(".py"):
        return str(importing.find_file(where, folders).resolve())
    file = getattr(sys.modules.get(where), "__file__", None)
    return file if file and not _INSTALLED.intersection(Path(file).parts) else ""


def _in_project(module_name: str, path: Path, roots: list[Path]) -> bool:
    if module_name.partition(".")[0] in sys.stdlib_module_names or _INSTALLED.intersection(path.parts):
        return False
    return any(path.is_relative_to(root) for root in roots)
