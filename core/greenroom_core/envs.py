"""From an env's name to the env."""

import difflib
import importlib
import importlib.util
import inspect
import sys
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv

from greenroom_core import script_guard
from greenroom_core.arrays import Array
from greenroom_core.errors import UsageError
from greenroom_core.messages import EnvRecipe
from greenroom_core.spaces import Box, Discrete, Space, Spaces

Env = gym.Env[Any, Any]
AnyEnv = Env | VectorEnv[Any, Any, Any]

_FORMS = "An env is a Gymnasium id, module:Id-v0, module:factory, path/to/file.py:factory or sim://host:port."


class EnvMaker:
    """Imports what the recipe names. Files and modules are looked for in `folders`, in order."""

    def __init__(self, recipe: EnvRecipe, folders: Sequence[str]) -> None:
        self.name = recipe.name
        self._args = tomllib.loads(recipe.args)
        self._time_limit = recipe.max_episode_steps
        self._target = _resolve(recipe.name, folders)

    def make(self, index: int) -> AnyEnv:
        if isinstance(self._target, gym.envs.registration.EnvSpec):
            try:
                return self._make_registered(self._target, index)
            except gym.error.DependencyNotInstalled as error:
                raise UsageError(f"{self.name} needs another package: {error}") from None
        env = self._target(**self._arguments(self._target, index, {}))
        if isinstance(env, VectorEnv):
            if self._time_limit:
                raise UsageError(f"{self.name} is a vector env, which max_episode_steps cannot limit.")
            return env
        if not isinstance(env, gym.Env):
            raise UsageError(f"{self.name} gave a {_type_name(env)}, not a gymnasium.Env or VectorEnv.")
        return gym.wrappers.TimeLimit(env, self._time_limit) if self._time_limit else env

    def _make_registered(self, spec: gym.envs.registration.EnvSpec, index: int) -> Env:
        entry = spec.entry_point
        creator = gym.envs.registration.load_env_creator(entry) if isinstance(entry, str) else entry
        if creator is None:
            raise UsageError(f"{self.name} is registered only as a vector env. Name a factory for it.")
        return gym.make(
            spec.id, max_episode_steps=self._time_limit, **self._arguments(creator, index, spec.kwargs)
        )

    def make_native_vector(self, envs: int, spaces: Spaces) -> VectorEnv[Any, Any, Any] | None:
        """The env's own vector form, if it has one that takes these arguments and has these spaces."""
        spec = self._target
        if not isinstance(spec, gym.envs.registration.EnvSpec) or not spec.vector_entry_point:
            return None
        limit: dict[str, Any] = {"max_episode_steps": self._time_limit} if self._time_limit else {}
        try:
            vector = gym.make_vec(spec.id, envs, "vector_entry_point", **self._args, **limit)
        except (TypeError, gym.error.Error):
            return None
        if spaces_of(vector).difference(spaces):  # It preprocesses, and so is another env.
            vector.close()
            return None
        return vector

    def _arguments(
        self, factory: Callable[..., Any], index: int, registered: dict[str, Any]
    ) -> dict[str, Any]:
        try:
            signature = inspect.signature(factory)
        except ValueError:  # Native code need not have one.
            return self._args
        takes_index = "index" in signature.parameters and "index" not in registered
        args = ({"index": index} if takes_index else {}) | self._args
        try:
            # gym.make deals with these two itself.
            made_by_gym = ("render_mode", "max_episode_steps") if factory is not self._target else ()
            signature.bind(**{k: v for k, v in (registered | args).items() if k not in made_by_gym})
        except TypeError as error:
            accepted = ", ".join(signature.parameters) or "nothing"
            raise UsageError(f"env_args do not fit {self.name}: {error}. It takes: {accepted}.") from None
        return args


def _resolve(name: str, folders: Sequence[str]) -> gym.envs.registration.EnvSpec | Callable[..., Any]:
    where, _, what = name.rpartition(":")
    if name.endswith(".py"):
        raise UsageError(f"Say which class or function in {name} makes the env: {name}:NAME.")
    sys.path += [folder for folder in folders if folder not in sys.path]
    if not where:
        return _registered(what)
    module = _import_file(where, folders) if where.endswith(".py") else _import_module(where, folders)
    script_guard.check(module)
    found: Any = module
    for part in what.split("."):
        found = getattr(found, part, None)
    if callable(found):
        return found  # type: ignore[no-any-return]
    if what in gym.registry or not what.replace(".", "_").isidentifier():
        return _registered(what)
    close = difflib.get_close_matches(what, dir(module), 1)
    hint = f" Did you mean {close[0]}?" if close else ""
    hint = f" {script_guard.ADVICE}" if hasattr(module, "__greenroom_stopped__") else hint
    raise UsageError(f"{where} has no class or function named {what}.{hint}")


def _registered(env_id: str) -> gym.envs.registration.EnvSpec:
    try:
        namespace, name, version = gym.envs.registration.parse_env_id(env_id)
        if version is None and env_id not in gym.registry:
            newest = gym.envs.registration.find_highest_version(namespace, name)
            env_id = gym.envs.registration.get_env_id(namespace, name, newest)
        return gym.spec(env_id)
    except gym.error.Error as error:
        raise UsageError(f"There is no env {env_id!r}. {error}\n{_FORMS}") from None


def _import_module(name: str, folders: Sequence[str]) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise UsageError(f"{name!r} is not a module or a .py file. {_FORMS}")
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


def _import_file(name: str, folders: Sequence[str]) -> ModuleType:
    candidates = [Path(folder, Path(name).expanduser()) for folder in folders]
    path = next((path for path in candidates if path.is_file()), None)
    if path is None:
        raise UsageError(f"There is no file {' or '.join(dict.fromkeys(map(str, candidates)))}.")
    taken = path.stem in sys.modules or path.stem in sys.stdlib_module_names or not path.stem.isidentifier()
    spec = importlib.util.spec_from_file_location("user_env" if taken else path.stem, path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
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


def spaces_of(env: AnyEnv) -> Spaces:
    prefix = "single_" if isinstance(env, VectorEnv) else ""
    return Spaces(_space(env, f"{prefix}observation_space"), _space(env, f"{prefix}action_space"))


def _space(env: AnyEnv, attribute: str) -> Space:
    space = getattr(env, attribute, None)
    try:
        if isinstance(space, gym.spaces.Discrete):
            return Discrete(int(space.n), int(space.start))
        if isinstance(space, gym.spaces.Box):
            return Box(space.shape, _compact(space.low), _compact(space.high))
    except ValueError as error:
        raise UsageError(f"The env's {attribute} cannot be used: {error}.") from None
    raise UsageError(
        f"The env's {attribute} is {space if isinstance(space, gym.Space) else _type_name(space)}, and "
        "Greenroom takes gymnasium's Box and Discrete. For observations, a factory can wrap the env in "
        "gymnasium.wrappers.FlattenObservation."
    )


def _compact(bound: Array) -> Array:
    return bound.ravel()[:1].reshape(()) if bound.size and (bound == bound.flat[0]).all() else bound


def _type_name(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
