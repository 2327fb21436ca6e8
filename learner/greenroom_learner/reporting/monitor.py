"""What a run shows of itself while it lasts: its progress, its timers and its status."""

import dataclasses
import json
import threading
import time
from collections.abc import Callable
from typing import Any

from greenroom_core.base import timers
from greenroom_core.protocol.messages import ACTOR, EVALUATOR
from greenroom_core.runs.run_folder import STATUS_SECONDS, strict_json
from greenroom_learner.algorithms import table
from greenroom_learner.ending import Ending
from greenroom_learner.metrics import Metrics, Progress
from greenroom_learner.reporting.bottleneck_watch import BottleneckWatch
from greenroom_learner.reporting.status import take
from greenroom_learner.server.hub import Hub
from greenroom_learner.storage.run_writer import RunWriter

_LEAST_PAUSE = 0.1  # Between two rewrites, however many workers come and go.


class Monitor:
    """Keeps status.json and timers.json current, from a thread."""

    def __init__(
        self,
        hub: Hub,
        metrics: Metrics,
        learner_timers: timers.Timers,
        writer: RunWriter,
        ending: Ending,
        bottleneck: BottleneckWatch,
    ) -> None:
        self.waiting_for: str | None = "its device"
        self._hub, self._metrics, self._timers = hub, metrics, learner_timers
        self._writer, self._ending, self._bottleneck = writer, ending, bottleneck
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._keep_files_current, name="monitor", daemon=True)
        self.start: Callable[[], None] = self._thread.start

    def close(self) -> None:
        self._over.set()
        self._hub.roster_changed.set()
        self._thread.join()

    def _keep_files_current(self) -> None:
        while True:
            self._hub.roster_changed.clear()
            over = self._over.is_set()
            self._bottleneck.other_load.look()
            self._hub.read(lambda: self._bottleneck.refresh(self._metrics.counters.updates))
            status = self.status()
            self._writer.write_status(None if over else status)
            if self._metrics.begun:
                self._writer.write_timers({"bottleneck": status["bottleneck"], **status["timers"]})
            if over:
                return
            if not self._over.wait(_LEAST_PAUSE):
                self._hub.roster_changed.wait(STATUS_SECONDS - _LEAST_PAUSE)

    def findings(self) -> dict[str, Any]:
        advice = self._bottleneck.advice
        return {"verdict": advice and dataclasses.asdict(advice), "warnings": list(self._metrics.warnings)}

    def status_json(self) -> str:
        return json.dumps(strict_json(self.status()))

    def status(self) -> dict[str, Any]:
        hub, intake = self._hub, self._hub.collection.intake

        def look() -> dict[str, Any]:
            progress, advice = dataclasses.asdict(self.progress()), self._bottleneck.advice
            return {
                "status": "running",
                "time": time.time(),
                "envs": [source.env for source in hub.settings.all_sources],
                **progress,
                "resumed_at": self._metrics.resumed_at,
                "batch_steps": hub.collection.batch_steps,
                "steps_lost": self._metrics.steps_lost(hub.collection.tally()),
                "books": {
                    "collected": intake.collected,
                    "trained": intake.taken,
                    "queued": intake.queued,
                    "lost": dict(intake.lost),
                },
                "bottleneck": advice and advice.bottleneck,
                **self.findings(),
                "data_wait_share": self._bottleneck.waiting_share,
                "timers": {
                    "learner": timers.tree(self._timers.read()),
                    **{role: timers.tree(hub.roster.timers(role)) for role in (ACTOR, EVALUATOR)},
                    "background": timers.tree(hub.chores.read()),
                },
                **take(hub, table.choose(hub.settings), time.monotonic()),
            }

        return hub.read(look)

    def progress(self) -> Progress:
        metrics, collection = self._metrics, self._hub.collection
        return self._hub.read(
            lambda: Progress(
                waiting_for=self.waiting_for or self._missing_worker(),
                env_steps=metrics.counters.env_steps,
                budget=self._hub.settings.steps,
                updates=metrics.counters.updates,
                queued=collection.intake.queued,
                collected=collection.intake.collected,
                actors=len(collection.actors),
                steps_per_second=metrics.recent_rate,
                train_return=metrics.counters.train_return,
                eval_return=metrics.eval_return,
                best_eval_return=metrics.best_eval_return,
                policy_lag=metrics.policy_lag,
                reward_per_step=metrics.reward_per_step,
                running_length=collection.tally().running_length,
                batch_episodes=metrics.batch_episodes,
            )
        )

    def _missing_worker(self) -> str | None:
        collection = self._hub.collection
        absent = collection.short.keys() - {actor.assignment.source for actor in collection.actors.values()}
        if self._ending.outcome:
            return None
        if collection.actors and not absent:
            unjudged = self._hub.settings.target_return is not None and not self._hub.had_evaluator
            return "an evaluator, to check the target" if unjudged else None
        return f"an actor of {' and '.join(sorted(absent))}" if absent else "an actor"
