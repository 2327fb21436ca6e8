"""Whether a trial was as fast as its machine allows. Nothing here measures anything."""

from dataclasses import dataclass

from greenroom._commands.doctor.install.reference import REFERENCE
from greenroom._commands.doctor.install.speed import Speed
from greenroom._commands.doctor.install.trial import Trial
from greenroom._commands.doctor.printout import roughly
from greenroom_actor.jobs.check_env.findings import Finding

ARITHMETIC_SHARE = 0.35  # Of the trial's time on the reference machine. The rest is calls.
_SLOW_RATE, _SLOW_START = 1.5, 2.0  # Short runs on one machine differ by less.


@dataclass(frozen=True)
class Conditions:
    cores: int
    busy_cores: float  # By other processes, of those that the affinity mask allows.
    allowed_cores: int
    quota: float | None
    thread_variables: dict[str, str]  # Those that are not 1.
    bytecode_cached: bool
    compiled: bool


def expect(speed: Speed, cores: int) -> Trial:
    """The trial has one actor and a learner, so cores beyond two add nothing. Starting is all Python."""
    arithmetic, calls = REFERENCE.gflops / speed.gflops, REFERENCE.calls_per_second / speed.calls_per_second
    slower = ARITHMETIC_SHARE * arithmetic + (1 - ARITHMETIC_SHARE) * calls
    if cores > 1:
        return Trial(REFERENCE.steps_per_second / slower, REFERENCE.startup_seconds * calls)
    return Trial(REFERENCE.one_core_steps_per_second / slower, 2 * REFERENCE.startup_seconds * calls)


def compare(trial: Trial, speed: Speed, seen: Conditions) -> list[Finding]:
    expected = expect(speed, seen.cores)
    rate = f"{roughly(trial.steps_per_second)} steps a second, "
    rate += f"where {roughly(expected.steps_per_second)} are due"
    start = f"{trial.startup_seconds:.1f} s, where {expected.startup_seconds:.1f} s is due"
    causes = _causes(seen)
    uncached = [
        "Python has no bytecode cache, so each process compiles its modules: unset PYTHONDONTWRITEBYTECODE, "
        "or run `python -m compileall` on the install."
    ] * (not seen.bytecode_cached)
    in_numpy = ["The C code is not in use, and the reference had it."] * (not seen.compiled)
    return [
        _finding(
            "Rate", rate, expected.steps_per_second / trial.steps_per_second, _SLOW_RATE, in_numpy + causes
        ),
        _finding(
            "Start-up",
            start,
            trial.startup_seconds / expected.startup_seconds,
            _SLOW_START,
            uncached + causes,
        ),
    ]


def _finding(topic: str, figures: str, slower: float, limit: float, causes: list[str]) -> Finding:
    if slower < limit:
        return Finding("ok", topic, f"Right for this machine: {figures}.")
    why = "".join(f"\n- {cause}" for cause in causes)
    why = f"Likely causes:{why}" if why else "No cause shows. Try again: a busy host or disk can do this."
    return Finding("warn", topic, f"{slower:.1f} times slower than expected: {figures}. {why}")


def _causes(seen: Conditions) -> list[str]:
    causes, allowed = [], seen.allowed_cores
    if allowed - seen.busy_cores < min(seen.cores, 2) - 0.3:
        causes.append(f"Other processes keep {seen.busy_cores:.1f} of the {allowed} cores busy.")
    if seen.quota and seen.quota < min(allowed, 3):  # With the evaluator, a run has three processes.
        causes.append(f"A CPU quota of {seen.quota:g} pauses the run whenever it is used up.")
    if seen.thread_variables:
        names = ", ".join(f"{name}={value}" for name, value in seen.thread_variables.items())
        causes.append(f"With {names}, each process's threads compete for cores. Unset that.")
    return causes
