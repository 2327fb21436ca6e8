"""What the rest of the learner needs of a learning algorithm. Only the training thread calls it."""

from collections.abc import Mapping
from typing import Protocol

from greenroom_core.base.arrays import Array
from greenroom_core.settings.ppo import PpoSettings
from greenroom_learner.experience.batch import Batch

Tensors = Mapping[str, Array]


class OnProgress(Protocol):
    def __call__(self, done: float, learnt: float, *, epoch_end: bool) -> None:
        """Called after each gradient step. It may raise, which abandons the update.

        `done` is the share of the update's work that is behind, and `learnt` the share of the policy's.
        """


class Algorithm(Protocol):
    @property
    def skipped(self) -> float:
        """The share of the last update's gradient steps that were not finite, and so not taken."""

    @property
    def steps_without_signal(self) -> int:
        """How many of the run's first steps held nothing to learn from, as all turned out the same."""

    def retune(self, settings: PpoSettings) -> None:
        """Between updates: once the env's speed is known, and as the batch's size changes."""

    def update(self, batch: Batch, run_fraction: float, on_progress: OnProgress) -> dict[str, float]:
        """Trains on the batch, and returns figures for the metrics."""

    def policy(self) -> Tensors:
        """A copy of what actors need, which may be asked for during an update."""

    def state(self) -> Tensors:
        """A copy of all that training needs to go on."""

    def restore(self, state: Tensors) -> None: ...

    def start_from(self, state: Tensors) -> None:
        """Takes the networks and their normalisers, and leaves the optimiser new."""
