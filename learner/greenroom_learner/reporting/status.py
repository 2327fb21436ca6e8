"""The workers and simulators of a run, as `greenroom status` lists them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from greenroom_core.base.timers import tree
from greenroom_core.protocol.messages import ACTOR, EVALUATOR, SimulatorState
from greenroom_learner.algorithms.algorithm import Algorithm
from greenroom_learner.experience.credit import USEFUL_RUN
from greenroom_learner.server.hub import Hub
from greenroom_learner.server.roster import Member

_IDLE_SHARE = 0.2


def take(hub: Hub, algorithm: Algorithm, now: float) -> dict[str, Any]:
    """The hub's lock must be held."""
    members = hub.roster.members.values()
    actors, evaluators = (hub.roster.accepted(role).values() for role in (ACTOR, EVALUATOR))
    return {
        "actors": [
            _worker(hub, actor, now)
            | {
                "state": "acting" if hub.collection.credit.wants(actor.number) else "waiting for its env",
                "source": actor.assignment.source,
                "env_steps": actor.received,
                "steps_per_second": actor.rate.at(now),
            }
            for actor in actors
        ],
        "evaluators": [
            _worker(hub, evaluator, now)
            | {
                "state": "scoring" if hub.evaluations.task(evaluator.number) else "resting",
                "scores": evaluator.scores,
            }
            for evaluator in evaluators
        ],
        "joining": [
            {"name": member.name, "role": member.join.role, "seconds": now - member.since}
            for member in members
            if not member.accepted
        ],
        "simulators": _simulators(members),
        "notes": [
            *[hub.last_failure] * bool(hub.last_failure),
            *["No evaluator is connected, so nothing is scored."]
            * bool(hub.settings.eval.actors and actors and not evaluators),
            *_idle_envs(list(actors), algorithm),
        ],
    }


def _worker(hub: Hub, member: Member, now: float) -> dict[str, Any]:
    assert member.ready
    return {
        "name": member.name,
        "address": member.peer.address,
        "seconds": now - member.since,
        "envs": len(member.sent),
        "weights": "redis" if member.ready.redis and hub.redis_up else "grpc",
        "source_differs": member.source_differs,
    }


def _simulators(members: Iterable[Member]) -> list[dict[str, Any]]:
    seen: defaultdict[str, list[tuple[Member, SimulatorState]]] = defaultdict(list)
    for member in members:
        for state in member.simulators:
            seen[state.handle].append((member, state))
    return [
        {
            "handle": handle,
            "instances": max(state.instances for _, state in users),
            "busy": max(state.busy for _, state in users) or None,
            "users": [member.name for member, _ in users],
            "trouble": next((state.trouble for _, state in users if state.trouble), None),
        }
        for handle, users in seen.items()
    ]


def _idle_envs(actors: list[Member], algorithm: Algorithm) -> list[str]:
    batch_steps, setting = algorithm.usual_batches.batch_steps, algorithm.remedies.batch_setting
    envs = sum(len(actor.sent) for actor in actors)
    timers = [timer for actor in actors for timer in actor.timers]
    idle = sum(timer.seconds for timer in timers if timer.name == "wait/credit")
    if len(actors) < 2 or envs * USEFUL_RUN <= batch_steps:
        return []
    if idle <= _IDLE_SHARE * tree(timers)["total"]:
        return []
    return [
        f"There are {envs:,} envs, and a batch of {batch_steps:,} steps feeds about "
        f"{max(1, batch_steps // USEFUL_RUN):,}, so actors take turns."
        + (setting and f" {setting} = {envs * USEFUL_RUN} would use them all.")
    ]
