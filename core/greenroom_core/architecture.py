"""What it takes, besides the tensors, to run a policy."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any, Self

from greenroom_core.inputs import Inputs
from greenroom_core.spaces import Spaces


@dataclass(frozen=True, eq=False)
class Architecture:
    """Encoders, then memory, then an MLP each for the policy and the critic. The first two are optional."""

    spaces: Spaces
    hidden: tuple[int, ...]
    activation: str
    images: tuple[str, ...] = ()  # The paths of the leaves that are images.
    memory: str = "none"
    memory_size: int = 0
    module: str = ""  # The user's encoder, in place of the built-in ones.
    module_args: str = ""  # TOML.

    @functools.cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.spaces.observation, self.images)

    @property
    def state_size(self) -> int:
        return self.memory_size * {"none": 0, "gru": 1, "lstm": 2}[self.memory]

    @property
    def plain(self) -> bool:
        """The MLPs take the features directly."""
        return not (self.images or self.state_size or self.module)

    def to_json(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in dataclasses.fields(self)} | {
            "spaces": self.spaces.to_json()
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        known = {each.name: data[each.name] for each in dataclasses.fields(cls) if each.name in data}
        tuples = {name: tuple(value) for name, value in known.items() if isinstance(value, list)}
        known |= tuples
        known["spaces"] = Spaces.from_json(data["spaces"])
        return cls(**known)
