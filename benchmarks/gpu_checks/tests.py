"""The tests of one file in tests/gpu."""

from pathlib import Path

import pytest

from gpu_checks.checkout import ROOT
from gpu_checks.part import Checks, Finding
from gpu_checks.report import FAILED, HELD, NOT_APPLICABLE, NOT_RUN


def checks(file: str, *, device: str, quick: bool) -> Checks:
    return {f"The tests of `tests/gpu/{file}`": lambda: run(ROOT / "tests" / "gpu" / file, device)}


def run(path: Path, device: str) -> Finding:
    tally = _Tally()
    options = ["--verbose", "--no-summary", "--tb=short", "--capture=sys", "-p", "no:cacheprovider"]
    status = pytest.main([str(path), f"--gpu-device={device}", "--basetemp=runs", *options], [tally])
    return tally.finding(device, status)


class _Tally:
    """A plugin. It shows each failure at once, since a later test may hang."""

    def __init__(self) -> None:
        self._passed = 0
        self._failures: list[str] = []
        self._skips: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        name = report.nodeid.rpartition("::")[2]
        if report.failed:
            print(f"\n{report.longreprtext}\n{report.caplog}\n{report.capstdout}")
            errors = (line[1:].strip() for line in report.longreprtext.split("\n") if line.startswith("E "))
            self._failures.append(f"`{name}`: {next(errors, 'see the log')[:150]}")
        elif report.skipped:
            self._skips.append(f"`{name}`")
        self._passed += report.passed and report.when == "call"

    pytest_collectreport = pytest_runtest_logreport

    def finding(self, device: str, status: int) -> Finding:
        passed, failures, skips = f"{self._passed} passed", self._failures, self._skips
        if failures:
            return FAILED, f"{passed}, and {len(failures)} failed. {'; '.join(failures)}"
        if status:
            return NOT_RUN, f"pytest ended with {pytest.ExitCode(status).name}. See the log."
        if device == "cpu":
            return NOT_APPLICABLE, f"On the CPU, {passed} and {len(skips)} skipped."
        if skips:
            return FAILED, f"{passed}, and {len(skips)} skipped: {', '.join(skips)}."
        return HELD, f"{passed}."
