"""PPO's runs, on a GPU."""

import numpy as np
import pytest

from support.processes import EXOTIC, NO_EVAL, QUICK, REPEATABLE, sets

pytestmark = pytest.mark.gpu
SMALL = sets(ppo__batch_steps=512, ppo__minibatch_steps=128, ppo__epochs=4)
IN_A_GRAPH = "Each gradient step runs as one CUDA graph."


def test_cartpole_is_solved_and_the_run_resumes_on_the_cpu(shell, device, trained_on):
    run = shell.train("CartPole-v1", "--device", device, "--target-return", 475, "--seed", 1)
    trained_on(device)
    assert run["status"] == "target_reached"
    assert (IN_A_GRAPH in shell.output) == (device == "cuda")
    steps = run["env_steps"]
    shell.train("--resume", "--device", "cpu", "--steps", steps + 1, *sets(target_return=1000))
    trained_on("cpu")
    assert run["env_steps"] > steps and run["eval_return"] > 300


@pytest.mark.parametrize(("hidden", "where"), [([64, 64], "cpu"), ([512, 512], "cuda")])
def test_auto_takes_the_gpu_only_for_a_large_network(shell, cuda, trained_on, hidden, where):
    shell.train("CartPole-v1", "--steps", 512, *SMALL, *NO_EVAL, *sets(model__hidden=hidden))
    trained_on(where)


@pytest.mark.parametrize(("precision", "channels_first"), [("auto", True), ("bfloat16", False)])
def test_pixels_are_learned(shell, device, trained_on, precision, channels_first):
    if (device, precision) == ("cpu", "bfloat16"):
        pytest.skip("that takes a CPU too long")
    options = sets(
        env_args__channels_first=channels_first,
        eval__every_steps=512,
        eval__episodes=40,
        precision=precision,
        device="auto" if device == "cuda" else device,
    )
    run = shell.train(
        f"{EXOTIC}:Catch", "--steps", 60_000, "--target-return", 1, *REPEATABLE, *SMALL, *options
    )
    trained_on(device)
    assert run["status"] == "target_reached" and "a CNN for observation" in shell.output
    assert ("The networks compute in bfloat16." in shell.output) == (precision == "bfloat16")


def twice(shell, *options):
    options = (*options, "--steps", 1500, *REPEATABLE, *SMALL, *NO_EVAL)
    return [dict(shell.train(*options, out=out).newest().checkpoint.tensors) for out in ("one", "two")]


def test_a_synchronous_run_with_images_and_memory_repeats_exactly(shell, device, trained_on):
    one, two = twice(shell, f"{EXOTIC}:Puzzle", "--device", device, *sets(model__memory="lstm"))
    trained_on(device)
    np.testing.assert_equal(one, two)


def test_a_synchronous_run_with_graphs_repeats_exactly(shell, cuda, trained_on):
    one, two = twice(shell, f"{EXOTIC}:Catch", "--device", "cuda")
    trained_on("cuda")
    assert IN_A_GRAPH in shell.output
    np.testing.assert_equal(one, two)


def test_more_ranks_than_gpus_are_refused(shell, cuda):
    import torch

    gpus = torch.cuda.device_count()
    ranked = shell.torchrun("train", "CartPole-v1", "--steps", 256, *QUICK, ranks=gpus + 1)
    assert f"this machine has {gpus} for {gpus + 1} ranks" in ranked.finish(1)
