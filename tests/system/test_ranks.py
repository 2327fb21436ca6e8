"""The learner under torchrun, on two CPU ranks."""

import signal
import sys

import numpy as np
import pytest

from support import ENDLESS, NO_EVAL, REPEATABLE, ROOT, alive, free_port, sets

ONE_UPDATE = (
    "--steps",
    256,
    *REPEATABLE,
    *NO_EVAL,
    *sets(ppo__batch_steps=256, ppo__minibatch_steps=51, ppo__epochs=2),
)


def torchrun(shell, *arguments):
    where = ("--master-addr", "127.0.0.1", "--master-port", free_port(), "--nproc-per-node", 2)
    command = (sys.executable, "-m", "torch.distributed.run", *where, "-m", "greenroom", *arguments)
    return shell.program(*command, env={"GLOO_SOCKET_IFNAME": "lo"})


@pytest.mark.parametrize(
    "target",
    [["Pendulum-v1"], [f"{ROOT}/tests/exotic.py:Puzzle", *sets(model__memory="lstm")]],
    ids=["mlp", "nested"],
)
def test_two_ranks_make_the_same_update_as_one(shell, target):
    ranked = torchrun(shell, "train", *target, *ONE_UPDATE, "--out", "two")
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
    ranked = torchrun(shell, "train", "--out", "run", "--resume", *ENDLESS)
    run.wait_for_updates(2)
    family = ranked.descendants()
    ranked.process.send_signal(signal.SIGTERM)
    ranked.finish(1)  # torchrun's own status for a signal.
    assert run["status"] == "interrupted"
    assert run.newest().checkpoint.counters.updates == run["updates"] >= 3
    assert not any(alive(each.pid) for each in family)
