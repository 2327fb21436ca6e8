"""The workers and simulators of a run, as `greenroom status` lists them."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

from greenroom_core.base.timers import add_up, tree
from greenroom_core.protocol.messages import SimulatorState
from greenroom_core.settings.schema import Settings
from greenroom_learner.algorithms import table
from greenroom_learner.algorithms.algorithm import Algorithm
from greenroom_learner.experience.credit import USEFUL_STEPS
from greenroom_learner.server.snapshot import Snapshot, Worker

_IDLE_SHARE = 0.2


def of_workers(now: Snapshot, settings: Settings) -> dict[str, Any]:
    return {
        "actors": [
            _worker(actor)
            | {
                "state": "acting" if actor.busy else "waiting for its env",
                "source": actor.assignment.source,
                "env_steps": actor.env_steps,
                "steps_per_second": actor.steps_per_second,
            }
            for actor in now.actors
        ],
        "evaluators": [
            _worker(evaluator)
            | {"state": "scoring" if evaluator.busy else "resting", "scores": evaluator.scores}
            for evaluator in now.evaluators
        ],
        "joining": [
            {"name": each.name, "role": each.join.role, "seconds": each.seconds}
            for each in now.workers
            if not each.accepted
        ],
        "simulators": _simulators(now.workers),
        "departed": [asdict(each) for each in now.departures],
        "notes": [
            *[now.last_failure] * bool(now.last_failure),
            *["No evaluator is connected, so nothing is scored."]
            * bool(settings.eval.actors and now.actors and not now.evaluators),
            *_idle_envs(now.actors, table.choose(settings)),
        ],
    }


def of_errors(now: Snapshot) -> dict[str, Any]:
    """The summary keeps these."""
    return {"last_errors": [asdict(each) for each in now.last_errors], "video_error": now.video_error or None}


def _worker(worker: Worker) -> dict[str, Any]:
    return {
        "name": worker.name,
        "address": worker.address,
        "seconds": worker.seconds,
        "envs": worker.envs,
        "weights": "redis" if worker.reads_redis else "grpc",
        "source_differs": worker.code_differs,
    }


def _simulators(workers: list[Worker]) -> list[dict[str, Any]]:
    seen: defaultdict[str, list[tuple[Worker, SimulatorState]]] = defaultdict(list)
    for worker in workers:
        for state in worker.simulators:
            seen[state.handle].append((worker, state))
    return [
        {
            "handle": handle,
            "instances": max(state.instances for _, state in users),
            "busy": max(state.busy for _, state in users) or None,
            "steps_per_second": sum(worker.steps_per_second for worker, _ in users),
            "users": [worker.name for worker, _ in users],
            "trouble": next((state.trouble for _, state in users if state.trouble), None),
        }
        for handle, users in seen.items()
    ]


def _idle_envs(actors: list[Worker], algorithm: Algorithm) -> list[str]:
    batch_steps, setting = algorithm.usual_batches.batch_steps, algorithm.remedies.batch_setting
    envs = sum(actor.envs for actor in actors)
    if algorithm.replays or len(actors) < 2 or envs * USEFUL_STEPS <= batch_steps:
        return []
    timers = add_up(timer for actor in actors for timer in actor.timers)
    idle = sum(timer.seconds for timer in timers if timer.name == "wait/credit")
    if idle <= _IDLE_SHARE * tree(timers)["total"]:
        return []
    return [
        f"There are {envs:,} envs, and a batch of {batch_steps:,} steps feeds about "
        f"{max(1, batch_steps // USEFUL_STEPS):,}, so actors take turns."
        + (setting and f" {setting} = {envs * USEFUL_STEPS} would use them all.")
    ]
