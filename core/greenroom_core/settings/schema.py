"""Every setting, with its type, its default and what it means."""

import math
import zlib
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from greenroom_core.address import is_handle, parse_handle
from greenroom_core.architecture import Architecture
from greenroom_core.inputs import image_paths
from greenroom_core.messages import EnvRecipe, Evaluate, Shaping, Wrapper
from greenroom_core.spaces import Spaces


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return value


def _unset(value: Any) -> Any:
    return None if isinstance(value, str) and value.lower() in ("auto", "none") else value


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


_Number = BeforeValidator(_number)
_Unset = BeforeValidator(_unset)
_Lower = BeforeValidator(_lower)
Count = Annotated[int, Field(ge=1, lt=2**63), _Number]
Small = Annotated[int, Field(ge=0, le=100_000), _Number]
SmallCount = Annotated[int, Field(ge=1, le=100_000), _Number]
Seed = Annotated[int, Field(ge=0, lt=2**63), _Number]
Finite = Annotated[float, Field(allow_inf_nan=False), _Number]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), _Number]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False), _Number]
Fraction = Annotated[float, Field(ge=0, le=1), _Number]
Seconds = Annotated[float, Field(gt=0), _Number]
Table = dict[str, Any]
Name = Annotated[str, Field(min_length=1)]


def _importable(name: str) -> str:
    if not all(name.rpartition(":")):
        raise ValueError("it must be module:NAME or file.py:NAME")
    return name


def _wrapper(value: Any) -> Any:
    name = value.get("name") if isinstance(value, dict) else value
    if not isinstance(name, str):
        raise ValueError('each is a name, or a table such as { name = "module:Class", size = 4 }')
    _importable(name)
    return value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Importable = Annotated[str, AfterValidator(_importable)]
