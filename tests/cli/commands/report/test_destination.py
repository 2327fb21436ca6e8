"""Where a report is written, and what it may replace."""

import os
import sys

import pytest

from greenroom._commands.report import write_report
from greenroom_core.base.errors import UsageError
from support.made_runs import Page, make_run, update


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return make_run(tmp_path / "runs" / "one", [update(1)])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_command_prints_the_path_and_refuses_without_a_traceback(run, shell):
    assert shell.run("report", "latest").splitlines()[-1] == "runs/one/report.html"
    assert "Steps|100" in Page(run / "report.html")["header"]
    output = shell.run("report", run, "nowhere", status=2)
    assert "nowhere is not a run folder" in output and "Traceback" not in output


def test_a_report_is_replaced_in_one_step_and_nothing_else_changes(run):
    before = contents(run)
    path = write_report([str(run)], None)
    first = path.stat().st_ino
    assert write_report([str(run)], None) == path
    assert path.stat().st_ino != first
    assert contents(run) == before | {path: path.read_bytes()}


def test_a_file_outside_any_run_is_replaced(run, tmp_path):
    (tmp_path / "page").write_text("old")
    assert "Toy-v0" in Page(write_report([str(run)], "page"))["header"]


@pytest.mark.parametrize(
    ("out", "reason"),
    [
        (None, "not a report"),
        ("runs/one/metrics.jsonl", "not a report"),
        ("runs/other/config.toml", "not a report"),
        ("link.html", "not a report"),
        ("runs/one/summary.json", "must end in .html"),
        ("runs", "it is a folder"),
        ("", "it is a folder"),
        ("absent/page.html", "there is no folder"),
        ("pipe", "not a plain file"),
        ("loop", "not a plain file"),
        pytest.param("x" * 300, "too long", id="long"),
    ],
)
def test_a_bad_destination_is_refused_and_nothing_is_written(run, tmp_path, out, reason):
    make_run(tmp_path / "runs" / "other")
    (run / "report.html").write_text("<p>My own notes.</p>")
    (tmp_path / "link.html").symlink_to(run / "config.toml")
    (tmp_path / "loop").symlink_to("loop")
    os.mkfifo(tmp_path / "pipe")
    before = contents(tmp_path)
    with pytest.raises(UsageError, match=reason):
        write_report([str(run)], out)
    assert contents(tmp_path) == before


def test_without_matplotlib_the_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(UsageError, match="extra `report`"):
        write_report([str(run)], None)


def test_a_run_of_a_later_format_is_refused(tmp_path):
    with pytest.raises(UsageError, match="Upgrade"):
        write_report([str(make_run(tmp_path / "run", run={"format": 99}))], None)
