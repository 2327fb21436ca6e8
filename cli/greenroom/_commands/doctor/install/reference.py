"""The machine that others are compared with. `python benchmarks/reference.py` prints these figures."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reference:
    name: str
    gflops: float
    calls_per_second: float
    steps_per_second: float  # Of the trial.
    one_core_steps_per_second: float
    startup_seconds: float


REFERENCE = Reference(
    name="two shared AMD EPYC cores",
    gflops=97,
    calls_per_second=1_400_000,
    steps_per_second=28_900,
    one_core_steps_per_second=18_800,
    startup_seconds=1.15,
)
