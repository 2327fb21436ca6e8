"""What sets a run's pace, the one change that would help, and by about how much. It does no I/O.

Take the time of a batch as 1. The learner works for a share of it, and so does each actor. They overlap, so
after a change a batch shrinks as the longer of the two does. It can never take less than the CPU time that it
needs, spread over the cores.

A learner that replays fills its spare time with further gradient steps. Only the time for those that it owes
can hold actors up, so only that counts as its share.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from greenroom_core.base.text import count
from greenroom_learner.algorithms.algorithm import Remedies, ReplayPace

_WORTHWHILE = 1.15
_MOST_GROWTH = 16  # Further than that, the estimate is a guess.
_FULL_CORES = 0.9  # What processes that wait for each other get out of a machine.
STARVED = 0.2  # Of the time, spent waiting for a core.
_OTHERS_SHARE = 0.2  # Of the cores.
_RESTING = 0.8  # A learner that replays is less busy than this only at its highest ratio.
_FEW_ENVS, _ENOUGH_ENVS = 8, 16
_COST_OF_MORE_ROWS = 0.04  # What each further env adds to the inference of a small network.


@dataclass(frozen=True)
class Facts:
    """Times are shares of the recent past. Those of actors are their mean."""

    updating: float
    gradient: float  # A part of `updating`.
    env: float
    simulator: float
    lease: float
    inference: float
    transport: float  # Encoding, messages, and waiting for weights that a grant has named.
    actors: int
    envs: int  # Per actor, as envs_per_actor counts them: a world or a simulator is one.
    rows: int  # Per actor, as the policy sees them: each agent is one.
    instances: int  # Of the simulators.
    simulator_busy: float  # As their hosts say; 0 if they do not.
    load: float | None  # The share of the cores in use, if every process is on this machine.
    learner_load: float  # The learner's part of it.
    batch_steps: int
    max_lag: int
    remedies: Remedies
    on_gpu: bool
    small_network: bool
    worth_a_gpu: bool = False
    envs_fixed: bool = False  # envs_per_actor would not put more into an actor.
    learner_starved: float = 0.0
    actors_starved: float = 0.0
    machines_busy: float = 0.0  # The share of the cores in use where the actors are; 0 if they do not say.
    cores: int = 1
    other_cores: float = 0.0  # That other programs use on the learner's machine.
    other_names: tuple[str, ...] = ()
    pace: ReplayPace | None = None  # If the learner replays.
    replay_ratio: float = 0.0
    for_slow_env: str = ""  # The advice to use another algorithm, if the env's speed calls for one.
    scale_command: str = ""  # In a cluster, what sets the number of containers to the N at its end.
    processes: int = 1  # Actors in a container.

    @property
    def streams(self) -> bool:
        """Whether the learner trains beside the actors, with no batch to wait for."""
        return bool(self.pace and self.max_lag)

    @property
    def owed(self) -> "Facts":
        """The same without the gradient steps that the learner takes only because it has the time."""
        if not (self.pace and self.streams and self.replay_ratio > self.pace.least):
            return self
        part = self.pace.least / self.replay_ratio
        spare = self.learner_load * (1 - part)  # The learner may share the actors' machine.
        return replace(
            self,
            updating=self.updating * part,
            gradient=self.gradient * part,
            load=self.load and max(0, self.load - spare),
            machines_busy=max(0, self.machines_busy - spare),
            learner_load=self.learner_load * part,
        )

    @property
    def acting(self) -> float:
        return self.env + self.simulator + self.lease + self.inference + self.transport

    def gain(self, updating: float, acting: float, cpu_saved: float = 0.0) -> float:
        """How many times as fast the run would be with these shares."""
        before, after = (
            max(shares) if self.max_lag else sum(shares)
            for shares in ((self.updating, self.acting), (updating, acting))
        )
        return 1 / max(after / before, self.least_period - cpu_saved, 1e-3)

    @property
    def lacks_cores(self) -> bool:
        """Whether the machines of actors that somebody else started have no room for more of them."""
        crowded = self.actors_starved >= STARVED or self.machines_busy * _WORTHWHILE > _FULL_CORES
        return self.load is None and crowded

    @property
    def least_period(self) -> float:
        return min(1, (self.load or 0) / _FULL_CORES)


@dataclass(frozen=True)
class Verdict:
    bottleneck: str
    finding: str
    advice: str
    gain: float | None = None
    change: Mapping[str, float] | None = None  # The advice as settings, or a host's `instances`.

    def __str__(self) -> str:
        return f"{self.finding} {self.advice}"


def find_verdict(facts: Facts) -> Verdict:
    by_actors = facts.acting > facts.owed.updating
    starved = facts.actors_starved if by_actors else facts.learner_starved
    if starved >= STARVED and facts.other_cores >= _OTHERS_SHARE * facts.cores:
        return _for_other_load(facts, starved, "actors wait" if by_actors else "the learner waits")
    found = _for_the_run(facts)
    if facts.for_slow_env and found.bottleneck in ("env", "simulator"):
        found = replace(found, advice=f"{found.advice} {facts.for_slow_env}")
    if by_actors and starved >= STARVED and facts.load is None:
        crowded = f" They also wait for a core {starved:.0%} of the time: their machines have too much to do."
        return replace(found, finding=found.finding + crowded)
    return found


def _for_other_load(facts: Facts, starved: float, who: str) -> Verdict:
    names = f" ({', '.join(facts.other_names)})" if facts.other_names else ""
    gain = 1 / max(1 - starved, 1 - facts.other_cores / facts.cores, 1 / _MOST_GROWTH)
    return Verdict(
        "machine",
        f"Other programs{names} use {min(facts.other_cores, facts.cores):.1f} of this machine's "
        f"{count(facts.cores, 'core')}, so {who} for one {starved:.0%} of the time.",
        f"Without that other load, the run would have {_times(gain)}.",
        gain,
    )


def _for_the_run(facts: Facts) -> Verdict:
    busier = max(facts.updating, facts.acting) / (facts.updating + facts.acting)
    overlap, pace = 1 / max(busier / _FULL_CORES, facts.least_period), facts.pace
    setting, value = (pace.most_setting, 2 * pace.most) if pace else (facts.remedies.lag_setting, 1)
    if facts.max_lag == 0 and setting and overlap >= 1.3:
        return Verdict(
            "learner" if facts.updating >= facts.acting else _slowest_part(facts),
            f"The learner works {facts.updating:.0%} of the time and actors {facts.acting:.0%}, in turn.",
            f"With {setting} = {value:g} they work at once, for {_times(overlap)}.",
            overlap,
            {setting: value},
        )
    owed = facts.owed
    if owed.updating + facts.acting < 0.6:
        return _for_trips(owed)
    if owed.updating >= facts.acting:
        return _for_replaying_learner(owed, facts.pace) if facts.pace else _for_learner(facts)
    part = _slowest_part(facts)
    found = _for_simulator(owed) if part == "simulator" else _for_actors(owed, part)
    return replace(found, finding=f"{found.finding} {_spare_time(facts)}".rstrip())


def _spare_time(facts: Facts) -> str:
    """What the learner does while actors set the pace."""
    gpu = "A faster GPU" if facts.on_gpu else "A GPU"
    idle = f"{gpu} will not help: the learner idles {1 - facts.updating:.0%} of the time"
    if not (facts.pace and facts.streams and facts.replay_ratio):
        return f"{idle}." * (facts.updating <= 0.5)
    if facts.updating <= _RESTING:
        return f"{idle}, since it rests after {_for_each_step(facts.pace.most)} ({facts.pace.most_setting})."
    return (
        f"The learner has time for {_for_each_step(facts.replay_ratio)}, and a higher rate would lower that."
    )


def _for_each_step(ratio: float) -> str:
    shown = f"{ratio:.3g}" if ratio < 1 else f"{round(ratio, 1):g}"
    return f"{shown} gradient step{'s' * (shown != '1')} for each env step"


def _slowest_part(facts: Facts) -> str:
    parts = {
        "env": facts.env,
        "simulator": facts.simulator + facts.lease,
        "inference": facts.inference,
        "network": facts.transport,
    }
    return max(parts, key=lambda part: parts[part])


def _times(gain: float) -> str:
    return f"about {gain:.{0 if gain >= 5 else 1}f} times the rate"


def _for_trips(facts: Facts) -> Verdict:
    working = facts.updating + facts.acting
    gain, batch = 1 / max(working + (1 - working) / 4, facts.least_period), 4 * facts.batch_steps
    finding = (
        f"Actors work only {facts.acting:.0%} of the time, although the learner keeps up."
        if facts.streams
        else f"The learner works only {facts.updating:.0%} of the time and actors {facts.acting:.0%}."
    ) + " The rest goes on the trips of credit and steps between them."
    if not (setting := facts.remedies.batch_setting):
        return Verdict("network", finding, "A shorter link would help.")
    text = f"{setting} = {batch} makes a quarter as many, for {_times(gain)}. So would a shorter link."
    return Verdict("network", finding, text, gain, {setting: batch})


def _for_learner(facts: Facts) -> Verdict:
    finding = (
        f"The learner sets the pace: it is busy {facts.updating:.0%} of the time, and actors "
        f"{facts.acting:.0%}, so more actors will not help."
    )
    most = facts.gain(0, facts.acting, facts.learner_load)
    hardware = "more GPUs, under torchrun," if facts.on_gpu else "a GPU"
    other = f" With {hardware} it could be at most {_times(most)}." * facts.worth_a_gpu
    if not (lighter := facts.remedies.lighter_update):
        return Verdict("learner", finding, f"{facts.remedies.without_lighter_update}{other}")
    saved = facts.gradient * lighter.saved
    gain = facts.gain(facts.updating - saved, facts.acting, facts.learner_load * saved / facts.updating)
    if gain < _WORTHWHILE:
        return Verdict(
            "learner", finding, f"The rest is nearly as busy, so no one change would gain much.{other}"
        )
    text = f"{lighter.setting} = {lighter.value} gives {_times(gain)}, and learns less from each step.{other}"
    return Verdict("learner", finding, text, gain, {lighter.setting: lighter.value})


def _for_replaying_learner(facts: Facts, pace: ReplayPace) -> Verdict:
    finding = (
        f"The learner sets the pace: it must take {_for_each_step(pace.least)}, so actors work only "
        f"{facts.acting:.0%} of the time, and more of them will not help."
    )
    most = facts.gain(0, facts.acting, facts.learner_load)
    gpu = f" With a GPU it could be at most {_times(most)}." * (facts.worth_a_gpu and not facts.on_gpu)
    gain = facts.gain(facts.updating - facts.gradient / 2, facts.acting, facts.learner_load / 2)
    if gain < _WORTHWHILE:
        return Verdict(
            "learner", finding, f"The rest is nearly as busy, so no one change would gain much.{gpu}"
        )
    text = (
        f"{pace.least_setting} = {pace.least / 2:g} gives {_times(gain)}, but learns less from each step, so "
        f"the run may need more of them.{gpu}"
    )
    return Verdict("learner", finding, text, gain, {pace.least_setting: pace.least / 2})


def _for_simulator(facts: Facts) -> Verdict:
    instances = max(1, facts.instances)
    busy = facts.simulator_busy or min(1, facts.simulator * facts.actors / instances)
    which = "the one simulator is" if instances == 1 else f"the {instances} simulators are"
    if busy < 0.6 and instances > facts.actors * facts.envs:
        actors = math.ceil(instances / facts.envs)
        gain = facts.gain(facts.updating, facts.acting * facts.actors / actors)
        finding = f"The actors hold fewer leases than there are instances, so {which} {busy:.0%} busy."
        return Verdict(
            "simulator", finding, f"{actors} actors give {_times(gain)}.", gain, {"actors": actors}
        )
    finding = f"More actors will not help: {which} {busy:.0%} busy"
    finding += "." if busy >= 0.6 else ", and each step also waits for its trip to an actor and back."
    gain = facts.gain(facts.updating, facts.acting / 2)
    if gain < _WORTHWHILE:
        return Verdict("simulator", finding, "More instances would help little, unless on another machine.")
    text = f"With {2 * instances} instances (greenroom simulator --instances) it is {_times(gain)}."
    return Verdict("simulator", finding, text, gain, {"instances": 2 * instances})


def _for_actors(facts: Facts, part: str) -> Verdict:
    finding = {
        "env": f"The env sets the pace: actors spend {facts.env:.0%} of their time in it.",
        "inference": f"Inference sets the pace: actors spend {facts.inference:.0%} of their time on it.",
        "network": f"Transport sets the pace: actors spend {facts.transport:.0%} of their time on it.",
    }[part]
    options = [_more_actors(facts, part, finding)]
    if (
        facts.small_network
        and facts.envs == facts.rows < _FEW_ENVS
        and not (facts.envs_fixed or facts.instances)
    ):
        per_call, ratio = facts.inference + facts.transport, facts.envs / _ENOUGH_ENVS
        saved = per_call * (1 - ratio * (1 + _COST_OF_MORE_ROWS * (_ENOUGH_ENVS - facts.envs)))
        actors_load = (facts.load or 0) - facts.learner_load
        gain = facts.gain(facts.updating, facts.acting - saved, actors_load * saved / facts.acting)
        if gain >= _WORTHWHILE:
            text = f"With --envs-per-actor {_ENOUGH_ENVS}, one call serves more envs, for {_times(gain)}."
            options.append(Verdict(part, finding, text, gain, {"envs_per_actor": _ENOUGH_ENVS}))
    # More envs need no further core, so they come first unless actors would gain far more.
    return options[-1] if (options[-1].gain or 0) >= 2 else max(options, key=_gain_here)


def _gain_here(option: Verdict) -> float:
    return (option.gain or 0) * bool(option.change)


def _more_actors(facts: Facts, part: str, finding: str) -> Verdict:
    # A batch must still give every env a few steps.
    room = math.inf if facts.streams else facts.batch_steps / (4 * facts.actors * facts.rows)
    room = min(_MOST_GROWTH, room)
    keeps_up = min(room, facts.acting / max(facts.updating, 1e-3))
    growth = min(keeps_up, facts.acting / max(facts.least_period, 1e-3))
    actors = max(facts.actors + 1, round(facts.actors * growth))
    gain = facts.gain(facts.updating, facts.acting * facts.actors / actors)
    if min(gain, room) >= _WORTHWHILE and not facts.lacks_cores:
        change = {"actors": actors}
        if facts.instances:  # An instance serves one actor at a time.
            change["envs_per_actor"] = math.ceil(facts.instances / actors)
        elif not facts.envs_fixed:
            change["envs_per_actor"] = facts.envs
        options = " ".join(f"--{key.replace('_', '-')} {value}" for key, value in change.items())
        if facts.scale_command:  # Its new actors get as many envs as the others have.
            options = f"`{facts.scale_command.removesuffix('N')}{math.ceil(actors / facts.processes)}`"
            if (envs := change.get("envs_per_actor", facts.envs)) != facts.envs:
                options += f" with --envs-per-actor {envs}"
        if 0 < facts.instances < actors:
            change["instances"] = actors
            options += f", with {actors} instances of the simulator (greenroom simulator --instances),"
        where = ", on cores that are free" if facts.load is None else ""
        text = f"More actors will help, up to {actors}{where}: {options} gives {_times(gain)}."
        return Verdict(part, finding, text, gain, change)
    if room < _WORTHWHILE:
        batch = facts.remedies.batch_setting or "batch"
        return Verdict(part, finding, f"More actors will help only with a larger {batch}.")
    if keeps_up < _WORTHWHILE:
        return Verdict(part, finding, "The learner is nearly as busy, so no one change would gain much.")
    more = count(math.ceil(facts.actors * (keeps_up - 1)), "more actor")
    full = "The actors' cores are full" if facts.load is None else "This machine's cores are full"
    text = f"{full}. On another machine, {more} would give up to {_times(keeps_up)}."
    return Verdict(part, finding, text, keeps_up)
