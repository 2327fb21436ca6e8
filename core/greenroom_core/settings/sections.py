"""The settings under each [section], with their types, their defaults and what they mean."""

import math
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, model_validator

from greenroom_core.base.address import is_handle
from greenroom_core.network.architecture import Architecture
from greenroom_core.network.inputs import image_paths
from greenroom_core.settings.kinds import (
    Count,
    Fraction,
    Importable,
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
    Weight,
    Whole,
)
from greenroom_core.spaces.kinds import Spaces

EARLY_STEPS, EARLY_MINIBATCHES = 4096, 4
_SMALLEST_EARLY_MINIBATCH = 32


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class PpoSettings(Section):
    batch_steps: Count = Field(
        default=2048,
        description="Steps per update, from all envs of all actors together. A batch runs across episode "
        "ends, so it need not fit an episode. It is a minimum: a batch can hold up to one more step per "
        "env. Larger is steadier; smaller updates more often.",
    )
    early_batch_steps: Annotated[Count | None, Unset] = Field(
        default=None,
        description=f"A smaller batch for the run's first {EARLY_STEPS:,} steps, with minibatches to match. "
        "The last batch then also shrinks to what is left of `steps`. Default: none, or as suits a slow env.",
    )
    minibatch_steps: Count = Field(
        default=256,
        description="Steps per gradient step. Larger is faster per step, above all on a GPU; smaller takes "
        "more gradient steps from the same data. A smaller batch_steps lowers the default.",
    )
    epochs: Count = Field(
        default=10,
        description="Passes over each batch. The learner's work grows in proportion. The default is 20 if "
        "the envs give under 50 steps a second.",
    )
    learning_rate: Positive = Field(default=1e-3, description="Adam's step size at the start of the run.")
    schedule: Annotated[Literal["linear", "constant", "adaptive"], Lower] = Field(
        default="linear",
        description='"linear" lowers the learning rate to 0 at `steps`; "constant" holds it; "adaptive" '
        "moves it, from a hundredth to ten times its start, to keep each update's KL near desired_kl.",
    )
    desired_kl: Positive = Field(default=0.01, description="What the adaptive schedule aims for.")
    gamma: Fraction = Field(
        default=0.99, description="The discount. Rewards count for about 1 / (1 - gamma) steps ahead."
    )
    gae_lambda: Fraction = Field(
        default=0.95, description="How far advantages trust real rewards (1) over the critic's estimate (0)."
    )
    clip: Positive = Field(
        default=0.2,
        description="How far an action's probability may move, as a ratio, before PPO stops pushing it.",
    )
    entropy: Weight = Field(
        default=0.0, description="The weight of a bonus for staying random. Try 0.01 to explore."
    )
    max_grad_norm: Positive = Field(
        default=0.5,
        description="The policy's gradient, and apart from it the critic's, is scaled down to this norm.",
    )
    max_lag: Small = Field(
        default=1,
        description="Updates that collection may run ahead of training. With 1, actors work during an update "
        "and get its weights as it goes. 0 is synchronous PPO, where actors and learner take turns.",
    )

    @model_validator(mode="before")
    @classmethod
    def _fit_default_minibatch(cls, given: Any) -> Any:
        batch = given.get("batch_steps") if isinstance(given, dict) else None
        if isinstance(batch, int | float) and 1 <= batch < cls.model_fields["minibatch_steps"].default:
            return {"minibatch_steps": math.ceil(batch), **given}
        return given

    @model_validator(mode="after")
    def _minibatch_fits(self) -> Self:
        if self.minibatch_steps > self.batch_steps:
            raise ValueError(
                f"minibatch_steps ({self.minibatch_steps}) is larger than batch_steps ({self.batch_steps}), "
                f"and a minibatch is a part of a batch. Lower ppo.minibatch_steps to {self.batch_steps} or "
                f"less, or raise ppo.batch_steps to {self.minibatch_steps} or more"
            )
        if (self.early_batch_steps or 0) > self.batch_steps:
            raise ValueError(
                f"early_batch_steps ({self.early_batch_steps}) is larger than batch_steps "
                f"({self.batch_steps}). Lower ppo.early_batch_steps, or set it to none"
            )
        return self

    def after(self, env_steps: int, budget: float) -> Self:
        """With the sizes of the update that follows `env_steps` of the run's `budget`.

        Small batches learn an easy task soonest. But one is a single stretch of one episode, and a critic
        that is fitted to those for long forgets the rest of the task. So they last only for a run's start.
        """
        if (early := self.early_batch_steps) is None:
            return self
        batch = (
            early if env_steps < EARLY_STEPS else int(min(self.batch_steps, max(early, budget - env_steps)))
        )
        if batch == self.batch_steps:
            return self
        minibatch = min(
            self.minibatch_steps, batch, max(_SMALLEST_EARLY_MINIBATCH, batch // EARLY_MINIBATCHES)
        )
        return self.model_copy(update={"batch_steps": batch, "minibatch_steps": minibatch})


class ModelSettings(Section):
    hidden: tuple[SmallCount, ...] = Field(
        default=(64, 64),
        description="The widths of the hidden layers. Policy and critic each have such a network.",
    )
    activation: Annotated[Literal["tanh", "relu"], Lower] = Field(
        default="tanh", description='"tanh" or "relu".'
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

    def architecture(self, spaces: Spaces) -> Architecture:
        return Architecture(
            spaces,
            self.hidden,
            self.activation,
            image_paths(spaces.observation, self.images),
            self.memory,
            self.memory_size * (self.memory != "none"),
            self.module or "",
            tomli_w.dumps(self.module_args),
            tuple(end if isinstance(end, tuple) else (end,) for end in self.action_range or ()),
        )


class CheckpointSettings(Section):
    every_seconds: Annotated[float, Field(ge=0), Number] = Field(
        default=60,
        description="Time between checkpoints; 0 saves after every update. The end is always saved.",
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
        description="The evaluator's share of a shared simulator's time. On an env of its own, the share of "
        "the time that it works, unless `every_steps` is set.",
    )
    deterministic: bool = Field(default=True, description="Take the likeliest action. If false, sample.")
    env: Name | None = Field(default=None, description="Another env to score on. Default: the training env.")
    env_args: Table = Field(
        default={},
        description="Keyword arguments for scoring. On the training env they are laid over `env_args`.",
    )
    reset_options: Table = Field(default={}, description="Passed as `options` to each reset while scoring.")
    video: bool = Field(
        default=False,
        description="Keep best.mp4 in the run folder: an episode of the best policy, played in one more "
        "instance of the env. It needs the extra `video`.",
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


class Source(Section):
    name: Annotated[str, Field(pattern=r"^[\w.-]{1,60}$")] = Field(description="Its name in the metrics.")
    env: Name = Field(description="Its env. All sources have the same spaces.")
    env_args: Table = Field(default={}, description="Laid over the top-level `env_args`.")
    actors: Small = Field(default=1, description="Actor processes that `train` starts for it.")
    envs_per_actor: Annotated[SmallCount | None, Unset] = Field(
        default=None, description="Default: the top-level one."
    )
    min_share: Fraction = Field(
        default=0.0, description="Hold the other sources back until this one is that share of each batch."
    )
    realtime: bool = Field(default=False, description="As the top-level `realtime`.")

    @property
    def most_envs(self) -> int:
        return self.envs_per_actor or (16 if is_handle(self.env) else max(4, 16 // (self.actors or 1)))
