"""SAC's runs, on a GPU."""

import numpy as np
import pytest

from support.processes import ENVS, NO_EVAL, SAC, sets, turns

pytestmark = pytest.mark.gpu
DIAL, QUIZ = (f"{ENVS / 'bandits.py'}:{name}" for name in ("Dial", "Quiz"))


def test_a_run_learns_and_resumes_on_the_cpu(shell, device, trained_on):
    run = shell.train(DIAL, *SAC, "--device", device, *turns(2), "--steps", 640)
    trained_on(device)
    assert run["eval_return"] > 900
    shell.train("--resume", "--device", "cpu", "--steps", 672)
    trained_on("cpu")
    assert run["env_steps"] == 672 and run["eval_return"] > 900


@pytest.mark.parametrize(
    ("env", "hidden", "where"),
    [(DIAL, 128, "cpu"), (DIAL, 1024, "cuda"), (QUIZ, 32, "cuda")],
    ids=["small", "large", "images"],
)
def test_auto_takes_the_gpu_only_for_a_large_network_or_images(shell, cuda, trained_on, env, hidden, where):
    run = shell.train(env, *SAC, *turns(1), *NO_EVAL, "--steps", 128, *sets(model__hidden=[hidden] * 2))
    trained_on(where)
    assert run["gradient_steps"] > 0


def test_equal_ratios_repeat_exactly(shell, device, trained_on):
    options = (QUIZ, *SAC, "--device", device, *turns(1), *NO_EVAL, "--steps", 160)
    one, two = (shell.train(*options, out=out).newest().checkpoint.tensors for out in ("one", "two"))
    trained_on(device)
    assert one["sac.gradient_steps"] > 0
    np.testing.assert_equal(dict(one), dict(two))
