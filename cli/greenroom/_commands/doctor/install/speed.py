"""One core's speed at what a run mostly does. It counts CPU time, so other processes hardly change it."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from greenroom_core.base.errors import GreenroomError
from greenroom_core.base.machine import ONE_THREAD

_ROUNDS, _ROUND_SECONDS = 5, 0.03


@dataclass(frozen=True)
class Speed:
    gflops: float  # Of float32 matrix products.
    calls_per_second: float  # From Python into NumPy, on tiny arrays.


def measure() -> Speed:
    return Speed(*on_one_thread(__name__, "NumPy cannot multiply matrices"))


def on_one_thread(module: str, failure: str, asked: str = "") -> Any:
    """The JSON that a module prints. In a process of its own, since NumPy fixes its threads as it loads."""
    command = [sys.executable, "-P", "-m", module]
    done = subprocess.run(command, input=asked, env=os.environ | ONE_THREAD, capture_output=True, text=True)
    if done.returncode:
        raise GreenroomError(f"{failure} (status {done.returncode}).\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def _best_rate(work: Callable[[], object]) -> float:
    best = 0.0
    for _ in range(_ROUNDS):
        started, times = time.process_time(), 0
        while (seconds := time.process_time() - started) < _ROUND_SECONDS:
            work()
            times += 1
        best = max(best, times / seconds)
    return best


def _main() -> None:
    import numpy as np

    side, repeats = 256, 100
    square, small = np.full((side, side), 0.5, np.float32), np.ones(16, np.float32)
    product = np.empty_like(square)

    def calls() -> None:
        for _ in range(repeats):
            np.tanh(small * small + small).sum()

    products = _best_rate(lambda: np.matmul(square, square, out=product))
    print(json.dumps([products * 2 * side**3 / 1e9, _best_rate(calls) * 4 * repeats]))


if __name__ == "__main__":
    _main()
