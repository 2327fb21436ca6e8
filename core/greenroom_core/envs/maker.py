"""From an env's recipe to the env."""

import contextlib
import inspect
import tomllib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv

from greenroom_core.base.errors import UsageError
from greenroom_core.envs import wrappers
from greenroom_core.envs.adapters import atari, old_gym
from greenroom_core.envs.adapters.pettingzoo_env import World, is_pettingzoo
from greenroom_core.envs.registry import Spec, factory_of, is_gymnasiums_own, look_up
from greenroom_core.envs.rendering import PICTURES, switch_to_pictures, takes_pictures_mode
from greenroom_core.protocol.messages import EnvRecipe
from greenroom_core.spaces.gym_spaces import from_gym, type_name
from greenroom_core.spaces.kinds import Spaces
from greenroom_core.user_code import importing

Env = gym.Env[Any, Any]
Vector = VectorEnv[Any, Any, Any]
AnyEnv = Env | Vector | World

_CONFIG_NAMES = ("config", "env_config")


class EnvConfig(dict[str, Any]):
    """`env_args`, for a constructor that takes them as one dict, in RLlib's manner."""

    worker_index = vector_index = 0


class EnvMaker:
    """Imports what the recipe names. With `factory`, that makes the env in place of its name.

    With `pictures`, an env that can render pictures is set to, whatever render mode its arguments name.
    `worker` is this process's number in the run, and the index of its first instance.
    """

    def __init__(
        self,
        recipe: EnvRecipe,
        folders: Sequence[str],
        factory: Callable[[], Env] | None = None,
        *,
        pictures: bool = False,
        worker: tuple[int, int] = (0, 0),
    ) -> None:
        self.name, self._pictures, self._worker = recipe.name, pictures, worker
        self._args = tomllib.loads(recipe.args)
        self._time_limit = recipe.max_episode_steps
        self._origin = factory or look_up(recipe.name, folders)
        self._atari = recipe.atari_frames and atari.is_game(self._origin)
        self._wrappers = [
            (each.name, importing.load_callable(each.name, folders), tomllib.loads(each.args))
            for each in recipe.wrappers
        ]

    def make(self, index: int) -> AnyEnv:
        env = self._make_with_pictures(index) if self._pictures else self._make_bare(index, self._args)
        env = wrappers.under_wrappers(env) if self._wrappers else env
        for name, wrapper, args in self._wrappers:
            try:
                inspect.signature(wrapper).bind(env, **args)
            except TypeError as error:
                raise UsageError(f"The arguments of the wrapper {name} do not fit it: {error}.") from None
            if isinstance(env, VectorEnv) and isinstance(wrapper, type) and issubclass(wrapper, gym.Wrapper):
                raise UsageError(f"{self.name} is a vector env, and the wrapper {name} is for single envs.")
            env = _checked(wrapper(env, **args), f"The wrapper {name}")
        return World(env, self._time_limit) if is_pettingzoo(env) else wrappers.over_wrappers(env)

    def check(self) -> None:
        """Raises what can be known without building an env."""
        if not self._atari:
            with self._needing_packages():
                self._arguments(0, self._args)

    def _make_with_pictures(self, index: int) -> Any:
        env = None
        if self._atari or takes_pictures_mode(self._origin):
            # It may hand the mode to something that refuses it. Any other fault shows in the second try.
            with contextlib.suppress(TypeError, ValueError, AssertionError):
                env = self._make_bare(index, self._args | {"render_mode": PICTURES})
        env = self._make_bare(index, self._args) if env is None else env
        switch_to_pictures(env)
        return env

    def _make_bare(self, index: int, args: dict[str, Any]) -> Any:
        if isinstance(origin := self._origin, Spec):
            if self._atari:
                return atari.Single(origin, args, self._time_limit)
            with self._needing_packages():
                made = gym.make(origin.id, max_episode_steps=self._time_limit, **self._arguments(index, args))
            return old_gym.adapted(made)
        env = _checked(origin(**self._arguments(index, args)), self.name)
        if isinstance(env, VectorEnv) and self._time_limit:
            raise UsageError(
                f"{self.name} is a vector env, which max_episode_steps cannot limit. Set a limit in its "
                "factory."
            )
        if self._time_limit and isinstance(env, gym.Env):
            return gym.wrappers.TimeLimit(env, self._time_limit)
        return env

    def make_native_vector(self, envs: int, spaces: Spaces) -> Vector | None:
        """The env's own vector form, if it has one that takes these arguments and has these spaces."""
        spec = self._origin
        if not isinstance(spec, Spec) or self._wrappers:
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
        adapted: Vector = wrappers.over_wrappers(vector)
        return adapted

    @contextlib.contextmanager
    def _needing_packages(self) -> Iterator[None]:
        try:
            yield
        except gym.error.DependencyNotInstalled as error:
            raise UsageError(f"{self.name} needs another package: {error}") from None
        except ImportError as error:  # In the user's own code, its traceback says more.
            if isinstance(self._origin, Spec) and is_gymnasiums_own(self._origin):
                raise UsageError(f"{self.name} cannot be built here: {error}") from None
            raise

    def _arguments(self, index: int, given: dict[str, Any]) -> dict[str, Any]:
        if (factory := factory_of(self._origin)) is None:
            raise UsageError(f"{self.name} is registered only as a vector env. Name a factory for it.")
        try:
            signature = inspect.signature(factory)
        except ValueError:  # Native code need not have one.
            return given
        registered = self._origin.kwargs if isinstance(self._origin, Spec) else {}
        ours = signature.parameters.get("index")  # Unless it is another kind, such as a market's.
        takes_index = (
            ours
            and "index" not in registered
            and (ours.default is ours.empty or isinstance(ours.default, int | None))
        )
        args = ({"index": index} if takes_index else {}) | given
        for name in _CONFIG_NAMES:
            parameter = signature.parameters.get(name)
            if parameter and parameter.default is parameter.empty and name not in registered | given:
                config = EnvConfig(given)
                config.worker_index, config.vector_index = self._worker[0], index - self._worker[1]
                args = {key: value for key, value in args.items() if key in signature.parameters} | {
                    name: config
                }
                break
        # gym.make deals with these two itself.
        made_by_gym = ("render_mode", "max_episode_steps") if factory is not self._origin else ()
        try:
            signature.bind(**{k: v for k, v in (registered | args).items() if k not in made_by_gym})
        except TypeError as error:
            accepted = ", ".join(signature.parameters) or "nothing"
            hint = _misplaced([key for key in given if key not in signature.parameters])
            for name in signature.parameters.keys() & _CONFIG_NAMES:
                hint += f" To pass them in `{name}`, write env_args.{name}.KEY."
            raise UsageError(
                f"env_args do not fit {self.name}: {error}. It takes: {accepted}.{hint}"
            ) from None
        return args


def _misplaced(keys: list[str]) -> str:
    from greenroom_core.settings.schema import Settings  # Actors load it only if it comes to this.

    found = [key for key in keys if key in Settings.model_fields]
    return f" {found[0]} is a setting. In a file, it goes above the first [section]." if found else ""


def _checked(env: Any, maker: str) -> Any:
    env = old_gym.adapted(env)
    if not (isinstance(env, gym.Env | VectorEnv) or is_pettingzoo(env)):
        raise UsageError(
            f"{maker} gave a {type_name(env)}, not a gymnasium.Env, a VectorEnv or a PettingZoo parallel env."
        )
    return env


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
