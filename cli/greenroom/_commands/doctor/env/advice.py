"""How many actors and envs suit an env and a machine. Nothing here measures anything."""

import itertools
import math
from dataclasses import dataclass

from greenroom._commands.doctor.install.speed import Speed
from greenroom._commands.doctor.printout import roughly
from greenroom_actor.jobs.check_env.findings import Cost, Findings
from greenroom_actor.pools.list_pool import WORTH_A_THREAD

# An actor's own work, in NumPy calls: choosing actions for a round, and handling one env or one thread.
_ROUND_CALLS, _ENV_CALLS, _THREAD_CALLS = 150, 15, 150
_ENVS = (1, 2, 4, 8, 16, 32, 64)
_MEMORY_SHARE = 0.7
_BUILD_SECONDS = 60.0
_GOOD_ENOUGH = 0.9  # Of the best rate. More envs shorten each one's part of a batch.
_ROUND_SECONDS = 0.02
_LEAST, _MOST = 0.6, 1.2  # What a real run makes of the estimate.


@dataclass(frozen=True)
class Means:
    cores: int
    free_memory: int
    speed: Speed
    learner_rate: float | None  # Steps a second on a core of its own, if that can be told.
    learner_threads: int = 1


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


def advise(chart: Findings, means: Means, *, shared: bool = False, threads: bool = True) -> Advice:
    """The fewest actors, and then the fewest envs, that come near the best rate."""
    cost = chart.native or chart.cost
    assert cost
    call, on_one_core = 1 / means.speed.calls_per_second, means.learner_rate or math.inf
    learner = on_one_core * means.learner_threads
    if chart.kind == "handle" or chart.only_one or shared:
        seconds = cost.computing + cost.waiting + (_ROUND_CALLS + 2 * _THREAD_CALLS) * call
        rate = min(chart.instances * cost.steps / seconds, learner)
        if chart.kind == "handle":
            reason = f"One actor can lease all that the host has, which is {chart.instances}."
            return Advice(1, chart.instances, False, rate, f"{reason} More instances there would add speed.")
        return Advice(1, None, True, rate, "One instance serves everybody, so more actors would only queue.")

    waits = cost.waiting > max(cost.computing, WORTH_A_THREAD)
    apart = waits and not chart.native and (chart.kind == "world" or (chart.kind == "single" and threads))
    apart &= not chart.one_per_process

    def rate_of(actors: int, envs: int) -> float:
        if chart.native:  # Its cost is taken to grow in step with its size.
            each = Cost(cost.computing / cost.steps, cost.waiting / cost.steps)
            cpu = envs * each.computing + _ROUND_CALLS * call
        else:
            each = cost
            own = _ENV_CALLS * cost.steps * (chart.kind != "vector")
            own += _THREAD_CALLS * (apart or chart.kind == "world")
            cpu = envs * (cost.computing + own * call) + _ROUND_CALLS * call
        seconds = max(cpu, each.computing + each.waiting) if apart else cpu + envs * each.waiting
        steps = envs * each.steps
        return min(actors * steps / seconds, learner, means.cores / (cpu / steps + 1 / on_one_core))

    def fits(actors: int, envs: int) -> bool:
        further = chart.further_bytes or 0
        process = chart.process_bytes + chart.import_bytes + max(chart.first_bytes, further)
        # The evaluator builds as many as an actor.
        memory = (actors + 1) * (process + (envs - 1) * further)
        slow = (envs - 1) * (chart.further_seconds or 0) > _BUILD_SECONDS
        return memory <= _MEMORY_SHARE * means.free_memory and not slow

    most_actors = means.cores * (4 if waits and not apart else 1)
    sizes = (1,) if chart.kind == "vector" or chart.one_per_process else _ENVS if apart else _ENVS[:5]
    every = list(itertools.product(range(1, most_actors + 1), sizes))
    rates = {each: rate_of(*each) for each in every if each == (1, 1) or fits(*each)}
    best = max(rates.values())
    actors, envs = min(each for each, rate in rates.items() if rate >= _GOOD_ENOUGH * best)
    if chart.kind == "single" and not waits:  # While they are cheap, many envs make a more varied batch.
        cheap = (
            n for n in sizes if (actors, n) in rates and n * cost.computing / cost.steps < _ROUND_SECONDS
        )
        envs = max([envs, *(n for n in cheap if actors * n <= _ENVS[4])])

    if best < _GOOD_ENOUGH * max(rate_of(*each) for each in every):
        reason = "More would be faster, but would not fit in memory, or take too long to build."
    elif best >= 0.5 * learner:
        reason = f"The learner takes about {roughly(learner)} steps a second, and this keeps it busy."
    elif apart:
        reason = "The env mostly waits, so many instances can wait at once, each on a thread."
    elif waits:
        reason = "The env mostly waits and holds its actor up meanwhile, so there are more actors than cores."
    else:
        reason = "The env computes, so cores set the rate, and more envs in an actor would only take turns."
    if chart.kind == "vector":
        reason += " A vector env sets its own size."
    return Advice(actors, None if chart.kind == "vector" else envs, False, rates[actors, envs], reason)
