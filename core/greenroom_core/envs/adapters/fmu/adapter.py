"""A model in the Functional Mock-up Interface, named as PATH.fmu."""

import importlib.util
from collections.abc import Sequence
from typing import TYPE_CHECKING

from greenroom_core.base.errors import UsageError
from greenroom_core.base.installed import how_to_add
from greenroom_core.envs.adapters.adapter import Adapter, Builder
from greenroom_core.protocol.messages import EnvRecipe
from greenroom_core.user_code import importing

if TYPE_CHECKING:
    from greenroom_core.envs.adapters.fmu.model import Model


class FmuAdapter(Adapter):
    def find(self, recipe: EnvRecipe, folders: Sequence[str]) -> Builder | None:
        if not importing.names_fmu(recipe.name):
            return None
        model = open_model(recipe.name, folders)
        from greenroom_core.envs.adapters.fmu.builder import FmuBuilder

        return FmuBuilder(model, folders)


def open_model(name: str, folders: Sequence[str]) -> "Model":
    """It runs none of the model's code."""
    path = importing.find_file(name, folders)
    if importlib.util.find_spec("fmpy") is None:
        raise UsageError(
            f"{name} needs FMPy. Install Greenroom's extra `fmu`: {how_to_add('fmu')} "
            "(in a Compose cluster, add fmpy to your project's requirements.txt)."
        )
    from greenroom_core.envs.adapters.fmu.model import Model

    return Model(name, path.absolute())
