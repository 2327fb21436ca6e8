"""Troubles that must neither end nor stall a run."""

import fcntl
import os
import re
import signal
import subprocess
import sys
import time
import tomllib

import pytest

from support.processes import (
    ENDLESS,
    NO_EVAL,
    ONE_ENV,
    QUICK,
    SHORT,
    ZOO,
    alive,
    fussy,
    module_of,
    sets,
    wait_until,
    zoo,
)


@pytest.mark.parametrize("options", [[], ["--shared"]], ids=["own", "shared"])
def test_a_seed_that_cannot_be_laid_out_is_replaced_for_good_and_named(shell, options):
    run = shell.train(*fussy("Cramped"), *SHORT, *sets(eval__episodes=6), *options)
    assert "failed" not in shell.output
    best = shell.score("run")
    named = re.findall(r"cannot be reset with seed (\d+) \(ValueError: no room", shell.output)
    assert [int(seed) % 3 for seed in named] == [0, 0]
    assert (best["episodes"], best["mean_return"]) == (6, run["best_eval_return"])


def test_an_evaluator_that_keeps_failing_does_not_end_training(shell):
    broken = sets(eval__env=fussy("Overheats")[0])
    train = shell.start("train", *fussy("Guess"), *QUICK, *ENDLESS, *broken, "--out", "run")
    train.wait_for("Training goes on, and evaluator-0 is tried again")
    shell.results().wait_for_updates(3)
    train.process.terminate()
    train.finish(143)
    assert "too hot \\x1b]0;title\\x07\\x1b[2J" in train.output
    assert "\x1b" not in train.output + shell.results().log.read_text()


def test_a_worker_that_stays_does_not_exit_while_the_run_can_spare_it(shell):
    learner = shell.learner(*fussy("Guess"), *QUICK, *ENDLESS, *sets(eval__env=fussy("Overheats")[0]))
    shell.start("actor", "--learner", learner.address)
    evaluator = shell.start("evaluator", "--learner", learner.address, "--stay")
    evaluator.wait_for("The run goes on without this worker. It is tried again in a minute")
    shell.results().wait_for_updates(3)
    assert evaluator.process.poll() is None


def test_a_worker_that_cannot_import_the_env_is_named_even_if_it_comes_first(shell):
    for machine, first_line in (("good", ""), ("bad", "import a_missing_package\n")):
        (shell.cwd / machine).mkdir()
        (shell.cwd / machine / "plant.py").write_text(first_line + ZOO.read_text())
    learner = shell.learner("plant.py:Counter", *QUICK, *NO_EVAL, "--steps", 600)
    shell.run("actor", "--learner", learner.address, cwd=shell.cwd / "bad", status=1)
    learner.wait_for(r"(?s)actor@\S+ has given up.")
    shell.start("actor", "--learner", learner.address, cwd=shell.cwd / "good")
    assert "a_missing_package" in learner.finish()


@pytest.mark.parametrize("options", [ONE_ENV, ["--shared"]], ids=["own", "shared"])
def test_an_episode_that_blows_up_is_dropped_and_its_env_reset(shell, options):
    env = fussy("Gappy", first=10, last=10**9, length=300, episodes=[2])
    run = shell.train(*env, *QUICK, *NO_EVAL, "--steps", 1500, *options)
    assert "observation[1] was nan from step 10 of an episode until the env was reset" in shell.output
    assert run["train_return"] == 300 and 20 <= run["steps_lost"] <= 23


@pytest.mark.parametrize(
    ("what", "named", "each"), [("observation", "observation[1]", 100), ("reward", "reward", 81)]
)
def test_a_warm_up_costs_only_its_own_steps_and_is_named_once(shell, what, named, each):
    env = fussy("Gappy", first=0, last=18, length=100, what=what)
    run = shell.train(*env, *QUICK, "--steps", 5000, *sets(actors=2, envs_per_actor=2))
    assert shell.output.count(" nan ") == 1
    assert f"{named} is nan in the first 19 steps (steps 0 to 18) of an episode" in shell.output
    assert run["train_return"] == run["eval_return"] == each
    assert run["episodes"] == pytest.approx(run["env_steps"] / 81, abs=5)
    assert run["steps_lost"] == pytest.approx(19 * run["episodes"], abs=19 * 12)


