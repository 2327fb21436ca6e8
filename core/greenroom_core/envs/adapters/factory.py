"""A class or function that makes an env, named as module:NAME or file.py:NAME."""

from collections.abc import Callable, Sequence
from typing import Any

from greenroom_core.base.errors import UsageError
from greenroom_core.envs import arguments, rendering
from greenroom_core.envs.adapters.adapter import Adapter, Builder
from greenroom_core.envs.arguments import Position
from greenroom_core.protocol.messages import EnvRecipe
from greenroom_core.user_code import importing


class FactoryAdapter(Adapter):
    def find(self, recipe: EnvRecipe, folders: Sequence[str]) -> Builder | None:
        if (name := recipe.name).endswith(".py"):
            raise UsageError(f"Say which class or function in {name} makes the env: {name}:NAME.")
        where, _, what = name.rpartition(":")
        factory = importing.find(importing.load_module(where, folders), what) if where else None
        return FactoryBuilder(name, factory) if factory else None


class FactoryBuilder(Builder):
    """`env_args` are checked against the factory's parameters. One named `index` gets the instance's."""

    def __init__(self, name: str, factory: Callable[..., object]) -> None:
        self._name, self._factory = name, factory

    def build(self, args: dict[str, Any], position: Position) -> object:
        return self._factory(**arguments.fit(self._name, self._factory, args, position))

    def check(self, args: dict[str, Any]) -> None:
        arguments.fit(self._name, self._factory, args, Position())

    def takes_pictures_mode(self) -> bool:
        return rendering.takes_pictures_mode(self._factory)
