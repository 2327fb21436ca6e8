"""The training thread's loop: take a batch, update, publish."""

import contextlib
import logging
import time

from greenroom_core.base.errors import GreenroomError
from greenroom_core.base.machine import starved_seconds
from greenroom_core.base.timers import Timers
from greenroom_core.network.architecture import Architecture
from greenroom_core.protocol.messages import VERSIONS_PER_UPDATE
from greenroom_core.runs.checkpoint import Checkpoint
from greenroom_core.settings.schema import Settings
from greenroom_learner.algorithms import table
from greenroom_learner.algorithms.algorithm import Tensors, Updater
from greenroom_learner.algorithms.divergence import DivergenceGuard
from greenroom_learner.ending import Ending
from greenroom_learner.experience.batch import Batch, BatchMemory, assemble
from greenroom_learner.experience.credit import BatchPlan
from greenroom_learner.experience.crowding import Effort
from greenroom_learner.experience.intake import Arrival
from greenroom_learner.metrics import Metrics
from greenroom_learner.reporting import curriculum_text
from greenroom_learner.reporting.early_warnings import EarlyWarnings
from greenroom_learner.reporting.update_warnings import update_warnings
from greenroom_learner.server.hub import Hub
from greenroom_learner.storage.run_writer import RunWriter

_PUBLISH_SECONDS = 0.02
_PUBLISH_SHARE = 0.1
_WORTH_PUBLISHING = 0.25  # Of the policy's gradient steps.

log = logging.getLogger("greenroom")


