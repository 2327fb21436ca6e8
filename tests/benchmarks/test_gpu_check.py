"""How `make gpu-check` fails. `.ci/run` rehearses the whole of it."""

import importlib
import sys
import time
from pathlib import Path

import pytest

from support.processes import ROOT, alive, wait_until

SCRIPT = ROOT / "benchmarks" / "gpu_check.py"


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPT.parent)
    return lambda name: importlib.import_module(f"gpu_checks.{name}")


def test_a_part_that_fails_crashes_or_hangs_costs_only_its_own_rows(module, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    faults, part = ["raises", "lacks", "killed", "leaves", "hangs"], module("stages").Part
    report, running = module("report").Report(tmp_path, [*faults, "absent"]), module("running")
    parts = [part(each, "failing_parts:checks", (each, str(tmp_path / each))) for each in faults]
    parts.append(part("absent", "no_such_part:checks"))

    class Deadline:
        """It passes once only the hang is left, however slow this machine is."""

        def __gt__(self, now):
            waiting = (
                not (tmp_path / "hangs").exists() or (tmp_path / "log.txt").read_text().count("It took") < 5
            )
            return waiting and now < started + 50

    started = time.monotonic()
    running.run(parts, {}, Deadline(), report)
    table = (tmp_path / "table.md").read_text()
    for line in (
        *(f"| before {each} | held |" for each in faults),
        r"| raises | **failed** | RuntimeError: CUDA out of memory \| twice |",
        "| after raises | held |",
        "| lacks | **not run** | This Python lacks the module no_such_package. |",
        "| killed | **failed** | Its process was killed by SIGKILL",
        "| after killed | **not run** |",
        "| leaves | **failed** | Its process ended early, with status 0.",
        "| hangs | **failed** | Its process ran out of time",
        "Its last line was: waiting for the GPU |",
        "| The part `absent` | **not run** |",
    ):
        assert line in table
    assert not report.all_held and " in hang\n" in (tmp_path / "log.txt").read_text()
    sleepers = [int((tmp_path / each).read_text()) for each in ("killed", "hangs")]
    wait_until(lambda: not any(map(alive, sleepers)), "the end of what the parts started", seconds=20)


def test_the_stages_end_within_eight_minutes_and_leave_no_gpu_test_out(module):
    stages = module("stages").STAGES
    assert sum(stage.seconds for stage in stages) <= 8 * 60 - 20
    files = {name for stage in stages for part in stage.parts for name in part.arguments}
    assert files | {"test_same_update.py"} == {each.name for each in (ROOT / "tests/gpu").glob("test_*.py")}


@pytest.mark.parametrize(
    ("body", "device", "outcome", "found"),
    [
        ("pass", "cuda", "held", "2 passed."),
        ("pytest.skip()", "cuda", "**failed**", "1 passed, and 1 skipped: `test_two`."),
        ("pytest.skip()", "cpu", "does not apply", "On the CPU, 1 passed and 1 skipped."),
        (
            "assert 0, 'wrong'",
            "cpu",
            "**failed**",
            "1 passed, and 1 failed. `test_two`: AssertionError: wrong",
        ),
    ],
)
def test_a_skipped_test_proves_nothing_on_cuda(shell, body, device, outcome, found):
    (shell.cwd / "conftest.py").write_text("def pytest_addoption(parser): parser.addoption('--gpu-device')")
    (shell.cwd / "test_it.py").write_text(f"import pytest\ndef test_one(): pass\ndef test_two(): {body}")
    code = f"from gpu_checks import tests; print(*tests.run('test_it.py', {device!r}))"
    env = {"PYTHONPATH": str(SCRIPT.parent), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    assert shell.program(sys.executable, "-c", code, env=env).finish().endswith(f"{outcome} {found}\n")


def test_without_a_gpu_it_stops_at_once(shell):
    said = shell.program(sys.executable, SCRIPT, "--out", "out", env={"CUDA_VISIBLE_DEVICES": ""}).finish(2)
    assert "The check cannot start" in said and "make gpu-check DEVICE=cpu" in said
    assert (shell.cwd / "out" / "table.md").read_text().count("**failed**") == 1


def test_a_python_without_the_packages_is_told_which(shell):
    said = shell.program(sys.executable, "-S", "-E", SCRIPT, "--device", "cpu").finish(2)
    assert all(name in said for name in ("gymnasium", "pydantic", "torch", "pytest", "stable-baselines3"))
    assert "Traceback" not in said


def test_a_folder_that_cannot_be_written_is_named(shell):
    (shell.cwd / "file").touch()
    assert "Cannot write to file/out" in shell.program(sys.executable, SCRIPT, "--out", "file/out").finish(2)
