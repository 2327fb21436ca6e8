"""The memory of a whole run on a big table: the peak of the summed PSS of all its processes. Linux only.

PSS shares each page among the processes that map it, so the table counts once. Run it alone: another process
with torch loaded would take a share of that library. It needs about 3 GB of temporary disk.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from harness import ENVIRONMENT, HERE, print_header, print_row, sets

EXAMPLES = HERE.parent / "examples"


def pss(root: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def peak_megabytes(folder: Path, *arguments: object) -> float:
    log, peak = folder / "output.log", 0
    environment = ENVIRONMENT | {"XDG_CACHE_HOME": str(folder / "cache")}
    with log.open("wb") as output:
        command = [sys.executable, *map(str, arguments)]
        with subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process:
            root = psutil.Process(process.pid)
            while process.poll() is None:
                peak = max(peak, pss(root))
                time.sleep(0.2)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{log.read_text()}")
    return peak / 1e6


def train(folder: Path, table: Path, actors: int, envs: int, steps: int) -> float:
    settings = [f"env_args.path={json.dumps(str(table))}", f"env_args.envs={envs}"]
    return peak_megabytes(
        folder,
        *("-m", "greenroom", "train", EXAMPLES / "table.toml", "--device", "cpu"),
        *("--actors", actors, "--steps", steps, "--out", tempfile.mkdtemp(dir=folder)),
        *sets(*settings),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=600_000)
    parser.add_argument("--columns", type=int, default=300)
    parser.add_argument("--steps", type=int, default=300_000, help="enough to touch most of the table")
    parser.add_argument("--formats", nargs="+", choices=["npy", "csv"], default=["npy", "csv"])
    parser.add_argument("--shapes", nargs="+", default=["1x16", "2x64", "4x16"], metavar="ACTORSxENVS")
    given = parser.parse_args()

    print(f"{given.rows:,} x {given.columns} float32 is {given.rows * given.columns * 4 / 1e6:.0f} MB.\n")
    print_header("File", "Work", "Peak PSS, MB")
    for suffix in given.formats:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            table = folder / f"table.{suffix}"
            size = ("--rows", given.rows, "--columns", given.columns)
            peak_megabytes(folder, EXAMPLES / "table_env.py", table, *size)
            started = time.monotonic()
            peak = peak_megabytes(
                folder, "-c", "import greenroom, sys; greenroom.load_table(sys.argv[1])", table
            )
            print_row(f".{suffix}", f"the first load, {time.monotonic() - started:.0f} s", f"{peak:.0f}")
            for shape in given.shapes:
                actors, envs = map(int, shape.split("x"))
                peak = train(folder, table, actors, envs, given.steps)
                print_row(f".{suffix}", f"training, actors x envs = {actors} x {envs}", f"{peak:.0f}")


if __name__ == "__main__":
    main()
