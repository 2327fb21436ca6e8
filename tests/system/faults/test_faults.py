"""Envs that go wrong, and runs that are ended from outside."""

import os
import signal
import socket

import numpy as np
import pytest

from support.processes import ENDLESS, NO_EVAL, ONE_ENV, QUICK, alive, read_lines, sets, wait_until, zoo


@pytest.mark.parametrize(
    ("fault", "shown"),
    [
        ("raise", ["in overheat", "ValueError: the [bold]reactor[/bold] is too hot"]),
        ("constructor", ["in __init__", "the licence server is down"]),
        ("segfault", ["SIGSEGV", "zoo.py"]),
        ("exit", ["exited with status 0"]),
        ("nan", ["actor-0 keeps sending bad data: observation[0] is nan"]),
    ],
)
def test_an_env_that_keeps_failing_shows_why_and_ends_the_run(shell, fault, shown):
    run = shell.train(*zoo("Faulty", fault=fault), *QUICK, *NO_EVAL, *ENDLESS, *ONE_ENV, status=1)
    assert all(text in shell.output for text in shown), shell.output
    # Only Python's dump of a crash shows our own frames.
    assert ("greenroom_actor" in shell.output) == (fault == "segfault")
    assert run["status"] == "failed"
    assert shown[0] in run["error"]


@pytest.mark.parametrize(
    ("fault", "shown", "least", "most"),
    [
        ("raise", ["too hot"], 0, 0),
        # Of the 24 steps before these two, those that had not been sent yet.
        ("segfault", ["SIGSEGV"], 0, 24),
        ("hang", ["step() did not return in 1 s", "zoo.py"], 0, 24),
        ("huge", ["actor-0: The env's reward is 1e+30 in step 4 of an episode"], 1, 1),
        ("nan", ["actor-0: The env's observation[0] is nan in step 5 of an episode"], 2, 2),
    ],
)
def test_a_passing_fault_costs_at_most_some_counted_steps(shell, fault, shown, least, most):
    env = zoo("Faulty", fault=fault, at=25, once=shell.cwd / "happened")
    run = shell.train(*env, *QUICK, *NO_EVAL, "--steps", "1000", *ONE_ENV, *sets(timeouts__step=1))
    assert all(text in shell.output for text in shown), shell.output
    assert {line["train_return"] for line in run.updates()} == {10}  # The broken episode is not scored.
    assert least <= run["steps_lost"] <= most


def start_heavy(shell, *arguments, **env_args):
    log = shell.cwd / "envs.jsonl"
    # With nothing left to find out, both are built before either takes a step.
    env = (*zoo("Heavy", log=log, **env_args), *sets(stepping="independent", one_per_process=False))
    train = shell.start(
        "train",
        *env,
        *QUICK,
        *arguments,
        "--actors",
        "1",
        "--envs-per-actor",
        "2",
        "--out",
        "run",
        "--listen",
        "127.0.0.1:0",
    )
    # A stuck actor gives no update, without which the evaluator has no use for its second.
    built = 3 if env_args.get("stuck") else 4
    wait_until(lambda: len(read_lines(log, event="built")) == built, "the envs")
    pids = [process.pid for process in train.descendants()]
    assert len(pids) == 1 + 2 + 2 * built  # The reaper, the workers, and their envs' children.
    return train, log, pids


def assert_nothing_is_left(train, pids, *, at_once):
    wait_until(lambda: not any(map(alive, pids)), "every process to go", 1 if at_once else 30)
    host, port = train.address.split(":")
    with socket.socket() as probe:
        assert probe.connect_ex((host, int(port))) != 0


@pytest.mark.parametrize(("number", "exit_status"), [(None, 0), (signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_orderly_end_saves_closes_envs_and_leaves_nothing(shell, number, exit_status):
    train, log, pids = start_heavy(shell, *(ENDLESS if number else ("--steps", "1500")))
    run = shell.results()
    if number:
        run.wait_for_updates(2)
        os.killpg(train.process.pid, number)  # As a terminal does.
    assert "Traceback" not in train.finish(exit_status)
    assert run["status"] == ("interrupted" if number else "finished")
    assert run.newest().checkpoint.counters.env_steps == run["env_steps"] == run.updates()[-1]["env_steps"]
    assert len(read_lines(log, event="closed")) == 4
    assert_nothing_is_left(train, pids, at_once=True)


@pytest.mark.parametrize(
    ("number", "stuck"), [(signal.SIGKILL, False), (signal.SIGKILL, True), (signal.SIGINT, True)]
)
def test_neither_a_kill_nor_a_stuck_env_leaves_anything(shell, number, stuck):
    train, log, pids = start_heavy(shell, *ENDLESS, close_seconds=600, stuck=stuck)
    wait_until(lambda: read_lines(log, event="stuck") or shell.results().updates())
    train.process.send_signal(number)
    if number == signal.SIGINT:
        wait_until(shell.results().summary.exists)
        train.process.send_signal(number)  # The second one does not wait for close().
    train.finish(130 if number == signal.SIGINT else -signal.SIGKILL)
    assert_nothing_is_left(train, pids, at_once=False)


def test_a_second_learner_on_one_folder_is_refused(shell):
    shell.start("train", *zoo("Counter"), *QUICK, *ENDLESS, "--out", "run")
    wait_until(shell.results().saved_steps)
    assert "Another learner is using run" in shell.run("train", "--resume", "--out", "run", status=2)
    shell.results().wait_for_updates()


@pytest.mark.parametrize("rate", [10, 3e38])
def test_weights_that_blow_up_are_never_saved_so_a_lower_rate_rescues_the_run(shell, rate):
    ruinous = sets(ppo__learning_rate=rate, ppo__batch_steps=256, ppo__minibatch_steps=32, seed=1)
    run = shell.train(*zoo("Target"), *NO_EVAL, *ENDLESS, *ruinous, status=1)
    assert "Lower ppo.learning_rate" in shell.output and "RuntimeWarning" not in shell.output
    assert all(np.isfinite(tensor).all() for tensor in run.newest().checkpoint.tensors.values())
    shell.train("--resume", "--steps", run["env_steps"] + 1024, *sets(ppo__learning_rate=1e-3))
    assert "undone" not in shell.output
