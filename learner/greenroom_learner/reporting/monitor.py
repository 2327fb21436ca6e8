"""What a run shows of itself while it lasts: its progress, its timers and its status."""

import dataclasses
import json
import threading
import time
from typing import Any

from greenroom_core.base import timers
from greenroom_core.protocol.messages import ACTOR, EVALUATOR
from greenroom_core.runs.run_folder import STATUS_SECONDS, strict_json
from greenroom_core.settings.schema import Settings
from greenroom_learner.ending import Ending
from greenroom_learner.metrics import Metrics, Progress
from greenroom_learner.reporting.bottleneck import Verdict
from greenroom_learner.reporting.bottleneck_watch import BottleneckWatch
from greenroom_learner.reporting.scaling.watch import ScalingWatch
from greenroom_learner.reporting.simulator_use import simulator_use
from greenroom_learner.reporting.status import of_errors, of_workers
from greenroom_learner.server.hub import Hub
from greenroom_learner.server.snapshot import CollectionState, Snapshot
from greenroom_learner.storage.run_writer import RunWriter

_LEAST_PAUSE = 0.1  # Between two rewrites, however many workers come and go.
_MOST_TIME = 0.03  # The share that rewrites may take, as long as that keeps to STATUS_SECONDS.


class Monitor:
    """Keeps status.json and timers.json current, from a thread. Setting `changed` has it do so at once."""

    def __init__(
        self,
        settings: Settings,
        hub: Hub,
        metrics: Metrics,
        bottleneck: BottleneckWatch,
        learner_timers: timers.Timers,
        background: timers.BackgroundTimers,
        writer: RunWriter,
        ending: Ending,
        changed: threading.Event,
    ) -> None:
        self.waiting_for: str | None = "its device"
        self._settings, self._hub, self._metrics, self._bottleneck = settings, hub, metrics, bottleneck
        self._timers, self._background = learner_timers, background
        self._writer, self._ending, self._changed = writer, ending, changed
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._keep_files_current, name="monitor", daemon=True)
        self._scaling = ScalingWatch(settings, hub, learner_timers, metrics, self._is_collecting)

    def start(self) -> None:
        self._thread.start()
        self._scaling.start()

    def retune(self, settings: Settings) -> None:
        self._settings = settings
        self._scaling.retune(settings)

    def _is_collecting(self) -> bool:
        return not (self.waiting_for or self._ending.outcome)

    def close(self) -> None:
        self._scaling.close()
        self._over.set()
        self._changed.set()
        self._thread.join()

    def _keep_files_current(self) -> None:
        while True:
            self._changed.clear()
            over, started = self._over.is_set(), time.thread_time()
            self._bottleneck.refresh(self._metrics.counters.updates)
            status = self.status()
            self._writer.write_status(None if over else status)
            if self._metrics.begun:
                self._writer.write_timers({"bottleneck": status["bottleneck"], **status["timers"]})
            if over:
                return
            pause = min(max(_LEAST_PAUSE, (time.thread_time() - started) / _MOST_TIME), STATUS_SECONDS)
            if not self._over.wait(pause):
                self._changed.wait(STATUS_SECONDS - pause)

    def findings(self) -> dict[str, Any]:
        return self._findings(self._bottleneck.verdict, self._hub.snapshot())

    def _findings(self, verdict: Verdict | None, now: Snapshot) -> dict[str, Any]:
        warnings = [*self._metrics.warnings, *now.serious_remarks]
        return {"verdict": verdict and dataclasses.asdict(verdict), "warnings": warnings, **of_errors(now)}

    def status_json(self) -> str:
        return json.dumps(strict_json(self.status()))

    def status(self) -> dict[str, Any]:
        now, verdict = self._hub.snapshot(), self._bottleneck.verdict
        return {
            "status": "running",
            "time": time.time(),
            "envs": [source.env for source in self._settings.all_sources],
            **dataclasses.asdict(self._progress(now.collection)),
            "resumed_at": self._metrics.resumed_at,
            "batch_steps": None if self._metrics.replays else now.collection.batch_steps,
            "steps_lost": self._metrics.steps_lost(now.collection.tally),
            **simulator_use(self._settings, now, self._metrics, self._writer.recorded),
            "books": dataclasses.asdict(now.collection.books),
            "bottleneck": verdict and verdict.bottleneck,
            **self._findings(verdict, now),
            "data_wait_share": self._bottleneck.waiting_share,
            **self._scaling.status(),
            "timers": {
                "learner": timers.tree(self._timers.read()),
                ACTOR: timers.tree(now.actor_timers[None]),
                EVALUATOR: timers.tree(now.evaluator_timers),
                "background": timers.tree(self._background.read()),
            },
            **of_workers(now, self._settings),
        }

    def progress(self) -> Progress:
        return self._progress(self._hub.collection_state())

    def _progress(self, collection: CollectionState) -> Progress:
        metrics, counters = self._metrics, self._metrics.counters
        return Progress(
            waiting_for=self.waiting_for or self._missing_worker(collection),
            env_steps=counters.env_steps,
            budget=self._settings.steps,
            updates=counters.updates,
            queued=collection.books.queued,
            collected=collection.books.collected,
            actors=collection.actors,
            steps_per_second=metrics.recent_rate,
            train_return=counters.train_return,
            eval_return=metrics.eval_return,
            best_eval_return=metrics.best_eval_return,
            policy_lag=metrics.policy_lag,
            reward_per_step=metrics.reward_per_step,
            running_length=collection.tally.running_length,
            batch_episodes=metrics.batch_episodes,
            gradient_steps=metrics.gradient_steps,
            replay_ratio=metrics.replay_ratio,
            **metrics.stage_figures(),
        )

    def _missing_worker(self, collection: CollectionState) -> str | None:
        absent = collection.absent_sources
        if self._ending.outcome:
            return None
        if collection.actors and not absent:
            unchecked = self._settings.target_return is not None and not self._hub.had_evaluator
            return "an evaluator, to check the target" if unchecked else None
        return f"an actor of {' and '.join(sorted(absent))}" if absent else "an actor"
