"""From an env's name to its entry in Gymnasium's registry."""

import sys
from collections.abc import Sequence

import gymnasium as gym
from gymnasium.envs import registration

from greenroom_core.base.errors import UsageError
from greenroom_core.user_code import importing


def look_up(name: str, folders: Sequence[str]) -> registration.EnvSpec:
    """`name` is Id-v0, or module:Id-v0 for a module that registers it."""
    where, _, what = name.rpartition(":")
    if not where:
        sys.path += [folder for folder in folders if folder not in sys.path]
        return _registered(what)
    module = importing.load_module(where, folders)
    if not what.replace(".", "_").isidentifier() or any(each.name == what for each in gym.registry.values()):
        return _registered(what)
    raise importing.missing(module, where, what)


def _registered(env_id: str) -> registration.EnvSpec:
    try:
        namespace, name, version = registration.parse_env_id(env_id)
        if version is None and env_id not in gym.registry:
            newest = registration.find_highest_version(namespace, name)
            env_id = registration.get_env_id(namespace, name, newest)
        return gym.spec(env_id)
    except gym.error.Error as error:
        hint = "If a package registers it, put that package's module and a colon in front of the id."
        raise UsageError(f"There is no env {env_id!r}. {error}\n{importing.FORMS} {hint}") from None
