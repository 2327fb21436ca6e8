"""Runs tests with the lowest versions that pyproject.toml allows: lowest.py PART[,PART...] [pytest's options]

Each part has an environment of its own, which is removed afterwards.
"""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parent.parent
DECLARED = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PYTEST = ("hypothesis", "pytest", "pytest-xdist")
EXTRAS = ("atari", "bench", "pettingzoo", "report", "tables", "unity", "video")


@dataclass(frozen=True)
class Part:
    tests: tuple[str, ...]
    extras: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()  # In the newest versions that go with the rest.


# Between them they use each dependency but torch.
QUICK = (
    "tests/actor/pools/test_pools.py",
    "tests/cli/tables/test_text.py",
    "tests/core/runs/test_checkpoint.py",
    "tests/core/settings/test_settings.py",
    "tests/core/settings/test_trainer_file.py",
    "tests/core/spaces/test_spaces.py",
    *(f"tests/core/wire/test_{name}.py" for name in ("causes", "codec", "limits", "streams")),
    *(f"tests/core/wire/test_redis_{name}.py" for name in ("link", "url")),
    "tests/system/reporting/test_display.py",
    "tests/system/reporting/test_insight.py::test_a_run_on_one_simulator_says_so_everywhere",
    "tests/system/training/test_train.py::test_cartpole_is_solved_and_its_folder_records_the_run",
)
EXPORTS = ("tests/system/policies/test_export.py", "tests/system/release/test_formats.py")
MINARI = "tests/system/recordings/test_minari.py"
TRACKERS = "tests/system/reporting/test_trackers.py"
# These need later versions than Greenroom does.
LEFT_OUT = (
    "tests/core/envs/test_envs.py",  # Its env gives Discrete a dtype.
    "tests/core/wire/test_limits.py::test_grpc_knows_every_option",  # One, to save memory, is recent.
)
PARTS = {
    "light": Part(QUICK, ("report", "video"), without=("torch",), tools=("tensorboard",)),
    "torch": Part(
        ("tests", *(f"--ignore={path}" for path in (*EXPORTS, MINARI, TRACKERS))),
        EXTRAS,
        tools=("auditwheel", "build", "ipykernel", "nbclient", "optuna", "pip", "tensorboard"),
    ),
    "onnx": Part(EXPORTS, (*EXTRAS, "onnx")),  # This extra needs a later torch.
    "minari": Part((MINARI,), ("minari",), without=("torch",)),  # And this one a later NumPy.
    "trackers": Part(
        (TRACKERS, "tests/trackers"),
        ("mlflow", "wandb"),
        without=("protobuf", "torch"),  # W&B needs a later protobuf.
        tools=("alembic", "flask", "flask-cors", "sqlalchemy<2.1"),  # For that old MLflow's server.
    ),
}


def requirements(part):
    project = DECLARED["project"]
    lines = [*DECLARED["build-system"]["requires"], *project["dependencies"]]
    lines += [line for extra in part.extras for line in project["optional-dependencies"][extra]]
    return [each for each in map(Requirement, lines) if each.name not in part.without]


def floors(wanted):
    """Where a package is named twice, the higher one holds."""
    found = {}
    for each in wanted:
        (floor,) = (Version(limit.version) for limit in each.specifier if limit.operator == ">=")
        name = canonicalize_name(each.name)
        found[name] = max(floor, found.get(name, floor))
    return found


def uv(*arguments, given=None):
    """It does not read pip's settings, so it is told of a mirror."""
    ask = [sys.executable, "-m", "pip", "config", "get", "global.index-url"]
    index = (
        os.environ.get("PIP_INDEX_URL") or subprocess.run(ask, capture_output=True, text=True).stdout.strip()
    )
    env = ({"UV_DEFAULT_INDEX": index} if index else {}) | dict(os.environ)
    command = [sys.executable, "-m", "uv", "--quiet", *arguments]
    subprocess.run(command, input=given, text=True, cwd=ROOT, env=env, check=True)


def install(part, folder):
    wanted, lock = requirements(part), folder / "lowest.txt"
    uv("venv", "--python", sys.executable, folder)
    resolve = ("compile", "-", "--resolution", "lowest-direct", "--python", folder, "--output-file", lock)
    uv("pip", *resolve, given="\n".join(map(str, wanted)))
    chosen = dict(re.findall(r"^([\w.-]+)==(\S+)", lock.read_text(), re.MULTILINE))
    for name, floor in floors(wanted).items():
        if Version(chosen[name]) != floor:  # Then the floor itself would go untested.
            sys.exit(f"pyproject.toml allows {name} {floor}, but the lowest that installs is {chosen[name]}.")
    pinned = ("--constraint", "constraints.txt")
    uv("pip", "install", "--python", folder, *pinned, *PYTEST)
    uv("pip", "install", "--python", folder, "--requirement", lock, *part.tools)
    uv("pip", "install", "--python", folder, "--no-deps", "--editable", ".")


def main(names, *options):
    for name in names.split(","):
        print(f"Testing the lowest versions: {name}.", flush=True)
        # Beside .venv, so that uv can link its files and need not copy them.
        with tempfile.TemporaryDirectory(prefix="lowest-", dir=sys.prefix) as folder:
            install(PARTS[name], Path(folder))
            pytest = [Path(folder, "bin", "python"), "-m", "pytest", "--numprocesses=3", "--dist=worksteal"]
            pytest += [f"--deselect={each}" for each in LEFT_OUT]
            if status := subprocess.run([*pytest, *PARTS[name].tests, *options], cwd=ROOT).returncode:
                return status
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
