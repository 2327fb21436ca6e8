"""The small batches at the start of a run on a slow env, and how they end."""

import tomllib

import pytest

from support.processes import NO_EVAL, sets, zoo

ONE_ENV = (*zoo("Counter"), *NO_EVAL, *sets(actors=1, envs_per_actor=1, ppo__epochs=1))


def batches(run):
    return [line["batch_steps"] for line in run.updates()]


@pytest.mark.parametrize("lag", [0, 1])
def test_batches_grow_after_the_start_and_the_last_fits_the_budget(shell, lag):
    run = shell.train(*ONE_ENV, "--steps", 7000, *sets(ppo__early_batch_steps=512, ppo__max_lag=lag))
    assert batches(run) == pytest.approx([512] * 8 + [2048, 856], abs=10 * lag)


def test_batches_stay_small_while_every_step_turns_out_the_same(shell):
    options = sets(env_args__ending="truncated", ppo__early_batch_steps=1024, ppo__max_lag=0)
    assert batches(shell.train(*ONE_ENV, "--steps", 7168, *options)) == [1024] * 7


def test_a_resumed_run_goes_on_with_the_size_that_is_due(shell):
    run = shell.train(*ONE_ENV, "--steps", 2048, *sets(ppo__early_batch_steps=1024, ppo__max_lag=0))
    for steps in (4096, 6144):
        shell.train("--resume", "--steps", steps)
    assert batches(run) == [1024] * 4 + [2048]


def test_a_batch_size_given_on_resume_ends_the_early_batches_of_a_slow_env(shell):
    run = shell.train(*zoo("Counter", delay=0.02), *NO_EVAL, *sets(actors=1, envs_per_actor=1, steps=128))
    shell.train("--resume", "--steps", run["env_steps"] + 16, *sets(ppo__batch_steps=16))
    assert batches(run) == pytest.approx([64, 64, 16], abs=1)
    assert "early_batch_steps" not in tomllib.loads(run.config.read_text())["ppo"]


def test_a_long_run_with_continuous_actions_keeps_whole_batches(shell):
    command = shell.start(
        "train", *zoo("SlowDial"), "--out", "run", *NO_EVAL, *sets(actors=1, envs_per_actor=1)
    )
    command.wait_for("The env is slow, so the defaults change. An update makes 20 passes")
