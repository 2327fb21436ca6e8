"""Turns the timers into a verdict, over the recent past, and says it when it is news."""

import logging
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from greenroom_core.base.machine import starved_seconds, usable_cores
from greenroom_core.base.timers import Timer, Timers
from greenroom_core.settings.schema import Settings
from greenroom_learner.algorithms import table
from greenroom_learner.algorithms.algorithm import ReplayPace
from greenroom_learner.metrics import Metrics
from greenroom_learner.reporting.bottleneck import STARVED, Facts, Verdict, find_verdict
from greenroom_learner.reporting.other_load import OtherLoad
from greenroom_learner.reporting.scaling.watch import usual_processes
from greenroom_learner.server.hub import Hub
from greenroom_learner.server.snapshot import Snapshot, Worker

# The recent past is between one and two such spans.
_SPAN_SECONDS, _SPAN_UPDATES = 10.0, 2
_QUIET_SECONDS = 60.0
_FEW_UPDATES = 4  # Nothing overlaps the first batch or the last update, which skews so short a run.

log = logging.getLogger("greenroom")


@dataclass(frozen=True)
class _Sample:
    learner: Counter[str]
    actors: dict[str | None, Counter[str]]  # By source, and under None all together.
    learner_cpu: float
    workers_cpu: float
    updates: int
    learner_starved: float
    actors_starved: float
    machines_busy: float
    numbers: set[int]  # Of the actors.
    collected: int
    env_steps: int
    gradient_steps: int


