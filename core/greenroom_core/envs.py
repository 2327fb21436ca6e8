"""From an env's name to the env."""

import contextlib
import inspect
import sys
import tomllib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym
from gymnasium.vector import SyncVectorEnv, VectorEnv

from greenroom_core import atari, importing
from greenroom_core.errors import UsageError
from greenroom_core.gym_spaces import from_gym, type_name
from greenroom_core.masks import KEY
from greenroom_core.messages import EnvRecipe
from greenroom_core.spaces import Spaces
from greenroom_core.world import World, is_pettingzoo

Env = gym.Env[Any, Any]
Vector = VectorEnv[Any, Any, Any]
AnyEnv = Env | Vector | World

PICTURES = "rgb_array"  # The render mode.


class EnvMaker:
    """Imports what the recipe names. With `factory`, that makes the env in place of its name.

    With `pictures`, an env that can render pictures is set to, whatever render mode its arguments name.
    """

    def __init__(
        self,
        recipe: EnvRecipe,
        folders: Sequence[str],
        factory: Callable[[], Env] | None = None,
        *,
        pictures: bool = False,
    ) -> None:
        self.name, self._pictures = recipe.name, pictures
        self._args = tomllib.loads(recipe.args)
        self._time_limit = recipe.max_episode_steps
        atari.register(recipe.name)
        self._target = factory or _resolve(recipe.name, folders)
        self._atari = recipe.atari_frames and atari.is_game(self._target)
        self._wrappers = [
            (each.name, importing.load_callable(each.name, folders), tomllib.loads(each.args))
            for each in recipe.wrappers
        ]

    def make(self, index: int) -> AnyEnv:
        env = self._make_with_pictures(index) if self._pictures else self._make_bare(index, self._args)
        if self._wrappers and isinstance(env, gym.Env) and _has_mask_key(env.observation_space):
            env = _MaskInInfo(env)
        for name, wrapper, args in self._wrappers:
            try:
                inspect.signature(wrapper).bind(env, **args)
            except TypeError as error:
                raise UsageError(f"The arguments of the wrapper {name} do not fit it: {error}.") from None
            if isinstance(env, VectorEnv) and isinstance(wrapper, type) and issubclass(wrapper, gym.Wrapper):
                raise UsageError(f"{self.name} is a vector env, and the wrapper {name} is for single envs.")
            env = _checked(wrapper(env, **args), f"The wrapper {name}")
        return World(env, self._time_limit) if is_pettingzoo(env) else env

    def _make_with_pictures(self, index: int) -> Any:
        env = None
        if self._atari or _takes_pictures_mode(self._target):
            # It may hand the mode to something that refuses it. Any other fault shows in the second try.
            with contextlib.suppress(TypeError, ValueError, AssertionError):
                env = self._make_bare(index, self._args | {"render_mode": PICTURES})
        env = self._make_bare(index, self._args) if env is None else env
        _switch_to_pictures(env)
        return env

    def _make_bare(self, index: int, args: dict[str, Any]) -> Any:
        if isinstance(self._target, gym.envs.registration.EnvSpec):
            if self._atari:
                return atari.Single(self._target, args, self._time_limit)
            try:
                return self._make_registered(self._target, index, args)
            except gym.error.DependencyNotInstalled as error:
                raise UsageError(f"{self.name} needs another package: {error}") from None
        env = _checked(self._target(**self._arguments(self._target, index, args, {})), self.name)
        if isinstance(env, VectorEnv) and self._time_limit:
            raise UsageError(
                f"{self.name} is a vector env, which max_episode_steps cannot limit. Set a limit in its "
                "factory."
            )
        if self._time_limit and isinstance(env, gym.Env):
            return gym.wrappers.TimeLimit(env, self._time_limit)
        return env

    def _make_registered(self, spec: gym.envs.registration.EnvSpec, index: int, args: dict[str, Any]) -> Env:
        if (creator := _creator(spec)) is None:
            raise UsageError(f"{self.name} is registered only as a vector env. Name a factory for it.")
        return gym.make(
            spec.id, max_episode_steps=self._time_limit, **self._arguments(creator, index, args, spec.kwargs)
        )

    def make_native_vector(self, envs: int, spaces: Spaces) -> Vector | None:
        """The env's own vector form, if it has one that takes these arguments and has these spaces."""
        spec = self._target
        if not isinstance(spec, gym.envs.registration.EnvSpec) or self._wrappers:
            return None
        if self._atari:
            return atari.make_vector(spec, envs, self._args, self._time_limit)
        if not spec.vector_entry_point:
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
        self, factory: Callable[..., Any], index: int, given: dict[str, Any], registered: dict[str, Any]
    ) -> dict[str, Any]:
        try:
            signature = inspect.signature(factory)
        except ValueError:  # Native code need not have one.
            return given
        takes_index = "index" in signature.parameters and "index" not in registered
        args = ({"index": index} if takes_index else {}) | given
        try:
            # gym.make deals with these two itself.
            made_by_gym = ("render_mode", "max_episode_steps") if factory is not self._target else ()
            signature.bind(**{k: v for k, v in (registered | args).items() if k not in made_by_gym})
        except TypeError as error:
            accepted = ", ".join(signature.parameters) or "nothing"
            raise UsageError(f"env_args do not fit {self.name}: {error}. It takes: {accepted}.") from None
        return args


