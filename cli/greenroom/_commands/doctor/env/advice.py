"""How many actors and envs suit an env and a machine. Nothing here measures anything."""

import itertools
import math
from dataclasses import dataclass

from greenroom._commands.doctor.install.speed import Speed
from greenroom._commands.doctor.printout import roughly
from greenroom_actor.jobs.check_env.findings import Cost, EnvFacts
from greenroom_actor.pools.waits import WORTH_A_THREAD

# An actor's own work, in NumPy calls: choosing actions for a round, and handling one env or one thread.
_ROUND_CALLS, _ENV_CALLS, _THREAD_CALLS = 150, 15, 150
_ENVS = (1, 2, 4, 8, 16, 32, 64)
_MEMORY_SHARE = 0.7
_BUILD_SECONDS = 60.0
_GOOD_ENOUGH = 0.9  # Of the best rate. More envs shorten each one's part of a batch.
_ROUND_SECONDS = 0.02
_LEAST, _MOST = 0.6, 1.2  # What a real run makes of the estimate.


@dataclass(frozen=True)
class MachineShare:
    cores: int
    free_memory: int
    speed: Speed
    learner_rate: float | None  # Steps a second on a core of its own, if that can be told.
    learner_threads: int = 1
    usual_envs: int = 16  # The algorithm's, over all actors.


@dataclass(frozen=True)
class Advice:
    actors: int
    envs: int | None  # None where the env decides.
    shared: bool
    steps_per_second: float
    reason: str

    @property
    def range(self) -> str:
        return f"{roughly(_LEAST * self.steps_per_second)} to {roughly(_MOST * self.steps_per_second)}"


def advise(facts: EnvFacts, resources: MachineShare, *, shared: bool = False, threads: bool = True) -> Advice:
    """The fewest actors, and then the fewest envs, that come near the best rate."""
    cost = facts.native or facts.cost
    assert cost
    call, on_one_core = 1 / resources.speed.calls_per_second, resources.learner_rate or math.inf
    learner = on_one_core * resources.learner_threads
    if facts.form == "handle" or facts.only_one or shared:
        seconds = cost.computing + cost.waiting + (_ROUND_CALLS + 2 * _THREAD_CALLS) * call
        rate = min(facts.instances * cost.steps / seconds, learner)
        if facts.form == "handle":
            reason = f"One actor can lease all that the host has, which is {facts.instances}."
            return Advice(1, facts.instances, False, rate, f"{reason} More instances there would add speed.")
        return Advice(1, None, True, rate, "One instance serves everybody, so more actors would only queue.")

    waits = cost.waiting > max(cost.computing, WORTH_A_THREAD)
    threaded = waits and not facts.native and (facts.form == "world" or (facts.form == "single" and threads))
    threaded &= not facts.one_per_process

    def rate_of(actors: int, envs: int) -> float:
        if facts.native:  # Its cost is taken to grow in step with its size.
            each = Cost(cost.computing / cost.steps, cost.waiting / cost.steps)
            cpu = envs * each.computing + _ROUND_CALLS * call
        else:
            each = cost
            own = _ENV_CALLS * cost.steps * (facts.form != "vector")
            own += _THREAD_CALLS * (threaded or facts.form == "world")
            cpu = envs * (cost.computing + own * call) + _ROUND_CALLS * call
        seconds = max(cpu, each.computing + each.waiting) if threaded else cpu + envs * each.waiting
        steps = envs * each.steps
        return min(actors * steps / seconds, learner, resources.cores / (cpu / steps + 1 / on_one_core))

    def fits(actors: int, envs: int) -> bool:
        further = facts.further_bytes or 0
        process = facts.process_bytes + facts.import_bytes + max(facts.first_bytes, further)
        # The evaluator builds as many as an actor.
        memory = (actors + 1) * (process + (envs - 1) * further)
        slow = (envs - 1) * (facts.further_seconds or 0) > _BUILD_SECONDS
        return memory <= _MEMORY_SHARE * resources.free_memory and not slow

    most_actors = 1 if facts.batched_envs else resources.cores * (4 if waits and not threaded else 1)
    sizes = (1,) if facts.form == "vector" or facts.one_per_process else _ENVS if threaded else _ENVS[:5]
    every = list(itertools.product(range(1, most_actors + 1), sizes))
    rates = {each: rate_of(*each) for each in every if each == (1, 1) or fits(*each)}
    best = max(rates.values())
    actors, envs = min(each for each, rate in rates.items() if rate >= _GOOD_ENOUGH * best)
    if facts.form == "single" and not waits:  # While they are cheap, many envs make a more varied batch.
        cheap = (
            n for n in sizes if (actors, n) in rates and n * cost.computing / cost.steps < _ROUND_SECONDS
        )
        envs = max([envs, *(n for n in cheap if actors * n <= resources.usual_envs)])

    if facts.batched_envs:
        reason = "One actor steps the whole batch."
    elif best < _GOOD_ENOUGH * max(rate_of(*each) for each in every):
        reason = "More would be faster, but would not fit in memory, or take too long to build."
    elif best >= 0.5 * learner:
        reason = f"The learner takes about {roughly(learner)} steps a second, and this keeps it busy."
    elif threaded:
        reason = "The env mostly waits, so many instances can wait at once, each on a thread."
    elif waits:
        reason = "The env mostly waits and holds its actor up meanwhile, so there are more actors than cores."
    else:
        reason = "The env computes, so cores set the rate, and more envs in an actor would only take turns."
    if facts.form == "vector" and not facts.batched_envs:
        reason += " A vector env sets its own size."
    return Advice(actors, None if facts.form == "vector" else envs, False, rates[actors, envs], reason)
