"""What a learning algorithm provides. The rest of Greenroom knows no algorithm by name.

An `Algorithm` says what follows from the settings alone, and builds an `Updater`, which holds the networks
and trains them. `table.py` lists the algorithms.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

from greenroom_core.base.arrays import Array
from greenroom_core.base.installed import need_torch
from greenroom_core.base.timers import Timers
from greenroom_core.network.architecture import Architecture
from greenroom_core.settings.schema import Settings
from greenroom_learner.devices.ranks import Ranks
from greenroom_learner.experience.batch import Batch
from greenroom_learner.experience.credit import BatchPlan
from greenroom_learner.experience.intake import Arrival
from greenroom_learner.experience.replay import Replay

Tensors = Mapping[str, Array]

_STEPS_FOR_AN_UPDATE = 1000
_FOR_A_CNN = "Training a CNN on the env's images"


class OnProgress(Protocol):
    def __call__(self, done: float, learnt: float, *, epoch_end: bool) -> None:
        """Called after each gradient step. It may raise, which abandons the update.

        `done` is the share of the update's work that is behind, and `learnt` the share of the policy's.
        """


class Updater(ABC):
    """Only the training thread calls it."""

    library: str = "NumPy"  # What it computes in.
    threads: int = 1  # The most that it uses.
    skipped: float = 0.0  # The share of the last update's gradient steps that were not finite.

    def prepare(self, on_progress: OnProgress) -> None:  # noqa: B027
        """Trains on stored steps before anyone acts. A resumed run has that behind it, and does not call it.

        Without calls to `on_progress`, the status shows no progress, and Ctrl-C waits for the end.
        """

    @abstractmethod
    def plan_batch(self, settings: Settings, env_steps: int) -> BatchPlan:
        """Called before each update, with the settings as they are now and the steps trained on so far."""

    def update(self, batch: Batch, run_fraction: float, on_progress: OnProgress) -> dict[str, float]:
        """Trains on the batch, and returns figures for the metrics. The next batch overwrites this one.

        Without calls to `on_progress`, actors get no weights during the update, and Ctrl-C waits for its end.
        Every updater but a `ReplayUpdater` has it.
        """
        raise NotImplementedError

    @abstractmethod
    def policy(self) -> Tensors:
        """A copy of what actors need, which may be asked for during an update."""

    @abstractmethod
    def state(self) -> Tensors:
        """A copy of the policy, and of all else that training needs to go on."""

    @abstractmethod
    def restore(self, state: Tensors) -> None:
        """Goes back to a state of this run."""

    @abstractmethod
    def start_from(self, state: Tensors) -> None:
        """Takes another run's networks and their normalisers, and leaves the optimiser new."""


class ReplayUpdater(Updater):
    """Of an algorithm that `replays`. It takes steps as they come, and trains between their arrivals."""

    has_new_policy = False  # Since `policy` or `state` was last called.

    @property
    @abstractmethod
    def can_train(self) -> bool:
        """Whether it may take a gradient step before more steps come."""

    @property
    @abstractmethod
    def owes(self) -> bool:
        """Whether it must, before the run may end."""

    @abstractmethod
    def take(self, arrivals: Sequence[Arrival]) -> None:
        """Adds them to `Resources.replay`."""

    @abstractmethod
    def train(self, seconds: float, check: Callable[[], None]) -> None:
        """For about so long, or as long as its turn takes. It calls `check` often, which may raise."""

    @abstractmethod
    def figures(self) -> dict[str, float]:
        """For the metrics, about all since the last call."""


@dataclass(frozen=True)
class Resources:
    """What an updater may compute on."""

    device: str  # As torch names it.
    cores: int
    timers: Timers
    cores_taken: Callable[[], int] = lambda: 0  # By this machine's actors, just now.
    ranks: Ranks | None = None
    folders: Sequence[str] = ()  # Where a module of the user's own is looked for.
    replay: Replay | None = None  # If the algorithm replays, or the run keeps or imitates steps.


@dataclass(frozen=True)
class Figure:
    """A number in an update's line of metrics, and how a report charts it."""

    key: str
    title: str
    hint: str = ""
    from_zero: bool = False