_Listed = BeforeValidator(_listed)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class PpoSettings(Section):
    batch_steps: Count = Field(
        default=2048,
        description="Steps per update, from all envs of all actors together. A batch runs across episode "
        "ends, so it need not fit an episode. It is a minimum: a batch can hold up to one more step per "
        "env. Larger is steadier; smaller updates more often. A slow env lowers the default.",
    )
    minibatch_steps: Count = Field(
        default=256,
        description="Steps per gradient step. Larger is faster per step, above all on a GPU; smaller takes "
        "more gradient steps from the same data. A smaller batch_steps lowers the default.",
    )
    epochs: Count = Field(
        default=10, description="Passes over each batch. The learner's work grows in proportion."
    )
    learning_rate: Positive = Field(default=1e-3, description="Adam's step size at the start of the run.")
    schedule: Annotated[Literal["linear", "constant", "adaptive"], _Lower] = Field(
        default="linear",
        description='"linear" lowers the learning rate to 0 at `steps`; "constant" holds it; "adaptive" '
        "moves it, "
        "from a hundredth to ten times its start, to keep each update's KL near desired_kl.",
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
        return self


class ModelSettings(Section):
    hidden: tuple[SmallCount, ...] = Field(
        default=(64, 64),
        description="The widths of the hidden layers. Policy and critic each have such a network.",
    )
    activation: Annotated[Literal["tanh", "relu"], _Lower] = Field(
        default="tanh", description='"tanh" or "relu".'
    )
    images: Annotated[Literal["auto", "cnn", "flat"], _Lower] = Field(
        default="auto",
        description='"auto" gives a CNN to each uint8 Box that is shaped like an image; "cnn" does so '
        "whatever the dtype; "
        '"flat" treats them as numbers.',
    )
    memory: Annotated[Literal["none", "lstm", "gru"], _Lower] = Field(
        default="none",
        description='"lstm" or "gru", for an env whose observation does not show its whole state.',
    )
    memory_size: Annotated[int, Field(ge=1, le=4096), _Number] = Field(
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
        )


class CheckpointSettings(Section):
    every_seconds: Annotated[float, Field(ge=0), _Number] = Field(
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
    every_steps: Annotated[Count | None, _Unset] = Field(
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
    lease_seconds: Annotated[Positive | None, _Unset] = Field(
        default=None,
        description="For a host whose env never ends: cut a training episode that has lasted this long, if "
        "somebody else is waiting. Default: never.",
    )
    restart_every: Annotated[Count | None, _Unset] = Field(
        default=None,
        description="Have a host restart its env or program after this many episodes. Default: never.",
    )


class Source(Section):
    name: Annotated[str, Field(pattern=r"^[\w.-]{1,60}$")] = Field(description="Its name in the metrics.")
    env: Name = Field(description="Its env. All sources have the same spaces.")
    env_args: Table = Field(default={}, description="Laid over the top-level `env_args`.")
    actors: Small = Field(default=1, description="Actor processes that `train` starts for it.")
    envs_per_actor: Annotated[SmallCount | None, _Unset] = Field(
        default=None, description="Default: the top-level one."
    )
    min_share: Fraction = Field(
        default=0.0, description="Hold the other sources back until this one is that share of each batch."
    )
    realtime: bool = Field(default=False, description="As the top-level `realtime`.")

    @property
    def most_envs(self) -> int:
        return self.envs_per_actor or (16 if is_handle(self.env) else max(4, 16 // (self.actors or 1)))


class Settings(Section):
    env: Name | None = Field(
        default=None,
        description="A Gymnasium id, module:Id-v0, module:factory, path/to/file.py:factory or "
        "sim://host:port.",
    )
    preset: Annotated[Literal["none", "atari", "ppo1-atari", "ppo1-mujoco"], _Lower] = Field(
        default="none",
        description='Settings under your own: "atari", which an ALE/ id chooses by itself, or "ppo1-atari" '
        "and "
        '"ppo1-mujoco", from OpenAI Baselines.',
    )
    wrappers: Annotated[tuple[Annotated[Any, AfterValidator(_wrapper)], ...], _Listed] = Field(
        default=(),
        description='Put around every env, the first innermost. Each is "module:Class", or a table of that '
        "`name` and "
        "its arguments.",
    )
    log_info: Annotated[tuple[Name, ...], Field(max_length=100), _Listed] = Field(
        default=(),
        description="Keys of `info` whose means go into the metrics. A dot reaches into a nested dict.",
    )
    action_masks: bool = Field(default=True, description="Heed the env's action mask, if it offers one.")
    atari_frames: bool = Field(
        default=False,
        description="Run an Atari game with DeepMind's preprocessing: four stacked 84x84 grey frames.",
    )
    clip_rewards: bool = Field(default=False, description="Learn from each reward's sign. Returns stay raw.")
    episodic_life: bool = Field(
        default=False,
        description='A fall in info["lives"] ends the episode for learning, while the game plays on. '
        "Returns cover whole games.",
    )
    max_episode_steps: Annotated[Count | None, _Unset] = Field(
        default=None, description="A time limit on episodes. Default: the env's own."
    )
    steps: Count = Field(
        default=1_000_000,
        description="Steps to train on, over all actors. It is rounded up to whole batches.",
    )
    target_return: Annotated[Finite | None, _Unset] = Field(
        default=None, description="Stop once an evaluation's mean return reaches this. Default: no target."
    )
    seed: Annotated[Seed | None, _Unset] = Field(
        default=None,
        description="The root of every random stream. Default: drawn at the start, and recorded.",
    )
    actors: Annotated[Small | None, _Unset] = Field(
        default=None,
        description="Actor processes that `train` starts. More help when the env is the bottleneck, and do "
        "not change the batch. Default: one per spare core, up to 4.",
    )
    envs_per_actor: Annotated[SmallCount | None, _Unset] = Field(
        default=None,
        description="Envs in each actor. Default: 16 shared among the actors, and fewer if the first one "
        "proves slow or large. A factory that returns a vector env decides for itself.",
    )
    stepping: Annotated[Literal["auto", "together", "independent"], _Lower] = Field(
        default="auto",
        description='"together" steps envs in turn, and "independent" gives each a thread, so that '
        'none waits for another. "auto" gives one to each env that is measured to mostly wait.',
    )
    shared: bool = Field(
        default=False, description="One instance of the env serves every actor and evaluator."
    )
    realtime: bool = Field(
        default=False,
        description="The env cannot pause, so acting never waits for the learner. Steps that the learner has "
        "no "
        "room for are counted as surplus.",
    )
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$"), _Lower] = Field(
        default="auto", description="Where the learner trains: auto, cpu, cuda, cuda:N or mps."
    )
    env_args: Table = Field(default={}, description="Keyword arguments for the env.")
    ppo: PpoSettings = Field(default_factory=PpoSettings)
    model: ModelSettings = Field(default_factory=ModelSettings)
    checkpoint: CheckpointSettings = Field(default_factory=CheckpointSettings)
    eval: EvalSettings = Field(default_factory=EvalSettings)
    timeouts: TimeoutSettings = Field(default_factory=TimeoutSettings)
    simulator: SimulatorSettings = Field(default_factory=SimulatorSettings)
    sources: tuple[Source, ...] = Field(
        default=(),
        description="In place of `env`: several envs that feed one policy, each in a [[sources]] table.",
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names, scoring = [source.name for source in self.sources], self.eval
        if not (self.env or names):
            raise ValueError(
                'The settings name no env. Add a line such as env = "CartPole-v1", above any [section]'
            )
        for env in filter(is_handle, [*(source.env for source in self.all_sources), scoring.env or ""]):
            parse_handle(env)
        contradictions = {
            "target_return is judged by evaluation, which eval.actors = 0 turns off": self.target_return
            is not None
            and scoring.actors == 0,
            "Give `env` or [[sources]], and not both": self.env and names,
            "Two sources have the same name": len(set(names)) < len(names),
            "With [[sources]], say in eval.env which env to score on": names
            and scoring.actors
            and not scoring.env,
            "With [[sources]], `actors` and `realtime` belong to each source": names
            and (self.actors is not None or self.realtime),
            "With [[sources]], host a shared env with `greenroom simulator`, and name its handle": names
            and self.shared,
            "The sources' min_share add up to more than 1": sum(source.min_share for source in self.sources)
            > 1 + 1e-9,
            "A handle is shared already, so leave --shared out": self.shared and is_handle(self.env or ""),
            "A handle takes no env_args. Give them to its host, with --env-arg": any(
                is_handle(s.env) and s.env_args for s in self.all_sources
            ),
            "On a shared simulator, use eval.reset_options and not eval.env_args": self.scores_by_lease
            and scoring.env_args,
            "[simulator] is for a host: use --shared, or give it to `greenroom simulator`": not self.shared
            and any(vars(self.simulator).values()),
        }
        for complaint, found in contradictions.items():
            if found:
                raise ValueError(complaint)
        return self

    @property
    def all_sources(self) -> tuple[Source, ...]:
        """A lone `env` is a source too. Each has what it inherits filled in."""
        if not self.sources:
            own: Table = {
                "env_args": self.env_args,
                "envs_per_actor": self.envs_per_actor,
                "realtime": self.realtime,
            }
            return (
                Source.model_construct(name="default", env=self.env or "", actors=self.actors or 0, **own),
            )
        return tuple(
            source.model_copy(
                update={
                    "env_args": ({} if is_handle(source.env) else self.env_args) | source.env_args,
                    "envs_per_actor": source.envs_per_actor or self.envs_per_actor,
                }
            )
            for source in self.sources
        )

    @property
    def eval_env(self) -> str:
        return self.eval.env or self.all_sources[0].env

    @property
    def scores_by_lease(self) -> bool:
        return is_handle(self.eval_env) or (self.shared and self.eval_env == self.env)

    @property
    def most_envs_per_evaluator(self) -> int:
        return min(self.eval.episodes, self.envs_per_actor or 32)

    @property
    def shaping(self) -> Shaping:
        return Shaping(self.log_info, self.clip_rewards, self.episodic_life, not self.action_masks)

    def recipe(self, source: Source) -> EnvRecipe:
        return self._recipe(source.env, source.env_args)

    def eval_recipe(self) -> EnvRecipe:
        args = next((source.env_args for source in self.all_sources if source.env == self.eval_env), {})
        return self._recipe(self.eval_env, args | self.eval.env_args)

    def _recipe(self, env: str, args: Table) -> EnvRecipe:
        tables = [each if isinstance(each, dict) else {"name": each} for each in self.wrappers]
        wrappers = tuple(
            Wrapper(
                table["name"], tomli_w.dumps({key: value for key, value in table.items() if key != "name"})
            )
            for table in tables
        )
        return EnvRecipe(env, tomli_w.dumps(args), self.max_episode_steps, wrappers, self.atari_frames)

    def evaluation(self, version: int) -> Evaluate:
        scoring = self.eval
        # Hashed, so that runs with neighbouring seeds do not share episodes. Some envs need it to fit int32.
        seed = zlib.crc32(f"evaluation {self.seed}".encode()) >> 2
        options = tomli_w.dumps(scoring.reset_options)
        return Evaluate(
            version, scoring.episodes, seed, scoring.deterministic, scoring.max_steps, options, scoring.share
        )

    def to_toml(self) -> str:
        return tomli_w.dumps(
            self.model_dump(exclude_none=True, exclude=None if self.sources else {"sources"})
        )
