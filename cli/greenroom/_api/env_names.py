"""Finds the name under which another process can import the env that a Python caller means."""

import functools
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from greenroom_core.base.errors import UsageError
from greenroom_core.user_code import script_guard

_ADVICE = (
    "Actors are separate processes that import the env, and nothing is pickled. Define it at the top level "
    "of a .py file (in a notebook, with %%writefile my_env.py), import it from there, and pass arguments "
    "as env_args."
)


@dataclass(frozen=True)
class Named:
    name: str | None
    folders: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)


def name_env(target: object) -> Named:
    if target is None:
        return Named(None)
    if isinstance(target, str | os.PathLike):
        name = os.fspath(target)
        return _registered_here(name) or Named(name, _folders_for(name.partition(":")[0]))
    if hasattr(target, "step") and not isinstance(target, type):
        raise UsageError(
            "Pass the env's class, factory or id, and not an instance: each actor builds its own."
        )
    if isinstance(target, functools.partial) and not target.args:
        inner = name_env(target.func)
        return replace(inner, settings={"env_args": dict(target.keywords)})
    if callable(target):
        return _importable(target)
    raise UsageError(f"Cannot train on {target!r}. Pass an env's name, class or factory, or a settings file.")


def name_parts(settings: dict[str, Any], folders: list[str]) -> dict[str, Any]:
    """With names for the wrappers and the module that are given as objects. Adds their folders."""

    def name(part: Any) -> Any:
        if isinstance(part, functools.partial) and not part.args:
            return {"name": name(part.func), **part.keywords}
        if not callable(part):
            return part
        named = _importable(part)
        folders.extend(named.folders)
        return named.name

    settings = dict(settings)
    if isinstance(settings.get("wrappers"), list | tuple):
        settings["wrappers"] = [name(wrapper) for wrapper in settings["wrappers"]]
    if isinstance(model := settings.get("model"), dict) and callable(model.get("module")):
        settings["model"] = model | {"module": name(model["module"])}
    return settings


def _importable(factory: Callable[..., Any]) -> Named:
    name, module = getattr(factory, "__qualname__", "<object>"), sys.modules.get(factory.__module__)
    file = getattr(module, "__file__", None)
    if "<" in name or module is None or not (file and Path(file).is_file()):
        raise UsageError(f"{name} cannot be imported. {_ADVICE}")
    expected = script_guard.expectation(factory, module)
    if module.__name__ == "__main__" and not module.__package__:
        return Named(f"{Path(file).name}:{name}", [str(Path(file).absolute().parent)], {}, expected)
    module_name = module.__spec__.name if module.__spec__ else module.__name__
    return Named(f"{module_name}:{name}", _folders_for(module_name), {}, expected)


def _registered_here(env_id: str) -> Named | None:
    """An id that the caller registered means nothing to other processes, but its entry point does."""
    spec = getattr(sys.modules.get("gymnasium"), "registry", {}).get(env_id)
    if spec is None or spec.entry_point is None:
        return None
    entry = spec.entry_point
    if isinstance(entry, str) and entry.startswith("gymnasium.") and env_id in _own_ids():
        return None
    if isinstance(entry, str) and entry.startswith("__main__:"):
        entry = getattr(sys.modules["__main__"], entry.partition(":")[2])
    if spec.additional_wrappers:
        raise UsageError(
            f"{env_id} is registered with wrappers. Name it as module:{env_id}, or pass a factory."
        )
    named = (
        Named(entry, _folders_for(entry.partition(":")[0])) if isinstance(entry, str) else _importable(entry)
    )
    return replace(named, settings={"env_args": spec.kwargs, "max_episode_steps": spec.max_episode_steps})


def _own_ids() -> set[str]:
    """The ids that Gymnasium registers itself."""
    code = Path(sys.modules["gymnasium.envs"].__file__ or "").read_text(encoding="utf-8")
    return {env_id for env_id in sys.modules["gymnasium"].registry if f'"{env_id}"' in code}


def _folders_for(module: str) -> list[str]:
    """The entries of the caller's sys.path that hold this module: a child's path may lack them."""
    top = module.partition(".")[0]
    folders = (Path(entry or ".").absolute() for entry in sys.path if top.isidentifier())
    return [str(folder) for folder in folders if (folder / top).is_dir() or (folder / f"{top}.py").is_file()]
