"""A short real run, the same on every machine."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from greenroom._api.train import train
from greenroom_core.base.errors import GreenroomError

STEPS = 30_720


@dataclass(frozen=True)
class Trial:
    steps_per_second: float
    startup_seconds: float


def run() -> Trial:
    with tempfile.TemporaryDirectory(prefix="greenroom-") as scratch:
        summary = train(
            "CartPole-v1", out=Path(scratch, "run"), quiet=True, steps=STEPS, seed=1, actors=1, device="cpu"
        ).summary
    if summary["status"] != "finished":
        raise GreenroomError(f"It ended as {summary['status']}.")
    return Trial(summary["steps_per_second"], summary["startup_seconds"])
