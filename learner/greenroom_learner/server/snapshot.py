"""Copies of the hub's state at one moment. They never change, so they are read without its lock."""

from collections.abc import Mapping
from dataclasses import dataclass

from greenroom_core.base.timers import Timer
from greenroom_core.protocol.messages import ACTOR, EVALUATOR, Assignment, Join, Ready, SimulatorState
from greenroom_learner.experience.intake import Tally
from greenroom_learner.server.history import Departure, LastError


@dataclass(frozen=True)
class Books:
    """The steps of this start of the learner: collected = trained + queued + lost."""

    collected: int
    trained: int
    queued: int
    lost: dict[str, int]  # By reason.


@dataclass(frozen=True)
class CollectionState:
    books: Books
    tally: Tally
    batch_steps: int  # Of the next update.
    actors: int
    absent_sources: set[str]  # Those that owe the next batch steps, and have no actor.


@dataclass(frozen=True)
class Worker:
    number: int  # In order of joining.
    name: str
    address: str
    join: Join
    assignment: Assignment
    ready: Ready | None
    accepted: bool  # Its spaces are the run's.
    busy: bool  # An actor wants credit, or an evaluator has weights to score.
    seconds: float
    envs: int  # As the policy sees them: each agent is one.
    built: int  # Envs or worlds. 0 while an actor is still finding out how many.
    env_steps: int
    steps_per_second: float
    scores: int
    timers: tuple[Timer, ...]
    simulators: tuple[SimulatorState, ...]
    reads_redis: bool
    code_differs: bool  # From that of the same env in other workers.


@dataclass(frozen=True)
class Snapshot:
    collection: CollectionState
    workers: list[Worker]
    # The totals include workers that have left.
    actor_timers: Mapping[str | None, tuple[Timer, ...]]  # Under None all; also of each source with a share.
    evaluator_timers: tuple[Timer, ...]
    cpu_seconds: float
    starved_seconds: float  # That actors have waited for a core.
    busy_seconds: float  # Of each actor's machine, added up over the actors.
    last_failure: str
    eval_steps: int
    simulator_busy: float | None  # The share of their time that the hosts' instances have spent in calls.
    serious_remarks: tuple[str, ...] = ()  # Of the workers, about their envs.
    last_errors: tuple[LastError, ...] = ()
    departures: tuple[Departure, ...] = ()
    video_error: str = ""

    @property
    def actors(self) -> list[Worker]:
        return [each for each in self.workers if each.accepted and each.join.role == ACTOR]

    @property
    def evaluators(self) -> list[Worker]:
        return [each for each in self.workers if each.accepted and each.join.role == EVALUATOR]
