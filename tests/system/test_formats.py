"""A run folder of each format that was ever released must open, act the same and resume.

The folders in tests/formats are never written again.
"""

import shutil
import sys

import pytest

import exotic
import greenroom
from greenroom_core.checkpoint import FORMAT
from support import ROOT


def pendulum(policy):
    return policy.act([1, 0, 0.5])[0], policy.value([1, 0, 0.5])


def puzzle(policy):
    seen, info = exotic.Puzzle().reset(seed=0)
    first, value, second = policy.act(seen, **info), policy.value(seen), policy.act(seen, **info)
    return *first["answers"], first["rest"][0], first["rest"][1][0], value, second["rest"][1][0]


# By format: a question, and each checkpoint's answer.
ANSWERS = {
    1: (pendulum, {"best": (0.04152673, -40.904673), "last": (0.07983959, -127.992735)}),
    2: (puzzle, {"best": (1, 0, 7, 50.09585, 2.284067, 50.09445)}),
}


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_an_old_run_acts_scores_and_resumes(shell, version):
    run = shell.results(shutil.copytree(ROOT / "tests" / "formats" / str(version), shell.cwd / "run"))
    shutil.copy(exotic.__file__, shell.cwd)
    ask, answers = ANSWERS[version]
    for which, expected in answers.items():
        assert ask(greenroom.load_policy(run.path, which)) == pytest.approx(expected, rel=1e-4)
    assert shell.score("run")["mean_return"] == pytest.approx(run["best_eval_return"], rel=1e-2)

    history, steps = run.updates(), run["env_steps"]
    shell.train("--resume", "--steps", 2 * steps)
    assert run.updates()[: len(history)] == history
    assert run["env_steps"] >= 2 * steps


def test_a_policy_with_a_cnn_and_memory_acts_without_torch(shell):
    script = (
        "import sys, exotic, greenroom\n"
        "seen, info = exotic.Puzzle().reset()\n"
        "greenroom.load_policy('formats/2').act(seen, **info)\n"
        "print('torch' in sys.modules)"
    )
    assert shell.program(sys.executable, "-c", script, cwd=ROOT / "tests").finish() == "False\n"
