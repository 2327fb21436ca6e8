"""Times one update on the CPU, on a GPU with each speed-up, and in SB3. See docs/guides/gpus.md."""

import argparse
import dataclasses
import logging

import torch

import update_times
from greenroom_core.base.machine import usable_cores
from greenroom_learner.devices import device
from harness import print_header, print_row
from update_times import WORKLOADS, Workload

WAYS = {
    "float32": {"precision": "float32", "cuda_graphs": False},
    "TF32": {"cuda_graphs": False},
    "TF32 and graphs, the default": {},
    "bfloat16 and graphs": {"precision": "bfloat16"},
}
SIZES = [(64, 64), (64, 256), (128, 256), (256, 64), (256, 256), (512, 64), (512, 256), (64, 1024)]


def ours(workload: Workload, on: str, seconds: float, **way: object) -> float:
    return 1000 * update_times.greenroom(workload, on, seconds, **way).seconds


def row(*cells: object) -> None:
    print_row(*(f"{cell:,.1f}" if isinstance(cell, float) else cell for cell in cells))


def header(*titles: str) -> None:
    print()
    print_header(*titles)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cpu tries the script itself")
    parser.add_argument("--only", nargs="+", choices=[*WORKLOADS, "widths"], default=[*WORKLOADS, "widths"])
    parser.add_argument("--seconds", type=float, default=1, help="the least that each figure is timed for")
    given = parser.parse_args()
    on, seconds = given.device, given.seconds
    logging.basicConfig()  # A speed-up that is dropped says so.
    print(
        f"{device.choose(on).remark or on}, {usable_cores()} cores, torch {torch.__version__}. Milliseconds."
    )
    header("Workload", "CPU", *WAYS, "SB3", "The default's lead over SB3")
    for name in filter(WORKLOADS.get, given.only):
        workload = WORKLOADS[name]
        times = [ours(workload, on, seconds, **way) for way in WAYS.values()]
        peer = 1000 * update_times.sb3(workload, on, seconds).seconds if workload.memory == "none" else ""
        row(f"`{name}`", ours(workload, "cpu", seconds), *times, peer, peer and peer / times[2])
    if "widths" in given.only:
        header("Hidden layers", "Minibatch", "CPU", "GPU")
        default = WORKLOADS["default"]
        for width, rows in SIZES:
            sizes = {"hidden": [width] * 2, "batch_steps": 8 * rows, "minibatch_steps": rows}
            workload = default._replace(work=dataclasses.replace(default.work, **sizes))
            row(f"{width}x{width}", rows, *(ours(workload, each, seconds) for each in ("cpu", on)))


if __name__ == "__main__":
    main()
