"""The settings under each [section], with their types, their defaults and what they mean."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import tomli_w
from pydantic import BaseModel, ConfigDict, Field

from greenroom_core.network.architecture import Architecture
from greenroom_core.network.inputs import image_paths
from greenroom_core.settings.kinds import (
    Count,
    Fraction,
    Importable,
    Listed,
    Lower,
    Name,
    Number,
    Positive,
    Range,
    Seconds,
    Small,
    SmallCount,
    Table,
    Unset,
    Whole,
)
from greenroom_core.spaces.critic_only import without
from greenroom_core.spaces.kinds import Spaces


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    def with_defaults(self, **defaults: float) -> Self:
        """Changes only what the user did not give."""
        return self.model_copy(update={k: v for k, v in defaults.items() if k not in self.model_fields_set})


class AlgorithmSettings(Section):
    """The section of one algorithm. A run records only that of the algorithm that it uses."""

    squashes: ClassVar[bool] = False  # Whether its policies have the squashed action head.
    envs: ClassVar[int] = 16  # Shared among the actors, unless envs_per_actor is given.
    # Its settings whose defaults fit each other. A resume that changes either of the first two refits them.
    fitted: ClassVar[tuple[str, ...]] = ()
    other_defaults: ClassVar[Mapping[str, Any]] = {}  # For settings outside this section.
    steps_per_batched_env: ClassVar[int] = 0  # For the default of `steps`, if that comes to more.

    def for_batched_envs(self, envs: int) -> Self:
        """With defaults that suit so many envs that step as one."""
        return self

    def for_env_speed(self, steps_per_second: float, budget: int, *, continuous: bool) -> Self:
        """With defaults that suit this speed. `continuous` is whether any part of an action is."""
        return self


class ModelSettings(Section):
    hidden: tuple[SmallCount, ...] = Field(
        default=(64, 64),
        description="The widths of the hidden layers. Policy and critic each have such a network. "
        "The default with SAC is [128, 128].",
    )
    activation: Annotated[Literal["tanh", "relu"], Lower] = Field(
        default="tanh", description='"tanh" or "relu". The default with SAC is "relu".'
    )
    images: Annotated[Literal["auto", "cnn", "flat"], Lower] = Field(
        default="auto",
        description='"auto" gives a CNN to each uint8 Box that is shaped like an image; "cnn" does so '
        'whatever the dtype; "flat" treats them as numbers.',
    )
    memory: Annotated[Literal["none", "lstm", "gru"], Lower] = Field(
        default="none",
        description='"lstm" or "gru", for an env whose observation does not show its whole state.',
    )
    memory_size: Annotated[int, Field(ge=1, le=4096), Whole] = Field(
        default=64, description="The memory's width."
    )
    sequence_steps: SmallCount = Field(
        default=16,
        description="How many steps back the memory is trained through. It is carried over whole episodes.",
    )
    module: Importable | None = Field(
        default=None, description="Your own torch module, in place of the built-in encoders: file.py:Class."
    )
    module_args: Table = Field(default={}, description="Keyword arguments for that module.")
    action_range: Annotated[Range | None, Unset] = Field(
        default=None,
        description="[low, high]: the part of a Box action's bounds that the policy spans. Each end is a "
        "number, or a list with one for each value of the action. Default: all of the bounds.",
    )
    critic_only: Annotated[Annotated[tuple[Name, ...], Listed] | None, Unset] = Field(
        default=None,
        description="Keys of a Dict observation that the critic sees and the policy does not, so that `act` "
        'and exports need only the rest. Default: none, or "critic" for a batched env that also has a group '
        '"policy" or "actor".',
    )

    def architecture(self, spaces: Spaces, *, squashed: bool) -> Architecture:
        """Raises UsageError if `critic_only` does not fit the spaces."""
        hidden = tuple(sorted(set(self.critic_only or ())))
        return Architecture(
            spaces,
            self.hidden,
            self.activation,
            image_paths(without(spaces.observation, hidden), self.images),
            self.memory,
            self.memory_size * (self.memory != "none"),
            self.module or "",
            tomli_w.dumps(self.module_args),
            tuple(end if isinstance(end, tuple) else (end,) for end in self.action_range or ()),
            squashed,
            hidden,
        )


class CheckpointSettings(Section):
    every_seconds: Annotated[float, Field(ge=0), Number] = Field(
        default=60,
        description="Time between checkpoints; 0 saves after every update. The end is always saved. "
        "The default with SAC is 5.",
    )
    keep: Count = Field(
        default=3, description="How many of the newest checkpoints to keep, besides the best."
    )


class EvalSettings(Section):
    actors: Small = Field(
        default=1, description="Evaluator processes that `train` starts. 0 turns evaluation off."
    )
    episodes: SmallCount = Field(
        default=20,
        description="Episodes per score. Every score plays the same ones. The default is 3 on a slow or "
        "shared env.",
    )
    every_steps: Annotated[Count | None, Unset] = Field(
        default=None, description="Steps between scores. Default: as often as `share` allows."
    )
    share: Annotated[Fraction, Field(gt=0)] = Field(
        default=0.1,
        description="The share of the time that the evaluator works, or holds a shared simulator. On an env "
        "of its own, `every_steps` overrides it.",
    )
    deterministic: bool = Field(default=True, description="Take the likeliest action. If false, sample.")
    env: Name | None = Field(default=None, description="Another env to score on. Default: the training env.")
    env_args: Table = Field(
        default={},
        description="Keyword arguments for scoring. On the training env they override `env_args`.",
    )
    reset_options: Table = Field(
        default={}, description="Passed as `options` to each reset while scoring. They override a stage's."
    )
    stage: Annotated[Small | None, Unset] = Field(
        default=None,
        description="The stage of the curriculum to score on, counted from 1, or 0 for no stage's options. "
        "Default: the last.",
    )
    video: bool = Field(
        default=False,
        description="Keep best.mp4 and latest.mp4 in the run folder: episodes of the best policy and of a "
        "recent one, played in one more instance of the env. It needs the extra `video`.",
    )
    max_steps: Count = Field(
        default=100_000, description="An episode this long is cut, and scored as it stands."
    )


class TimeoutSettings(Section):
    start: Seconds = Field(
        default=600, description="Seconds that building one env may take. inf is no limit."
    )
    reset: Seconds = Field(default=300, description="Seconds that one reset may take.")
    step: Seconds = Field(
        default=60,
        description="Seconds that one step may take before its process is replaced and its stack shown.",
    )


class SimulatorSettings(Section):
    lease_seconds: Annotated[Positive | None, Unset] = Field(
        default=None,
        description="For a host whose env never ends: cut a training episode that has lasted this long, if "
        "somebody else is waiting. Default: never.",
    )
    restart_every: Annotated[Count | None, Unset] = Field(
        default=None,
        description="Have a host restart its env or program after this many episodes. Default: never.",
    )
    direct_port: Annotated[Annotated[Count, Field(le=65535)] | None, Unset] = Field(
        default=None,
        description="A host's port for direct connections, which carry steps faster than gRPC. It is at the "
        "address of `--listen`. Default: any free port.",
    )
    grpc_only: bool = Field(default=False, description="Have a host open no such port, as it does under TLS.")


class Source(Section):
    name: Annotated[str, Field(pattern=r"^[\w.-]{1,60}$")] = Field(description="Its name in the metrics.")
    env: Name = Field(description="Its env. All sources have the same spaces.")
    env_args: Table = Field(default={}, description="They override the top-level `env_args`.")
    actors: Small = Field(default=1, description="Actor processes that `train` starts for it.")
    envs_per_actor: Annotated[SmallCount | None, Unset] = Field(
        default=None, description="Default: the top-level one."
    )
    min_share: Fraction = Field(
        default=0.0, description="Hold the other sources back until this one is that share of each batch."
    )
    realtime: bool = Field(default=False, description="This source's env cannot pause: see `realtime`.")
