"""The learner under torchrun, on two CPU ranks."""

import signal

import numpy as np
import pytest

from support.processes import ENDLESS, EXOTIC, NO_EVAL, REPEATABLE, alive, sets, wait_until

ONE_UPDATE = (
    "--steps",
    256,
    *REPEATABLE,
    *NO_EVAL,
    *("--device", "cpu"),
    *sets(ppo__batch_steps=256, ppo__minibatch_steps=51, ppo__epochs=2),
)


@pytest.mark.parametrize(
    "target",
    [["Pendulum-v1"], [f"{EXOTIC}:Puzzle", *sets(model__memory="lstm")]],
    ids=["mlp", "nested"],
)
def test_two_ranks_make_the_same_update_as_one(shell, target):
    ranked = shell.torchrun("train", *target, *ONE_UPDATE, "--out", "two")
    one = shell.train(*target, *ONE_UPDATE, out="one")
    assert ranked.finish().count("as one of 2 ranks") == 1
    two = shell.results("two")
    for figure in ("policy_loss", "value_loss", "entropy", "kl", "explained_variance"):
        assert two.updates()[0][figure] == pytest.approx(one.updates()[0][figure], rel=1e-3, abs=1e-5)
    theirs = two.newest().checkpoint.tensors
    for name, array in one.newest().checkpoint.tensors.items():
        np.testing.assert_allclose(theirs[name], array, atol=2e-4, err_msg=name)


def test_a_ranked_run_resumes_and_saves_when_interrupted(shell):
    run = shell.train("CartPole-v1", *ONE_UPDATE)
    ranked = shell.torchrun("train", "--out", "run", "--resume", *ENDLESS)
    run.wait_for_updates(2)
    processes = ranked.descendants()
    ranked.process.send_signal(signal.SIGTERM)
    ranked.finish(1)  # torchrun's own status for a signal.
    assert run["status"] == "interrupted"
    assert run.newest().checkpoint.counters.updates == run["updates"] >= 3
    assert not any(alive(each.pid) for each in processes)


def test_an_interrupt_does_not_wait_for_the_update_that_torchrun_would_kill(shell):
    run = shell.train("CartPole-v1", *ONE_UPDATE)
    ranked = shell.torchrun("train", "--out", "run", "--resume", *ENDLESS, *sets(ppo__epochs=20_000))
    wait_until(lambda: '"gather"' in shell.run("status", "run", "--json"), "a gradient step")
    ranked.process.send_signal(signal.SIGTERM)
    assert "[rank1]" not in ranked.finish(1)
    assert (run["status"], run["updates"]) == ("interrupted", 1)
