"""Times `make demo` in a fresh clone, and `pip install torch` in a fresh virtual environment.

The demo's time includes the clone, its virtual environment and training. torch's is that of pip alone.
Neither uses pip's cache. It clones the last commit, and needs only the standard library.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
AIM = 1 / 3
# A newcomer has Python's usual bytecode cache, and does not come from another make.
_UNUSUAL = ("PYTHONDONTWRITEBYTECODE", "PYTHONPATH", "MAKEFLAGS", "MFLAGS", "MAKELEVEL")
ENVIRONMENT = {key: value for key, value in os.environ.items() if key not in _UNUSUAL}
ENVIRONMENT |= {"PIP_NO_CACHE_DIR": "1"}


def seconds_of(*command: str | Path, cwd: Path) -> float:
    started = time.monotonic()
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return time.monotonic() - started


def megabytes(folder: Path) -> float:
    return sum(each.lstat().st_size for each in folder.rglob("*")) / 1e6


def demo(folder: Path) -> float:
    seconds = seconds_of("git", "clone", "--no-local", ROOT, "clone", cwd=folder)
    seconds += seconds_of("make", "demo", f"PYTHON={sys.executable}", cwd=(clone := folder / "clone"))
    (path,) = clone.glob("runs/*/summary.json")
    if (score := json.loads(path.read_text())["eval_return"]) < 475:
        sys.exit(f"The demo scored only {score}.")
    print(f"git clone, make demo  {seconds:6.1f} s  {megabytes(clone / '.venv'):6,.0f} MB", flush=True)
    return seconds


def torch(folder: Path) -> float:
    seconds_of(sys.executable, "-m", "venv", "venv", cwd=folder)
    seconds = seconds_of(folder / "venv/bin/pip", "install", "torch", cwd=folder)
    print(f"pip install torch     {seconds:6.1f} s  {megabytes(folder / 'venv'):6,.0f} MB", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--demo-only", action="store_true", help="spares the download of torch")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="greenroom-") as folder:
        ours = demo(Path(folder))
        if not options.demo_only:
            print(f"The demo takes {ours / torch(Path(folder)):.2f} of torch's time. The aim is {AIM:.2f}.")


if __name__ == "__main__":
    main()
