"""Reads a running learner for the scaling rule."""

import math
import random
import re
import statistics
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from greenroom_core.base.timers import Timers
from greenroom_core.protocol.messages import ACTOR
from greenroom_core.settings.schema import Settings
from greenroom_learner.algorithms import table
from greenroom_learner.metrics import Metrics
from greenroom_learner.reporting.scaling.measurement import Reading
from greenroom_learner.reporting.scaling.rule import ScalingRule
from greenroom_learner.server.hub import Hub
from greenroom_learner.server.snapshot import Snapshot, Worker

_PAUSE_SECONDS, _PAUSE_FOR_AN_ACTOR = 0.5, 0.005
_START_SECONDS = 600.0  # An actor that takes longer is no longer waited for.
_WAITED_SECONDS = 1.0
_MOST_NEEDED = 1.5  # A ratio is far too low only in the update in which training begins.


class ScalingWatch:
    """It reads from a thread of its own, whenever the run is `collecting`."""

    def __init__(
        self, settings: Settings, hub: Hub, timers: Timers, metrics: Metrics, collecting: Callable[[], bool]
    ) -> None:
        self._hub, self._timers, self._metrics, self._collecting = hub, timers, metrics, collecting
        self._rule, self._processes = ScalingRule(), 1
        self._totals: defaultdict[str, float] = defaultdict(float)  # As they were at the last reading.
        self._steps = self._learner_seconds = 0.0
        self._actors_totals: dict[int, dict[str, float]] = {}
        self._actor_seconds: defaultdict[str, defaultdict[str, float]] = defaultdict(
            lambda: defaultdict(float)
        )
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._keep_reading, name="scaling", daemon=True)
        self.start: Callable[[], None] = self._thread.start
        self.retune(settings)

    def retune(self, settings: Settings) -> None:
        self._settings, self._algorithm = settings, table.choose(settings)
        self._in_turn = not self._algorithm.usual_batches.max_lag

    def close(self) -> None:
        self._over.set()
        self._thread.join()

    def status(self) -> dict[str, Any]:
        wanted = self._rule.wanted if self._collecting() else None
        return {
            "wanted_actors": wanted and wanted.actors,
            "wanted_containers": wanted and math.ceil(wanted.actors / self._processes),
            "wanted_reason": wanted and wanted.reason,
        }

    def _keep_reading(self) -> None:
        # Even pauses could keep time with the updates, and hide that steps come in bursts.
        pauses, pause = random.Random(), _PAUSE_SECONDS
        while not self._over.wait(pause * pauses.uniform(0.5, 1.5)):
            if self._collecting():
                reading = self.read(self._hub.snapshot())
                self._rule.observe(reading, time.monotonic())
                pause = max(_PAUSE_SECONDS, _PAUSE_FOR_AN_ACTOR * reading.actors)

    def read(self, now: Snapshot) -> Reading:
        members = [each for each in now.workers if each.join.role == ACTOR]
        working = [each for each in now.actors if _works(each)]
        numbers = {each.number for each in working}
        if now.actors:
            self._processes = usual_processes(now.actors)
        update = next((each for each in self._timers.read() if each.name == "update"), None)
        self._add_times(now, working, update.seconds if update else 0)
        simulators = {state.handle: state for actor in working for state in actor.simulators}.values()
        # A further actor takes a simulator's source only if there is no other.
        growing = [each for each in working if not (each.ready and each.ready.leased)]
        sources = [each for each in self._settings.sources if each.actors]
        present = {each.assignment.source for each in members}
        return Reading(
            actors=len(working),
            steps=self._steps,
            learner_seconds=self._learner_seconds,
            actor_seconds={
                source: dict(self._actor_seconds[source])
                for source in {each.assignment.source for each in growing or working}
            },
            late_steps=now.collection.tally.missed_deadlines.total(),
            starting=sum(each.number not in numbers and each.seconds < _START_SECONDS for each in members),
            update_seconds=update.seconds / max(1, update.count) if update else 0,
            in_turn=self._in_turn,
            simulators=0 if growing else min((state.busy for state in simulators), default=0),
            instances=sum(state.instances for state in simulators),
            processes=self._processes,
            least=sum(each.actors for each in sources) if len(sources) > 1 else 1,
            lacking=next((each.name for each in sources if each.name not in present), ""),
            steps_left=self._settings.steps - self._metrics.counters.env_steps,
        )

    def _add_times(self, now: Snapshot, working: list[Worker], update_seconds: float) -> None:
        steps = self._since_last("steps", now.collection.books.collected)
        updating = self._since_last("update", update_seconds)
        pace, needed = self._algorithm.replay_pace(self._metrics.counters.env_steps), 1.0
        if pace and not self._in_turn and (ratio := self._metrics.replay_ratio):
            # A learner that replays fills its spare time. Only a real-time env can get ahead of it.
            needed = pace.least / ratio
            realtime = any(each.assignment.realtime for each in working)
            steps /= max(1, needed) if realtime else 1
        self._steps += steps
        self._learner_seconds += updating * min(needed, _MOST_NEEDED)

        starved = self._since_last("starved", now.starved_seconds) / max(1, len(working))
        before, self._actors_totals = self._actors_totals, {each.number: _seconds(each) for each in working}
        for actor in (each for each in working if each.number in before):
            seconds = self._actor_seconds[actor.assignment.source]
            for key, total in self._actors_totals[actor.number].items():
                seconds[key] += total - before[actor.number][key]
            seconds["core"] += starved
            # If they take turns, any number of actors would wait for the update.
            seconds["credit"] -= updating * self._in_turn

    def _since_last(self, name: str, total: float) -> float:
        before, self._totals[name] = self._totals[name], total
        return total - before


def _seconds(actor: Worker) -> dict[str, float]:
    timers = defaultdict(float, {each.name: each.seconds for each in actor.timers})
    return {"all": timers[""], "credit": timers["wait/credit"], "lease": timers["wait/lease"]}


def _works(actor: Worker) -> bool:
    """An env's first reset can take long, and one that waits for its turn may send nothing for long."""
    seconds = _seconds(actor)
    return bool(actor.built and (actor.env_steps or seconds["credit"] + seconds["lease"] > _WAITED_SECONDS))


def usual_processes(actors: Iterable[Worker]) -> int:
    """As many as most `greenroom actor` commands, and so most containers, have."""
    return min(statistics.multimode(Counter(map(_command, actors)).values()))


def _command(actor: Worker) -> str:
    """The processes of one `greenroom actor` are named role@host/pid, and then numbered."""
    return re.sub(r"(/\d+)[-.\d]*$", r"\1", actor.name)