class BottleneckWatch:
    """The training thread begins and ends it, and the monitor's refreshes it."""

    def __init__(
        self, settings: Settings, hub: Hub, timers: Timers, local_actors: int, metrics: Metrics
    ) -> None:
        self._metrics = metrics
        self.verdict: Verdict | None = None
        self.waiting_share: float | None = None  # Of the learner's time, for data.
        self._hub, self._timers, self._local_actors, self._cores = hub, timers, local_actors, usable_cores()
        self._algorithm, self._other_load, self._lock = table.choose(settings), OtherLoad(), threading.Lock()
        self._marks: list[_Sample] = []
        self._said, self._said_at = "", -_QUIET_SECONDS

    def retune(self, settings: Settings) -> None:
        self._algorithm = table.choose(settings)

    def begin(
        self,
        updates: int,
        *,
        on_gpu: bool,
        small_network: bool,
        worth_a_gpu: bool = False,
        for_slow_env: Callable[[float], str] = lambda _: "",
    ) -> None:
        """`for_slow_env` gives any advice on the algorithm, for envs that can give so many steps a second."""
        with self._lock:
            self._on_gpu, self._small_network, self._first_update = on_gpu, small_network, updates
            self._worth_a_gpu, self._for_slow_env = worth_a_gpu, for_slow_env
            self._marks = [self._sample(self._hub.snapshot(), updates)]

    def end(self, updates: int) -> None:
        """What follows, such as the last score, says nothing about the pace."""
        self._other_load.look(surely=True)
        with self._lock:
            self._refresh(updates, aloud=False)
            self._marks = []

    def refresh(self, updates: int) -> None:
        self._other_load.look()
        with self._lock:
            self._refresh(updates, aloud=True)

    def _refresh(self, updates: int, *, aloud: bool) -> None:
        if not self._marks:
            return
        snapshot = self._hub.snapshot()
        now, actors = self._sample(snapshot, updates), snapshot.actors
        recent, latest = (now.learner - mark.learner for mark in (self._marks[0], self._marks[-1]))
        self.waiting_share = recent["wait/data"] / recent[""] if recent[""] else None
        mark = self._marks[0]
        starved = max(now.learner_starved - mark.learner_starved, now.actors_starved - mark.actors_starved)
        self._other_load.wanted = starved > STARVED / 2 * recent[""]
        changed = now.numbers != mark.numbers or self._pace(now) != self._pace(mark)
        # Under 2 s is too little to replace a verdict, unless that one came from a part of the same time.
        from_start = self._marks[0].updates == self._first_update
        due = updates > self._marks[0].updates and (recent[""] >= 2 or from_start or not self.verdict)
        if actors and due and not (changed and self.verdict) and (facts := self._facts(now, actors)):
            self.verdict = find_verdict(facts)
            if updates - self._first_update < _FEW_UPDATES:
                self.verdict = replace(
                    self.verdict, finding=f"From the first updates only: {self.verdict.finding}"
                )
        if changed:  # What went before was another system.
            self._marks = [now]
        elif latest[""] >= _SPAN_SECONDS and updates >= self._marks[-1].updates + _SPAN_UPDATES:
            self._marks = [self._marks[-1], now]
            if aloud:
                self._announce()

    def _announce(self) -> None:
        now = time.monotonic()
        if self.verdict and self.verdict.bottleneck != self._said and now - self._said_at >= _QUIET_SECONDS:
            self._said, self._said_at = self.verdict.bottleneck, now
            log.info("%s", self.verdict)

    def _sample(self, snapshot: Snapshot, updates: int) -> _Sample:
        return _Sample(
            _seconds(self._timers.read()),
            {source: _seconds(timers) for source, timers in snapshot.actor_timers.items()},
            time.process_time(),
            snapshot.cpu_seconds,
            updates,
            starved_seconds(),
            snapshot.starved_seconds,
            snapshot.busy_seconds,
            {actor.number for actor in snapshot.actors},
            snapshot.collection.books.collected,
            self._metrics.counters.env_steps,
            self._metrics.gradient_steps or 0,
        )

    def _pace(self, at: _Sample) -> ReplayPace | None:
        pace = self._algorithm.replay_pace(at.env_steps)
        realtime = all(source.realtime for source in self._algorithm.settings.all_sources)
        return replace(pace, least=0) if pace and realtime else pace  # Nothing is owed for such steps.

    def _all_local(self, actors: list[Worker]) -> bool:
        """The further processes of an actor whose env needs one each are named after it."""
        names = {
            each.name.rpartition(".")[0] or each.name if each.join.alone else each.number for each in actors
        }
        return len(names) <= self._local_actors

    def _facts(self, now: _Sample, members: Iterable[Worker]) -> Facts | None:
        mark, algorithm = self._marks[0], self._algorithm
        everybody = [each for each in members if each.built]
        learner, spent = now.learner - mark.learner, {k: now.actors[k] - mark.actors[k] for k in now.actors}
        # Older actors do not time the whole.
        spans = {k: (t[""] or t.total()) - t["start"] for k, t in spent.items()}
        # A source with a share holds the others back, if it is the one that never waits for credit.
        timed = (source for source, seconds in spans.items() if seconds > 0)
        source = min(timed, key=lambda source: spent[source]["wait/credit"] / spans[source], default=None)
        actors = [each for each in everybody if source in (None, each.assignment.source)]
        if not (actors and min(spans[source], spans[None]) > 0 and learner["update"]):
            return None

        def share(*names: str) -> float:
            return sum(spent[source][name] for name in names) / spans[source]

        # Workers report now and then, so their CPU time goes with their own clock.
        workers_load = (now.workers_cpu - mark.workers_cpu) * len(everybody) / spans[None] / self._cores
        learner_load = (now.learner_cpu - mark.learner_cpu) / learner[""] / self._cores
        simulators = {state.handle: state for actor in actors for state in actor.simulators}.values()
        # Workers that somebody else started may be on this machine, and would look like another program.
        outside = workers_load * self._cores * (not self._all_local(everybody))
        first = actors[0].ready
        assert first
        in_env = learner[""] * share("env", "simulator", "wait/lease")
        return Facts(
            updating=learner["update"] / learner[""],
            gradient=(learner["update/gradient"] + learner["update/sample"]) / learner[""],
            env=share("env"),
            simulator=share("simulator"),
            lease=share("wait/lease"),
            inference=share("inference", "weights"),
            transport=share("encode", "messages", "wait/weights"),
            actors=len(actors),
            envs=max(actor.assignment.envs if first.leased else actor.built for actor in actors),
            rows=max(actor.envs for actor in actors),
            envs_fixed=first.vector or actors[0].join.alone,
            learner_starved=(now.learner_starved - mark.learner_starved) / learner[""],
            actors_starved=(now.actors_starved - mark.actors_starved) / spans[None],
            machines_busy=(now.machines_busy - mark.machines_busy) / spans[None],
            other_cores=max(0, self._other_load.recent.cores - outside),
            other_names=self._other_load.recent.names,
            cores=self._cores,
            instances=sum(state.instances for state in simulators),
            simulator_busy=max((state.busy for state in simulators), default=0.0),
            load=learner_load + workers_load if self._all_local(everybody) else None,
            learner_load=learner_load,
            batch_steps=algorithm.usual_batches.batch_steps,
            remedies=algorithm.remedies,
            max_lag=algorithm.usual_batches.max_lag,
            on_gpu=self._on_gpu,
            small_network=self._small_network,
            worth_a_gpu=self._worth_a_gpu,
            pace=self._pace(mark),
            replay_ratio=(now.gradient_steps - mark.gradient_steps) / max(1, now.env_steps - mark.env_steps),
            for_slow_env=self._for_slow_env((now.collected - mark.collected) / in_env) if in_env else "",
            scale_command=os.environ.get("GREENROOM_HOST_SCALE", ""),
            processes=usual_processes(actors),
        )


def _seconds(timers: Iterable[Timer]) -> Counter[str]:
    seconds: dict[str, Any] = {timer.name: timer.seconds for timer in timers}
    return Counter(seconds)
