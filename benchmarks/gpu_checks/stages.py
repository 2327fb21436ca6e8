"""The parts of the check, in their order, with the time that they may take."""

from typing import NamedTuple


class Part(NamedTuple):
    """`checks` is "module:function". That takes `device`, `quick` and the `arguments`, and gives `Checks`."""

    name: str
    checks: str
    arguments: tuple[str, ...] = ()


class Stage(NamedTuple):
    """Its parts run at the same time."""

    seconds: int
    parts: list[Part]


DEVICE = Part("device", "gpu_checks.machine:checks")
# They add up to 7.5 minutes. The first also pays for reading torch and cuDNN from a cold disk.
STAGES = [
    Stage(90, [DEVICE]),
    Stage(
        260,
        [
            Part("ppo-runs", "gpu_checks.tests:checks", ("test_ppo_runs.py",)),
            Part("sac-runs", "gpu_checks.tests:checks", ("test_sac_runs.py",)),
            Part("learner", "gpu_checks.tests:checks", ("test_learner.py",)),
            Part("updates", "gpu_checks.updates:on_both_devices"),
            Part("graphs", "gpu_checks.updates:with_graphs"),
            Part("precisions", "gpu_checks.updates:in_other_precisions"),
            Part("batched", "gpu_checks.batched:checks"),
        ],
    ),
    Stage(100, [Part("speed", "gpu_checks.speed:checks")]),
]
CHOICES = [part.name for stage in STAGES for part in stage.parts if part is not DEVICE]
