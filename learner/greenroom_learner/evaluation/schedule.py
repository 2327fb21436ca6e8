"""Which version each evaluator scores, and when. A state machine: it is told the time, and does no I/O.

It keeps the whole checkpoint of each version under evaluation, so that `best` can be the very weights that
earned the score.
"""

from dataclasses import dataclass

from greenroom_core.runs.checkpoint import Checkpoint
from greenroom_core.settings.sections import EvalSettings

# An evaluator may work this long ahead of its share, so that a run of a few seconds is watched closely.
_ADVANCE_SECONDS = 1.0


@dataclass
class _Evaluator:
    free_at: float
    leased: bool  # Its simulator's host keeps it to its share, so it need not rest.
    task: Checkpoint | None = None


class EvaluationSchedule:
    def __init__(self, settings: EvalSettings, env_steps: int) -> None:
        self._every, self._share = settings.every_steps, settings.share
        self._evaluators: dict[int, _Evaluator] = {}
        self._waiting: Checkpoint | None = None  # A later version takes its place, so no backlog grows.
        self._offered_steps = env_steps
        self._newest_assigned: Checkpoint | None = None
        self._final = False

    def join(self, evaluator: int, now: float, *, leased: bool = False) -> None:
        self._evaluators[evaluator] = _Evaluator(now - _ADVANCE_SECONDS / self._share, leased)

    def leave(self, evaluator: int) -> None:
        task = self._evaluators.pop(evaluator).task
        if task is not None and task is self._newest_assigned:
            self._waiting, self._newest_assigned = self._waiting or task, None

    def offer(self, checkpoint: Checkpoint) -> None:
        before, self._offered_steps = self._offered_steps, checkpoint.counters.env_steps
        if not self._every or self._offered_steps // self._every > before // self._every:
            self._waiting = checkpoint

    def offer_final(self, checkpoint: Checkpoint) -> None:
        self._final = True
        if checkpoint is not self._newest_assigned:
            self._waiting = checkpoint

    @property
    def settled(self) -> bool:
        return self._waiting is None and all(each.task is None for each in self._evaluators.values())

    def assign(self, now: float) -> tuple[int, Checkpoint] | None:
        for number, evaluator in self._evaluators.items():
            if (
                self._waiting
                and evaluator.task is None
                and (self._final or self._every or evaluator.leased or now >= evaluator.free_at)
            ):
                evaluator.task = self._newest_assigned = self._waiting
                self._waiting = None
                return number, evaluator.task
        return None

    def task(self, evaluator: int) -> Checkpoint | None:
        return self._evaluators[evaluator].task

    def scored(self, number: int, seconds: float, now: float) -> None:
        evaluator = self._evaluators[number]
        saved_up_since = max(evaluator.free_at, now - seconds - _ADVANCE_SECONDS / self._share)
        evaluator.free_at, evaluator.task = saved_up_since + seconds / self._share, None
