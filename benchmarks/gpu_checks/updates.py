"""The comparisons of tests/support/same_update.py, as rows."""

import functools
from collections.abc import Callable, Mapping

import torch

from gpu_checks.part import Checks, Finding, failure
from gpu_checks.report import FAILED, HELD, NOT_APPLICABLE
from greenroom_learner.networks.on_torch import precision
from support import same_update
from support.agreement import BFLOAT16, FLOAT32, TF32, Error
from support.same_update import Kind

Compare = Callable[[str, Kind], Error]

torch.set_num_threads(1)  # Other parts run beside this one.


def _kinds(quick: bool) -> dict[str, Kind]:
    return same_update.kinds(36 if quick else 84)


def on_both_devices(*, device: str, quick: bool) -> Checks:
    every, instead = _kinds(quick), "With torch's own kernels on the CPU"
    return {
        f"{algorithm} as on the CPU: {name}": functools.partial(
            _compare, compare, device, {name: kind}, FLOAT32, instead
        )
        for algorithm, compare, kinds in (
            ("PPO", same_update.ppo_on, every),
            ("SAC", same_update.sac_on, same_update.for_sac(every)),
        )
        for name, kind in kinds.items()
    }


def with_graphs(*, device: str, quick: bool) -> Checks:
    kinds, instead = same_update.for_graphs(_kinds(quick)), "With a stand-in for the graph"
    return {
        "PPO with CUDA graphs, against the plain path": lambda: _compare(
            same_update.ppo_with_graphs, device, kinds, FLOAT32, instead
        )
    }


def in_other_precisions(*, device: str, quick: bool) -> Checks:
    every, instead = _kinds(quick), "With the CPU's bfloat16"

    def tf32() -> Finding:
        if device == "cuda" and not precision.has_tf32(torch.device(device)):
            return NOT_APPLICABLE, "This card has no TF32."
        return _compare(same_update.ppo_in_tf32, device, every, TF32, "With a stand-in for TF32")

    return {
        "PPO in TF32, against float32": tf32,
        "PPO in bfloat16, against float32": lambda: _compare(
            same_update.ppo_in_bfloat16, device, every, BFLOAT16, instead
        ),
        "SAC in bfloat16, against float32": lambda: _compare(
            same_update.sac_in_bfloat16, device, same_update.for_sac_in_bfloat16(every), BFLOAT16, instead
        ),
    }


def _compare(compare: Compare, device: str, kinds: Mapping[str, Kind], limit: float, instead: str) -> Finding:
    """`instead` says what takes the GPU's place on a CPU."""
    errors, failures = [], []
    for name, kind in kinds.items():
        try:
            errors.append(compare(device, kind))
            print(f"{compare.__name__}, {name}: {errors[-1].share:.1e} in {errors[-1].array}")
        except Exception as error:
            failures.append(f"{name}: " * (len(kinds) > 1) + failure(error)[1])
    if failures:
        return FAILED, "; ".join(failures)
    found = f"the largest error is {_percent(max(errors).share)}"
    found += f" over {len(kinds)} networks" * (len(kinds) > 1) + f", and the limit is {limit:.0%}."
    return (NOT_APPLICABLE, f"{instead}, {found}") if device == "cpu" else (HELD, f"T{found[1:]}")


def _percent(share: float) -> str:
    return f"{share:.2%}" if share >= 1e-4 else "under 0.01%"
