"""A Gymnasium env, and an id in Gymnasium's registry."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium as gym
from gymnasium.envs import registration

from greenroom_core.base.errors import UsageError
from greenroom_core.envs import arguments, registry, rendering
from greenroom_core.envs.action_dtypes import as_declared, is_narrow
from greenroom_core.envs.adapters.adapter import Adapter, Builder
from greenroom_core.envs.arguments import Position
from greenroom_core.envs.forms import Env, Vector
from greenroom_core.protocol.messages import EnvRecipe


class GymnasiumAdapter(Adapter):
    def find(self, recipe: EnvRecipe, folders: Sequence[str]) -> Builder:
        return _RegisteredBuilder(recipe, registry.look_up(recipe.name, folders))

    def takes(self, built: object) -> bool:
        return isinstance(built, gym.Env)

    def finish(self, wrapped: Env, time_limit: int | None) -> Env:
        return _DeclaredActions(wrapped) if is_narrow(getattr(wrapped, "action_space", None)) else wrapped


class _RegisteredBuilder(Builder):
    limits_episodes = True

    def __init__(self, recipe: EnvRecipe, spec: registration.EnvSpec) -> None:
        self._name, self._time_limit, self._spec = recipe.name, recipe.max_episode_steps, spec

    def build(self, args: dict[str, Any], position: Position) -> Env:
        with self._needing_packages():
            return gym.make(self._spec.id, max_episode_steps=self._time_limit, **self._fit(args, position))

    def build_vector(self, args: dict[str, Any], envs: int) -> Vector | None:
        if not self._spec.vector_entry_point:
            return None
        limit: dict[str, Any] = {"max_episode_steps": self._time_limit} if self._time_limit else {}
        try:
            return gym.make_vec(self._spec.id, envs, "vector_entry_point", **args, **limit)
        except (TypeError, gym.error.Error):
            return None

    def check(self, args: dict[str, Any]) -> None:
        with self._needing_packages():
            self._fit(args, Position())

    def takes_pictures_mode(self) -> bool:
        with self._needing_packages():
            return rendering.takes_pictures_mode(self._factory())

    def _fit(self, args: dict[str, Any], position: Position) -> dict[str, Any]:
        return arguments.fit(self._name, self._factory(), args, position, registered=self._spec.kwargs)

    def _factory(self) -> Callable[..., Any]:
        if (entry := self._spec.entry_point) is None:
            raise UsageError(f"{self._name} is registered only as a vector env. Name a factory for it.")
        return registration.load_env_creator(entry) if isinstance(entry, str) else entry

    @contextlib.contextmanager
    def _needing_packages(self) -> Iterator[None]:
        try:
            yield
        except gym.error.DependencyNotInstalled as error:
            raise UsageError(f"{self._name} needs another package: {error}") from None
        except ImportError as error:  # In the user's own code, its traceback says more.
            entry = self._spec.entry_point
            if (entry if isinstance(entry, str) else getattr(entry, "__module__", "")).startswith(
                "gymnasium."
            ):
                raise UsageError(f"{self._name} cannot be built here: {error}") from None
            raise


class _DeclaredActions(gym.ActionWrapper[Any, Any, Any]):
    def action(self, action: Any) -> Any:
        return as_declared(self.action_space, action)
