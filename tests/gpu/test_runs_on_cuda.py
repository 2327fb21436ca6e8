"""The commands, on a real GPU."""

import numpy as np
import pytest
import torch

from support.processes import EXOTIC, NO_EVAL, QUICK, REPEATABLE, sets

pytestmark = pytest.mark.gpu
CUDA = ("--device", "cuda")
SMALL = sets(ppo__batch_steps=512, ppo__minibatch_steps=128, ppo__epochs=4)


def test_cartpole_is_solved_and_the_run_resumes_on_the_cpu(shell):
    run = shell.train("CartPole-v1", *CUDA, "--target-return", 475, "--seed", 1)
    assert run["status"] == "target_reached"
    assert "Training on cuda (" in shell.output and "Going on without" not in shell.output
    steps = run["env_steps"]
    shell.train("--resume", "--device", "cpu", "--steps", steps + 1, *sets(target_return=1000))
    assert run["env_steps"] > steps and run["eval_return"] > 300


@pytest.mark.parametrize(("hidden", "where"), [([64, 64], "the CPU"), ([512, 512], "cuda")])
def test_auto_takes_the_gpu_only_for_a_large_network(shell, hidden, where):
    shell.train("CartPole-v1", "--steps", 512, *SMALL, *NO_EVAL, *sets(model__hidden=hidden))
    assert f"Training on {where} " in shell.output


@pytest.mark.parametrize("precision", ["auto", "bfloat16"])
def test_pixels_are_learned_on_the_gpu_that_auto_chooses(shell, precision):
    options = sets(eval__every_steps=512, eval__episodes=40, precision=precision)
    run = shell.train(
        f"{EXOTIC}:Catch", "--steps", 60_000, "--target-return", 1, *REPEATABLE, *SMALL, *options
    )
    assert run["status"] == "target_reached"
    assert "Training on cuda (" in shell.output and "Going on without" not in shell.output


@pytest.mark.parametrize(
    "target", [[f"{EXOTIC}:Catch"], [f"{EXOTIC}:Puzzle", *sets(model__memory="lstm")]], ids=["cnn", "lstm"]
)
def test_a_synchronous_run_repeats_exactly(shell, target):
    options = (*target, *CUDA, "--steps", 2000, *REPEATABLE, *SMALL, *NO_EVAL)
    one, two = (shell.train(*options, out=out).newest().checkpoint.tensors for out in ("one", "two"))
    np.testing.assert_equal(dict(one), dict(two))


def test_more_ranks_than_gpus_are_refused(shell):
    gpus = torch.cuda.device_count()
    ranked = shell.torchrun("train", "CartPole-v1", "--steps", 256, *QUICK, ranks=gpus + 1)
    assert f"this machine has {gpus} for {gpus + 1} ranks" in ranked.finish(1)
