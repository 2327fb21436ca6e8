"""The images' entry point, outside a container."""

import os
import signal
import sys

from support.processes import wait_until

# Only becoming the mounted folders' owner is left out, since that needs the container's mounts.
SCRIPT = """
import runpy
from greenroom._container import identity
identity.become_owner = lambda **_: None
runpy.run_module("greenroom._container", run_name="__main__")
"""


def start(shell, *arguments, **variables):
    env = {"TMPDIR": str(shell.cwd), **variables}
    return shell.program(sys.executable, "-c", SCRIPT, *arguments, env=env)


def stopped_early(shell):
    os.mkfifo(shell.cwd / "redis-password")  # Reading this holds it up.
    entry = start(shell, "actor", GREENROOM_SECRETS=str(shell.cwd))
    wait_until((shell.cwd / "token").exists, lambda: entry.output)
    entry.process.send_signal(signal.SIGTERM)
    return entry


def fail(shell):
    start(shell, "learner", "CartPole-v1", "--set", "ppo.gama=0.9").finish(2)


def test_it_handles_a_stop_before_it_has_started_its_command(shell):
    """As a container's first process, it would otherwise ignore the signal."""
    stopped_early(shell).finish(143)


def test_a_restart_that_is_stopped_at_once_keeps_the_failures_status(shell):
    fail(shell)
    stopped_early(shell).finish(2)


def test_it_keeps_that_status_once_its_command_runs_too(shell):
    fail(shell)
    entry = start(shell, "simulator", "CartPole-v1", "--listen", "127.0.0.1:0")
    wait_until(lambda: "sim://" in entry.output, lambda: entry.output)
    os.utime(shell.cwd / "greenroom-last-failure")  # However long that start took.
    entry.process.send_signal(signal.SIGTERM)
    entry.finish(2)


def test_an_old_failure_is_forgotten(shell):
    fail(shell)
    os.utime(shell.cwd / "greenroom-last-failure", (0, 0))
    stopped_early(shell).finish(143)


def test_a_success_ends_the_memory_of_a_failure(shell):
    fail(shell)
    start(shell, "--help").finish(0)
    stopped_early(shell).finish(143)
