"""`greenroom doctor` without a target: is the install sound, and as fast as this machine allows?"""

import os
from importlib.util import find_spec
from pathlib import Path

from greenroom._commands.doctor.install import packages, services
from greenroom._commands.doctor.printout import Printout, roughly
from greenroom_actor.jobs.check_env.findings import Finding
from greenroom_core.base.errors import GreenroomError
from greenroom_core.base.machine import ONE_THREAD
from greenroom_core.network.native import library


def examine_install(out: Printout, redis: str | None) -> None:
    out.show(*packages.check(), packages.check_compiled())
    try:
        _examine_machine(out, redis)
    except ImportError as error:
        out.show(Finding("FAIL", "Packages", f"An import failed, so the checks end here: {error}"))


def _examine_machine(out: Printout, redis: str | None) -> None:
    from greenroom._commands.doctor import hardware
    from greenroom._commands.doctor.install import speed, speed_check, trial
    from greenroom._commands.doctor.install.reference import REFERENCE

    machine = hardware.measure()
    out.show(*hardware.describe(machine))
    out.show(hardware.check_gpu())
    out.show(services.check_redis(redis))
    out.show(*services.check_docker())
    try:
        core = speed.measure()
    except GreenroomError as error:
        out.show(Finding("FAIL", "Arithmetic", str(error)))
        return
    text = (
        f"One core does {roughly(core.gflops)} GFLOPS in float32, and {roughly(core.calls_per_second)} NumPy "
        f"calls a second: {core.gflops / REFERENCE.gflops:.2f} and "
        f"{core.calls_per_second / REFERENCE.calls_per_second:.2f} times the reference, {REFERENCE.name}."
    )
    out.show(Finding("ok", "Arithmetic", text))
    busy = hardware.busy_cores()
    try:
        found = trial.run()
    except (GreenroomError, OSError) as error:
        out.show(Finding("FAIL", "CartPole", f"A short run failed.\n{error}"))
        return
    out.show(Finding("ok", "CartPole", f"A run of {trial.STEPS:,} steps finished."))
    threads = {name: value for name in ONE_THREAD if (value := os.environ.get(name, "1")) not in ("", "1")}
    seen = speed_check.Conditions(
        machine.cores, busy, machine.allowed, machine.quota, threads, _bytecode_cached(), bool(library.load())
    )
    out.show(*speed_check.compare(found, core, seen))


def _bytecode_cached() -> bool:
    """After the trial, which would have written the cache if it could."""
    specs = map(find_spec, ("greenroom_learner", "numpy", "gymnasium"))
    return all(Path(spec.cached).exists() for spec in specs if spec and spec.cached)