@dataclass(frozen=True)
class Description:
    """The algorithm's part of the plan that a run shows."""

    updates: int | None  # About how many the run makes. None if they go by time, and have no batches.
    update: str  # What one does.
    batch_sizes: str = ""  # How they differ from the usual size.
    networks: str = "for the policy"  # It ends the sentence "The network is a 64x64 tanh MLP ...".
    actors: str = ""  # When they wait, if there are no batches to tell that from.
    warmup: str = ""  # How a run begins that has neither steps nor a policy to start from.


@dataclass(frozen=True)
class ReplayPace:
    """The gradient steps for each env step. Below `least` actors wait, and above `most` the learner rests."""

    least: float
    most: float
    least_setting: str
    most_setting: str


@dataclass(frozen=True)
class LighterUpdate:
    setting: str
    value: int
    saved: float  # The share of the gradient steps' time.


@dataclass(frozen=True)
class Remedies:
    """What advice may tell the user to change. Advice that needs a missing one is left out."""

    batch_setting: str = ""  # The setting behind `BatchPlan.batch_steps`.
    lag_setting: str = ""  # The setting behind `BatchPlan.max_lag`.
    lighter_update: LighterUpdate | None = None
    without_lighter_update: str = "Only a smaller network would help."
    steadier: str = "Lower the learning rate"
    more_exploration: str = ""
    memory: str = "try model.memory = lstm"


class UpdateWarnings(Protocol):
    def read(self, figures: Mapping[str, float], batch: Batch, run_fraction: float) -> list[str]:
        """What this update newly shows to have gone wrong, in words."""


class Algorithm(ABC):
    figures: ClassVar[Sequence[Figure]] = ()
    replays: ClassVar[bool] = False  # It trains on `Resources.replay`, and builds a `ReplayUpdater`.
    gradient_steps_tensor: ClassVar[str] = ""  # The one in `Updater.state` that counts them.

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @property
    @abstractmethod
    def usual_batches(self) -> BatchPlan:
        """It holds until the updater has planned a batch, and advice is based on it."""

    @abstractmethod
    def describe(self) -> Description: ...

    @abstractmethod
    def build(self, architecture: Architecture, resources: Resources) -> Updater: ...

    @property
    def remedies(self) -> Remedies:
        return Remedies()

    def replay_pace(self, env_steps: int) -> ReplayPace | None:
        """That which holds after so many steps, if the algorithm `replays`."""
        return None

    def updates_worth(self, updates: int, env_steps: int) -> float:
        """For warnings that wait for some updates. One that goes by time may hold a single step."""
        return env_steps / _STEPS_FOR_AN_UPDATE if self.replays else updates

    @property
    def torch_is_for(self) -> str:
        """What needs torch, if anything, as far as can be told before the env's spaces are known."""
        model, settings = self.settings.model, self.settings
        uses = {
            f"The policy's module, {model.module},": model.module,
            "Training a memory": model.memory != "none",
            _FOR_A_CNN: settings.atari_frames,
            "Training in bfloat16": settings.precision == "bfloat16",
        }
        return next((what for what, used in uses.items() if used), "")

    @property
    def needs_torch(self) -> bool:
        return bool(self.torch_is_for)

    def check_torch(self, architecture: Architecture | None = None) -> None:
        """Raises if the run needs torch and lacks it."""
        if self.needs_torch:
            need_torch(self.torch_is_for)
        if self.settings.device not in ("auto", "cpu"):
            need_torch(f"Training on {self.settings.device}")
        if architecture and not architecture.plain:
            need_torch(_FOR_A_CNN if architecture.images else "Training this network")

    def worth_a_gpu(self, architecture: Architecture) -> bool:
        return self.needs_torch or not architecture.plain

    def early_refusal(self, *, ranks: bool) -> str:
        """Why it cannot train with these settings, whatever the env. `ranks` is true under torchrun."""
        return ""

    def refusal(self, architecture: Architecture) -> str:
        """Why it cannot train this network on this machine; empty if it can."""
        return ""

    def describe_changes(self, before: Settings, steps_per_second: float) -> list[str]:
        """A sentence for each default that has changed since `before`, because the env is slow."""
        return []

    def describe_fast_env(self, before: Settings) -> str:
        """The defaults that have changed since `before` because it is fast; empty if none has."""
        return ""

    def advantage(self, architecture: Architecture | None, steps_per_second: float) -> str:
        """Why a run of another algorithm, on an env of this speed, should change to it; empty if not."""
        return ""

    def warnings(self, architecture: Architecture, *, resumed: bool) -> list[UpdateWarnings]:
        return []
