"""What a run shows, and when."""

import logging
import os
import pty
import sys
import threading

import pytest

from greenroom._terminal import display
from greenroom_learner.metrics import Progress
from support.processes import wait_until

log = logging.getLogger("greenroom")
PLAN = [("Goal", "To win.")]


@pytest.fixture
def said(monkeypatch):
    lines, handler, level = [], logging.Handler(), log.level
    handler.emit = lambda record: lines.append(record.getMessage())
    monkeypatch.setattr(log, "handlers", [handler])
    log.setLevel(logging.INFO)
    yield lines
    log.setLevel(level)


def test_the_plan_waits_for_the_runs_first_line_but_not_for_long(said, monkeypatch):
    monkeypatch.setattr(display, "_LINE_SECONDS", 1000)
    with display.plan_first(PLAN):
        log.info("[actor-0] Hello from pygame.")
    log.info("It failed.")
    with display.plan_first(PLAN):
        log.info("First.")
        log.info("Second.")
    assert said == ["[actor-0] Hello from pygame.", "It failed.", "Goal     To win.", "First.", "Second."]

    said.clear()
    monkeypatch.setattr(display, "_LINE_SECONDS", 0.01)
    with display.plan_first(PLAN):
        assert wait_until(lambda: said) == ["Goal     To win."]


def test_a_misspelt_env_gets_its_error_and_no_plan(shell):
    patiently = "import greenroom._terminal.display as d; d._LINE_SECONDS = 1000; import greenroom.__main__"
    output = shell.program(sys.executable, "-c", patiently, "train", "CartPol-v1").finish(2)
    assert output.startswith("Error: There is no env 'CartPol-v1'.")


def test_the_live_display_keeps_the_cursor_and_holds_up_no_thread_that_logs(said, monkeypatch):
    """The learner logs under the lock that reading its progress takes."""
    ours, theirs = pty.openpty()
    reading, printed = threading.Event(), threading.Event()

    def read():
        if threading.current_thread() is not threading.main_thread():
            reading.set()
            printed.wait()
        return Progress(None, 0, 10, 0, 0, 0, 1, None, None, None, None, None, None, 0, 0)

    def speak():
        print("actor-0 joined", flush=True)
        printed.set()

    with (
        os.fdopen(theirs, "w") as terminal,
        os.fdopen(ours, "rb", 0) as screen,
        monkeypatch.context() as patch,
    ):
        patch.setattr(sys, "stdout", terminal)
        patch.setenv("TERM", "xterm")
        with display.progress(read):
            try:
                wait_until(reading.is_set, "a redraw")
                threading.Thread(target=speak).start()
                wait_until(printed.is_set, "the line", seconds=20)
            finally:
                printed.set()
            shown = b""
            while b"joined" not in shown:
                shown += screen.read(4096)
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l")
