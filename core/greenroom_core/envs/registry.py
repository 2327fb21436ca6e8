"""From an env's name to what makes it: an entry in Gymnasium's registry, or a class or a function."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
from gymnasium.envs import registration

from greenroom_core.base.errors import UsageError
from greenroom_core.envs.adapters import atari
from greenroom_core.user_code import importing

Spec = registration.EnvSpec
Origin = Spec | Callable[..., Any]


def look_up(name: str, folders: Sequence[str]) -> Origin:
    where, _, what = name.rpartition(":")
    if name.endswith(".py"):
        raise UsageError(f"Say which class or function in {name} makes the env: {name}:NAME.")
    atari.register(name)
    if not where:
        sys.path += [folder for folder in folders if folder not in sys.path]
        return _registered(what)
    if found := importing.find(module := importing.load_module(where, folders), what):
        return found
    if (old := sys.modules.get("gym")) and what not in gym.registry and _in_old_gym(old, what):
        # Gym 0.24 brought a checker that fails under NumPy 2.
        unchecked = {"disable_env_checker": True} if hasattr(old.wrappers, "env_checker") else {}
        return lambda **arguments: old.make(what, **unchecked, **arguments)
    if not what.replace(".", "_").isidentifier() or any(each.name == what for each in gym.registry.values()):
        return _registered(what)
    raise importing.missing(module, where, what)


def factory_of(origin: Origin) -> Callable[..., Any] | None:
    """None for an id that is registered only as a vector env."""
    entry = origin.entry_point if isinstance(origin, Spec) else origin
    return registration.load_env_creator(entry) if isinstance(entry, str) else entry


def is_gymnasiums_own(spec: Spec) -> bool:
    entry = spec.entry_point
    return (entry if isinstance(entry, str) else getattr(entry, "__module__", "")).startswith("gymnasium.")


def _in_old_gym(old: Any, env_id: str) -> bool:
    registry = old.envs.registry
    return env_id in getattr(registry, "env_specs", registry)


def _registered(env_id: str) -> Spec:
    try:
        namespace, name, version = registration.parse_env_id(env_id)
        if version is None and env_id not in gym.registry:
            newest = registration.find_highest_version(namespace, name)
            env_id = registration.get_env_id(namespace, name, newest)
        return gym.spec(env_id)
    except gym.error.Error as error:
        raise UsageError(f"There is no env {env_id!r}. {error}\n{importing.FORMS}") from None
