"""Imports what the user names: an env's factory, a wrapper, or a torch module."""

import difflib
import importlib
import importlib.util
import sys
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from greenroom_core.base.errors import UsageError
from greenroom_core.base.installed import blaming_missing_torch
from greenroom_core.user_code import script_guard

FORMS = (
    "An env is a Gymnasium id, module:Id-v0, module:factory, path/to/file.py:factory, a model exported as "
    "FILE.fmu, unity://BUILD or sim://host:port."
)
_files: dict[Path, ModuleType] = {}  # An env and its wrappers may share a file, which must run only once.


def load_module(where: str, folders: Sequence[str]) -> ModuleType:
    """Files and modules are looked for in `folders`, in order."""
    sys.path += [folder for folder in folders if folder not in sys.path]
    with blaming_missing_torch(where):
        module = _import_file(where, folders) if where.endswith(".py") else _import_module(where, folders)
    script_guard.check(module)
    return module


def find(module: ModuleType, what: str) -> Callable[..., Any] | None:
    found: Any = module
    for part in what.split("."):
        found = getattr(found, part, None)
    return found if callable(found) else None


def missing(module: ModuleType, where: str, what: str) -> UsageError:
    close = difflib.get_close_matches(what, dir(module), 1)
    hint = f" Did you mean {close[0]}?" if close else ""
    hint = f" {script_guard.ADVICE}" if hasattr(module, "__greenroom_stopped__") else hint
    return UsageError(f"{where} has no class or function named {what}.{hint}")


def load_callable(name: str, folders: Sequence[str]) -> Callable[..., Any]:
    """`name` is module:NAME or file.py:NAME."""
    where, _, what = name.rpartition(":")
    if found := find(module := load_module(where, folders), what):
        return found
    raise missing(module, where, what)


def _import_module(name: str, folders: Sequence[str]) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise UsageError(f"{name!r} is not a module or a .py file. {FORMS}")
    try:
        with script_guard.importing():
            return importlib.import_module(name)
    except script_guard.ReachedTraining:
        raise UsageError(
            f"Importing {name} starts a run. Put that under `if __name__ == '__main__':`."
        ) from None
    except ModuleNotFoundError as error:
        if error.name and f"{name}.".startswith(f"{error.name}."):
            raise UsageError(
                f"There is no module {name!r}, installed or in {' or '.join(folders)}."
            ) from None
        raise


def names_fmu(name: str) -> bool:
    return name.lower().endswith(".fmu")


def find_file(name: str, folders: Sequence[str]) -> Path:
    spellings = (name, name.replace("\\", "/"))  # Settings written on Windows run in containers too.
    candidates = [Path(folder, Path(each).expanduser()) for each in spellings for folder in folders]
    path = next((path for path in candidates if path.is_file()), None)
    if path is None:
        raise UsageError(
            f"There is no file {' or '.join(dict.fromkeys(map(str, candidates[: len(folders)])))}."
        )
    return path


def _import_file(name: str, folders: Sequence[str]) -> ModuleType:
    path = find_file(name, folders)
    # Each file is a module of its own, and runs once, however it is reached.
    stem = path.stem.replace(".", "_")
    for module_name in (stem, f"{stem}_{zlib.crc32(name.encode()):08x}"):
        known = _files.get(path.resolve()) or sys.modules.get(module_name)
        file = getattr(known, "__file__", None)
        if (
            known
            and file
            and sys.modules.get(known.__name__) is known
            and Path(file).resolve() == path.resolve()
        ):
            return known
        if not (module_name in sys.modules or module_name in sys.stdlib_module_names):
            break
    spec = importlib.util.spec_from_file_location(module_name, path.absolute())
    assert spec and spec.loader
    module = sys.modules[spec.name] = _files[path.resolve()] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent.absolute()))  # As when it is run: it may import its neighbours.
    try:
        with script_guard.importing():
            spec.loader.exec_module(module)
    except script_guard.ReachedTraining:
        module.__greenroom_stopped__ = True  # type: ignore[attr-defined]
    except SystemExit:
        raise UsageError(f"{name} exits when it is imported. {script_guard.ADVICE}") from None
    except ImportError as error:
        if "attempted relative import" not in str(error):
            raise
        raise UsageError(f"{name} is part of a package, so name it as package.module:NAME.") from None
    return module