class Trainer:
    def __init__(
        self,
        settings: Settings,
        architecture: Architecture,
        updater: Updater,
        hub: Hub,
        metrics: Metrics,
        writer: RunWriter,
        timers: Timers,
        ending: Ending,
    ) -> None:
        self._settings, self._architecture, self._updater = settings, architecture, updater
        self._hub, self._metrics, self._writer = hub, metrics, writer
        self._timers, self._ending = timers, ending
        algorithm = table.choose(settings)
        self._early_warnings = EarlyWarnings(settings, hub.actors)
        self._warnings = update_warnings(algorithm, architecture, resumed=metrics.resumed_at > 0)
        self._guard, self._memory = DivergenceGuard(updater, algorithm.remedies.steadier), BatchMemory()
        self._settings_text = settings.to_toml()
        self._published_version, self._published_at = 0, 0.0
        self._began = 0.0  # The update in progress.
        self._effort = Effort()
        # The end of the last update: what a checkpoint holds, whenever one is asked for.
        self.state = self._checkpoint(updater.state())
        self._counter = algorithm.gradient_steps_tensor
        self._count_gradient_steps(self.state.tensors)

    def start_collection(self) -> None:
        self._hub.plan_batches(self._plan_batch())
        self._hub.publish(self.state.version, self._architecture, self.state.tensors)
        self._published(self.state.version)

    def retune(self, settings: Settings) -> None:
        self._settings, self._settings_text = settings, settings.to_toml()
        self.state = self._checkpoint(self.state.tensors)
        self._hub.plan_batches(self._plan_batch())

    def train(self) -> None:
        """Returns at the budget. Raises Ended if the run ends sooner."""
        saved = -float("inf")  # So the first update is saved too, and any run that has trained can resume.
        while self.state.counters.env_steps < self._settings.steps:
            self._update()
            if time.monotonic() - saved >= self._settings.checkpoint.every_seconds:
                saved = time.monotonic()
                self._writer.save(self.state)

    def _update(self) -> None:
        with self._timers("wait/data"):
            arrivals = self._hub.begin_update()
        with self._timers("update"):
            with self._timers("update/assemble"):
                self._began, starved = time.monotonic(), starved_seconds()
                batch = assemble(arrivals, self._memory)
            figures = self._updater.update(batch, self._run_fraction, self._progressed)
            # `starved_seconds` lets go of the GIL, so it comes before `_record` wakes other threads.
            self._effort = self._effort.plus(time.monotonic() - self._began, starved_seconds() - starved)
            self._hub.watch_crowding(self._effort)
            self._record(batch, arrivals, figures)

    @property
    def _run_fraction(self) -> float:
        return self.state.counters.env_steps / self._settings.steps

    def _record(
        self, batch: Batch, arrivals: list[Arrival], figures: dict[str, float], lag: float | None = None
    ) -> None:
        """Ends an update."""
        run_fraction = self._run_fraction
        with self._timers("update/record"):
            tensors, tally = self._guard.sound_state(self.state.tensors), self._hub.tally()
            self._ending.check()
            self._count_gradient_steps(tensors)
            self._count_envs()
            line = self._metrics.updated(batch, arrivals, figures, tally, lag)
            self.state = self._checkpoint(tensors)
            self._writer.add_line(line)
            if self._run_fraction < 1 and (why := self._metrics.why_stage_is_over()):
                self._begin_next_stage(why)
            self._hub.end_update(self.state, self._plan_batch())
            self._published(self.state.version)
            self._early_warnings.read(batch, line, self.state.counters)
            for warnings in self._warnings:
                for text in warnings.read(figures, batch, run_fraction):
                    self._metrics.warn(text)

    def _count_envs(self) -> None:
        if self._settings.curriculum:
            self._metrics.envs = self._hub.count_envs()

    def _begin_next_stage(self, why: str) -> None:
        """It is saved before an actor hears of it, so that no kill takes a run back a stage."""
        self._metrics.begin_next_stage()
        self.state, stages = self._checkpoint(self.state.tensors), self._settings.curriculum
        with contextlib.suppress(GreenroomError):  # The next checkpoint reports a full disk.
            self._writer.save_now(self.state)
        self._hub.enter_stage(number := self.state.counters.stage.number)
        log.info(
            "Stage %d is over, since %s. Stage %d of %d begins at step %s, with %s.",
            *(number - 1, why, number, len(stages), f"{self.state.counters.env_steps:,}"),
            curriculum_text.options(stages[number - 1]),
        )

    def _count_gradient_steps(self, tensors: Tensors) -> None:
        self._metrics.gradient_steps = int(tensors[self._counter]) if self._counter else None

    def _progressed(self, done: float, learnt: float, *, epoch_end: bool) -> None:
        """Publishes the policy as it stands, if that is due."""
        self._ending.check()
        if done == 1:
            return
        # A whole version is kept for the update's end, since the update may yet be undone.
        version = self.state.version + min(int(learnt * VERSIONS_PER_UPDATE), VERSIONS_PER_UPDATE - 1)
        newer = version > self._published_version
        age = time.monotonic() - max(self._published_at, self._began)  # Of the changes that actors lack.
        cheap = (epoch_end or age > _PUBLISH_SECONDS) and self._hub.publish_seconds <= _PUBLISH_SHARE * age
        # Final weights are worth more, unless they would reach many actors only once the update has ended.
        final = learnt == 1 and self._hub.publish_seconds <= time.monotonic() - self._began
        stale = newer and (cheap or final)
        released = self._hub.update_progressed(done, policy_final=learnt == 1)
        if released or (stale and self._hub.count_acting()):
            with self._timers("update/publish"):
                # Credit that was held back goes out with the weights of this very moment.
                if stale or (newer and learnt >= _WORTH_PUBLISHING):
                    self._hub.publish(version, self._architecture, self._updater.policy())
                    self._published(version)
                else:
                    self._hub.send_due()

    def _published(self, version: int) -> None:
        self._published_version, self._published_at = version, time.monotonic()

    def _plan_batch(self) -> BatchPlan:
        return self._updater.plan_batch(self._settings, self.state.counters.env_steps)

    def _checkpoint(self, tensors: Tensors) -> Checkpoint:
        counters, checksums = self._metrics.counters, self._hub.env_checksums
        return Checkpoint(self._architecture, tensors, counters, self._settings_text, env_source=checksums)