def test_a_long_gap_in_every_episode_is_told_from_a_blow_up(shell):
    env = fussy("Gappy", first=10, last=69, length=200)
    run = shell.train(*env, *QUICK, *NO_EVAL, "--steps", 2000, *ONE_ENV)
    assert run["train_return"] == 200 and run["episodes"] >= 12


def test_an_env_that_blows_up_in_every_episode_stops_the_run(shell):
    shell.train(
        *fussy("Gappy", first=10, last=10**9, length=10**9), *QUICK, *NO_EVAL, *ENDLESS, *ONE_ENV, status=1
    )
    assert "keeps sending bad data: observation[1] is nan" in shell.output


@pytest.mark.parametrize("output", ["unread", "closed"])
def test_training_saving_and_signals_never_wait_for_the_output(shell, output):
    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    command = [sys.executable, "-m", "greenroom", "train", *zoo("Counter"), *QUICK, *ENDLESS, "--out", "run"]
    closing = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"] * (output == "closed")
    with subprocess.Popen([*closing, *command], cwd=shell.cwd, stdout=writing, stderr=writing) as train:
        try:
            shell.results().wait_for_updates(3)
            train.terminate()
            assert train.wait(100) == 143
        finally:
            train.kill()
            os.close(reading)
            os.close(writing)
    assert shell.results()["status"] == "interrupted" and "Interrupted" in shell.results().log.read_text()


def recorded(run):
    return tomllib.loads(run.config.read_text())


def test_a_slow_env_gets_its_defaults_also_after_an_early_interrupt(shell):
    env = (*zoo("Counter", delay=0.05), "--envs-per-actor", 1)
    learner, run = shell.learner(*env), shell.results()
    wait_until(run.config.exists)
    learner.process.terminate()
    learner.finish(143)
    assert "early_batch_steps" not in recorded(run)["ppo"]
    shell.start("train", "--resume", "--out", "run", "--actors", 1).wait_for("The env is slow")
    wait_until(lambda: "early_batch_steps" in recorded(run)["ppo"] and recorded(run)["eval"]["episodes"] == 3)


def test_a_resume_refits_the_minibatch_only_if_the_user_never_gave_it(shell):
    run = shell.train(*zoo("Counter"), *NO_EVAL, "--steps", 1)
    for steps, batch, minibatch in ((2200, 100, 100), (3000, 512, 256)):
        shell.train("--resume", "--steps", steps, *sets(ppo__batch_steps=batch))
        assert recorded(run)["ppo"]["minibatch_steps"] == minibatch
    run.config.write_text(run.config.read_text().replace("minibatch_steps = 256", "minibatch_steps = 128"))
    shell.train("--resume", "--steps", 4000, *sets(ppo__batch_steps=100), status=2)
    assert "minibatch_steps (128) is larger" in shell.output


def test_scoring_goes_on_after_the_whole_machine_was_frozen_in_a_score(shell):
    scoring = sets(eval__env_args__delay=0.1, eval__episodes=1, eval__share=0.05)
    train, run = (
        shell.start("train", *fussy("Guess"), *QUICK, *ENDLESS, *scoring, "--out", "run"),
        shell.results(),
    )
    wait_until(lambda: any(each["state"] == "scoring" for each in run.read_status().get("evaluators", ())))
    everybody = [train.process, *train.descendants()]
    for number, seconds in ((signal.SIGSTOP, 8), (signal.SIGCONT, 0)):  # It would take 160 s to pay for.
        for process in everybody:
            process.send_signal(number)
        time.sleep(seconds)
    wait_until(lambda: len(run.evals()) >= 2, "another score")


def test_a_child_that_is_frozen_outside_its_env_is_replaced(shell):
    learner = shell.learner(
        *zoo("Counter"), *QUICK, *ENDLESS, *sets(timeouts__step=5, eval__every_steps=10**9)
    )
    evaluator = shell.start("evaluator", "--learner", learner.address)
    evaluator.wait_for("Joined")
    (child,) = (each for each in evaluator.descendants() if module_of(each).endswith("worker"))
    child.send_signal(signal.SIGSTOP)
    evaluator.wait_for(r"(?s)frozen for 5 s.*Joined")
    assert not alive(child.pid)


def test_a_vast_discrete_observation_is_refused_with_the_limit(shell):
    shell.train(*fussy("ManyStates"), status=2)
    assert "1,000,000 columns, over the limit of 262,144" in shell.output
