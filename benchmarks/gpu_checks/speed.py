"""The learner's steps a second, beside SB3's on the same work."""

import dataclasses
import functools
import re

import update_times
from gpu_checks.part import Checks, Finding, failure
from gpu_checks.report import MEASURED
from support import same_update

_SECONDS = 2


def checks(*, device: str, quick: bool) -> Checks:
    return {
        f"The learner's steps a second: `{name}`": functools.partial(_measure, name, device, quick)
        for name in ("throughput", "table", "pong")
    }


def _measure(name: str, device: str, quick: bool) -> Finding:
    workload, seconds = update_times.WORKLOADS[name], 0 if quick else _SECONDS
    if quick:
        rows = workload.work.minibatch_steps // 16
        small = dataclasses.replace(workload.work, batch_steps=2 * rows, minibatch_steps=rows, epochs=1)
        workload = workload._replace(work=small)
    with same_update.heard() as lines:
        ours = update_times.greenroom(workload, device, seconds)
    same_update.refuse_dropped(lines)
    used = " and ".join(re.findall("TF32|CUDA graph", " ".join(lines))) or "float32"
    steps = workload.work.batch_steps
    found = f"Greenroom {steps / ours.seconds:,.0f} ({used} on {device})"
    try:
        theirs = update_times.sb3(workload, device, seconds)
    except Exception as error:
        outcome, cause = failure(error)
        return outcome, f"{found}. SB3 has no figure. {cause}"
    assert ours.work == theirs.work, f"Greenroom did {ours.work}, and SB3 did {theirs.work}"
    found += f", SB3 {steps / theirs.seconds:,.0f}: {theirs.seconds / ours.seconds:.2f} times as many."
    return MEASURED, found + " These sizes are too small to compare." * quick
