"""The training thread's loop: take a batch, update, publish."""

import time

from greenroom_core.base.timers import Timers
from greenroom_core.network.architecture import Architecture
from greenroom_core.network.scaling import Scaling
from greenroom_core.protocol.messages import VERSIONS_PER_UPDATE
from greenroom_core.runs.checkpoint import Checkpoint
from greenroom_core.settings.schema import Settings
from greenroom_learner.algorithms import table
from greenroom_learner.algorithms.algorithm import Tensors, Updater
from greenroom_learner.algorithms.divergence import Guard
from greenroom_learner.ending import Ending
from greenroom_learner.experience.batch import BatchMemory, assemble
from greenroom_learner.metrics import Metrics
from greenroom_learner.reporting.early_warnings import EarlyWarnings
from greenroom_learner.reporting.update_warnings import update_warnings
from greenroom_learner.server.hub import Hub
from greenroom_learner.server.publisher import Publisher
from greenroom_learner.storage.run_writer import RunWriter

_PUBLISH_SECONDS = 0.02
_PUBLISH_SHARE = 0.1


class Trainer:
    def __init__(
        self,
        settings: Settings,
        architecture: Architecture,
        updater: Updater,
        hub: Hub,
        publisher: Publisher,
        metrics: Metrics,
        writer: RunWriter,
        timers: Timers,
        ending: Ending,
    ) -> None:
        self._settings, self._architecture, self._updater = settings, architecture, updater
        self._hub, self._publisher, self._metrics, self._writer = hub, publisher, metrics, writer
        self._timers, self._ending = timers, ending
        self._credit = hub.collection.credit
        hub.collection.state_size = architecture.state_size
        self._early_warnings = EarlyWarnings(settings)
        algorithm, resumed = table.choose(settings), metrics.resumed_at > 0
        self._warnings = update_warnings(algorithm, architecture, resumed=resumed)
        self._settings_text = settings.to_toml()
        self._published = 0.0
        self._guard, self._memory = Guard(updater, algorithm.remedies.steadier), BatchMemory()
        # The end of the last update: what a checkpoint holds, whenever one is asked for.
        self.state = self._checkpoint(updater.state())

    def _checkpoint(self, tensors: Tensors) -> Checkpoint:
        counters, source = self._metrics.counters, self._hub.versions.trained
        return Checkpoint(self._architecture, tensors, counters, self._settings_text, env_source=source)

    def start_collection(self) -> None:
        with self._hub.changing():
            self._size_next_update()
            self._publish_state()

    def retune(self, settings: Settings) -> None:
        self._settings, self._settings_text = settings, settings.to_toml()
        self.state = self._checkpoint(self.state.tensors)
        with self._hub.changing():
            self._size_next_update()

    def _size_next_update(self) -> None:
        self._hub.collection.follow(self._updater.plan_batch(self._settings, self.state.counters.env_steps))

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
            arrivals = self._hub.wait_for(self._hub.collection.take_batch)
        with self._timers("update"):
            with self._timers("update/assemble"):
                batch = assemble(arrivals, self._memory)
            run_fraction = self.state.counters.env_steps / self._settings.steps
            figures = self._updater.update(batch, run_fraction, self._progressed)
            self._timers.switch("update/record")
            tensors = self._guard.sound_state(self.state.tensors)
            with self._hub.changing() as now:
                self._ending.check()
                line = self._metrics.updated(batch, arrivals, figures, self._hub.collection.tally())
                self.state = self._checkpoint(tensors)
                self._writer.add_line(line)
                self._publish_state()
                self._size_next_update()
                self._credit.end_update(now)
                self._hub.evaluations.offer(self.state)
                self._early_warnings.read(
                    batch, line, self.state.counters, self._hub.collection.actors.values()
                )
                for warnings in self._warnings:
                    for text in warnings.read(figures, batch, run_fraction):
                        self._metrics.warn(text)

    def _progressed(self, done: float, learnt: float, *, epoch_end: bool) -> None:
        self._ending.check()
        if done == 1:
            return
        now, collection = time.monotonic(), self._hub.collection
        # A whole version is kept for the update's end, since the update may yet be undone.
        part = min(int(learnt * VERSIONS_PER_UPDATE), VERSIONS_PER_UPDATE - 1)
        version = self.state.counters.updates * VERSIONS_PER_UPDATE + part
        newer, age = version > (collection.version or 0), now - self._published
        cheap = (epoch_end or age > _PUBLISH_SECONDS) and self._publisher.cost <= _PUBLISH_SHARE * age
        stale = newer and (cheap or learnt == 1)
        # Credit that was held back goes out with the weights of this very moment.
        if self._hub.read(lambda: self._credit.progressed(done, now) or (stale and self._credit.holders)):
            with self._timers("update/publish"):
                tensors = self._updater.policy() if newer else None  # It may wait for a GPU.
                with self._hub.changing():
                    if tensors:
                        self._publish(version, tensors)

    def _publish_state(self) -> None:
        self._publish(self.state.counters.updates * VERSIONS_PER_UPDATE, self.state.tensors)

    def _publish(self, version: int, tensors: Tensors) -> None:
        if not Scaling.of(tensors, precise=self._architecture.inputs.precise).suits_older_workers:
            self._hub.outgrow_older_workers(
                "another scaling for tiny, far or rare values in its observations"
            )
        self._publisher.publish(self._hub.roster.key(), version, self._architecture, tensors)
        self._hub.collection.version, self._published = version, time.monotonic()
