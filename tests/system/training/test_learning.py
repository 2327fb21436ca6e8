"""Ways to learn the wrong thing in silence."""

import signal

import numpy as np
import pytest

import greenroom
from support.processes import ENDLESS, NO_EVAL, QUICK, ZOO, read_lines, sets, wait_until, zoo


@pytest.mark.parametrize(("ending", "value"), [("truncated", 10), ("both", 2.6)])
def test_truncation_bootstraps_and_termination_wins(shell, ending, value):
    # With lambda 1, the terminated episode's five returns are 1, 1.9, 2.71, 3.44 and 4.1, whose mean is 2.6.
    env = zoo("Counter", length=5, ending=ending, constant=True)
    run = shell.train(
        *env, *NO_EVAL, "--steps", "20000", *sets(ppo__gamma=0.9, ppo__gae_lambda=1, ppo__batch_steps=512)
    )
    assert greenroom.load_policy(run.path, "last").value([0]) == pytest.approx(value, rel=0.05)


@pytest.mark.parametrize("mode", [None, "NEXT_STEP", "SAME_STEP", "DISABLED"])
def test_every_episode_of_a_three_step_env_has_three_steps(shell, mode):
    run = shell.train(
        *(zoo("vector", mode=mode) if mode else zoo("Counter")), *QUICK, "--steps", "3000", "--actors", "1"
    )
    assert {(line["reward_per_step"], line["train_return"]) for line in run.updates()} == {(1, 3)}
    assert (run["eval_return"], run.evals()[-1]["eval_length"]) == (3, 3)
    assert run["episodes"] == pytest.approx(run["env_steps"] / 3, abs=100)
    assert run.newest().checkpoint.tensors["observation.mean"] == pytest.approx(1, abs=0.05)  # Of 0, 1 and 2.


def test_continuous_actions_are_learned_within_their_bounds(shell):
    run = shell.train(
        *zoo("Target"), "--target-return", "-0.06", "--steps", "200000", *sets(ppo__batch_steps=1024)
    )
    assert run["status"] == "target_reached"
    assert greenroom.load_policy(run.path).act([1000.0]) == pytest.approx([0.5, 32.5], rel=0.25)


def test_discrete_spaces_need_not_start_at_zero(shell):
    run = shell.train(*zoo("Echo"), "--steps", "3000", *sets(ppo__batch_steps=512))
    assert greenroom.load_policy(run.path).act([-1, 0, 1]).tolist() == [-1, 0, 1]


def test_identical_actors_and_a_restarted_one_have_their_own_random_streams(shell):
    log = shell.cwd / "envs.jsonl"
    learner = shell.learner(
        *zoo("Witness", log=log, die_at=50),
        *QUICK,
        *ENDLESS,
        *sets(seed=1, envs_per_actor=2, stepping="together", one_per_process=False),
    )
    for _ in range(4):
        shell.start("actor", "--learner", learner.address)
    wait_until(lambda: len(read_lines(log, event="seeded")) == 10, "five lives of two envs each")
    assert len({draw for line in read_lines(log, event="seeded") for draw in line["draws"]}) == 30
    assert {line["index"] for line in read_lines(log)} == set(range(8))
    learner.wait_for("killed by SIGKILL")


def test_a_far_slower_actor_is_trained_on_and_keeps_up_with_the_weights(shell):
    learner = shell.learner(*zoo("Counter"), *QUICK, *ENDLESS, "--envs-per-actor", "1")
    fast = shell.start("actor", "--learner", learner.address)
    shell.start("actor", "--learner", learner.address, "--env", f"{ZOO}:Slow")
    run = shell.results()
    wait_until(
        lambda: sum(line["reward_per_step"] > 1 for line in run.updates()) >= 10, "the slow actor's steps"
    )
    fast.process.send_signal(signal.SIGTERM)
    fast.finish(143)
    alone = wait_until(
        lambda: [line for line in run.updates() if line["reward_per_step"] == 1000], "a batch of its own"
    )
    assert alone[0]["update"] > 10
    assert alone[0]["policy_lag"] <= 1


@pytest.mark.parametrize("env", ["Slow", "Fitful"])
def test_a_slow_actor_alone_without_lag_does_not_deadlock(shell, env):
    run = shell.train(
        *zoo(env), *NO_EVAL, "--steps", "60", "--actors", "1", *sets(ppo__batch_steps=20, ppo__max_lag=0)
    )
    assert (run["status"], run["mean_policy_lag"], run["steps_lost"]) == ("finished", 0, 0)
    assert run["updates"] >= 2


def test_each_checkpoint_scores_with_its_own_normaliser(shell):
    settings = sets(
        checkpoint__every_seconds=0, checkpoint__keep=100, eval__env_args__drift=0, ppo__batch_steps=512
    )
    run = shell.train(*zoo("Drifting"), "--steps", "8000", "--actors", "1", *settings)
    early, last = run.evals()[0], run.evals()[-1]
    means = [run.load(line["env_steps"]).checkpoint.tensors["observation.mean"] for line in (early, last)]
    assert not np.allclose(*means, atol=0.1)
    assert shell.score("run", "--checkpoint", early["env_steps"])["mean_return"] == pytest.approx(
        early["eval_return"]
    )
    assert shell.score("run", "--checkpoint", "last")["mean_return"] == pytest.approx(last["eval_return"])
    assert shell.score("run")["mean_return"] == pytest.approx(
        max(line["eval_return"] for line in run.evals())
    )


def test_an_env_that_never_ends_trains_and_is_scored_to_a_cap(shell):
    run = shell.train(*zoo("Counter", length=-1), *QUICK, "--steps", "2000", *sets(eval__max_steps=50))
    assert (run["train_return"], run["eval_return"], run.evals()[-1]["capped"]) == (None, 50, 20)
    assert "eval.max_steps" in shell.output
    assert run.updates()[-1]["running_length"] > run.updates()[0]["running_length"] > 0
    assert run.updates()[-1]["reward_per_step"] == 1