def _creator(spec: gym.envs.registration.EnvSpec) -> Callable[..., Any] | None:
    entry = spec.entry_point
    return gym.envs.registration.load_env_creator(entry) if isinstance(entry, str) else entry


def _render_modes(env: Any) -> Sequence[str]:
    metadata = getattr(env, "metadata", None)
    return (metadata.get("render_modes") or ()) if isinstance(metadata, Mapping) else ()


def _takes_pictures_mode(target: gym.envs.registration.EnvSpec | Callable[..., Any]) -> bool:
    try:
        factory = _creator(target) if isinstance(target, gym.envs.registration.EnvSpec) else target
        if factory is None:
            return False
        inspect.signature(factory).bind_partial(render_mode=PICTURES)
    except (TypeError, ValueError, gym.error.DependencyNotInstalled):  # Making it will say what is missing.
        return False
    return PICTURES in (_render_modes(factory) or [PICTURES])


def _switch_to_pictures(env: Any) -> None:
    """For an env whose factory gave it another render mode, or none. Most read theirs only in render()."""
    inner = getattr(env, "unwrapped", env)
    for each in inner.envs if isinstance(inner, SyncVectorEnv) else ():
        _switch_to_pictures(each)
    if PICTURES in _render_modes(inner):
        with contextlib.suppress(AttributeError):  # It may be a property.
            inner.render_mode = PICTURES


def _has_mask_key(space: object) -> bool:
    return isinstance(space, gym.spaces.Dict) and KEY in space.spaces


class _MaskInInfo(gym.Wrapper[Any, Any, Any, Any]):
    """Wrappers flatten, stack and filter observations, and a mask that is in one must outlive that."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        seen, info = self.env.reset(seed=seed, options=options)
        return seen, {**info, KEY: seen[KEY]}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        seen, reward, terminated, truncated, info = self.env.step(action)
        return seen, reward, terminated, truncated, {**info, KEY: seen[KEY]}


def _checked(env: Any, maker: str) -> Any:
    if not (isinstance(env, gym.Env | VectorEnv) or is_pettingzoo(env)):
        raise UsageError(
            f"{maker} gave a {type_name(env)}, not a gymnasium.Env, a VectorEnv or a PettingZoo parallel env."
        )
    return env


def _resolve(name: str, folders: Sequence[str]) -> gym.envs.registration.EnvSpec | Callable[..., Any]:
    where, _, what = name.rpartition(":")
    if name.endswith(".py"):
        raise UsageError(f"Say which class or function in {name} makes the env: {name}:NAME.")
    if not where:
        sys.path += [folder for folder in folders if folder not in sys.path]
        return _registered(what)
    if found := importing.find(module := importing.load_module(where, folders), what):
        return found
    if what in gym.registry or not what.replace(".", "_").isidentifier():
        return _registered(what)
    raise importing.missing(module, where, what)


def _registered(env_id: str) -> gym.envs.registration.EnvSpec:
    try:
        namespace, name, version = gym.envs.registration.parse_env_id(env_id)
        if version is None and env_id not in gym.registry:
            newest = gym.envs.registration.find_highest_version(namespace, name)
            env_id = gym.envs.registration.get_env_id(namespace, name, newest)
        return gym.spec(env_id)
    except gym.error.Error as error:
        raise UsageError(f"There is no env {env_id!r}. {error}\n{importing.FORMS}") from None


def spaces_of(env: AnyEnv) -> Spaces:
    if isinstance(env, World):
        return env.spaces
    prefix = "single_" if isinstance(env, VectorEnv) else ""
    return Spaces(
        *(
            from_gym(getattr(env, name, None), name)
            for name in (f"{prefix}observation_space", f"{prefix}action_space")
        )
    )


def time_limit(env: AnyEnv) -> int:
    """The longest that an episode can be, as far as the env says; otherwise 0."""
    limits = (
        getattr(getattr(env, "spec", None), "max_episode_steps", 0),
        getattr(env, "max_episode_steps", 0),
    )
    return next((limit for limit in limits if isinstance(limit, int) and limit > 0), 0)
