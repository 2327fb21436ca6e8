"""A run folder of each format that was ever released must open, act the same and resume.

The folders in tests/formats are never written again.
"""

import shutil

import pytest

import greenroom
from greenroom_core.checkpoint import FORMAT
from support import ROOT

# By format: for each checkpoint, the action and the value at one observation.
ANSWERS = {1: {"best": (0.04152673, -40.904673), "last": (0.07983959, -127.992735)}}


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_an_old_run_acts_scores_and_resumes(shell, version):
    run = shell.results(shutil.copytree(ROOT / "tests" / "formats" / str(version), shell.cwd / "run"))
    for which, expected in ANSWERS[version].items():
        policy = greenroom.load_policy(run.path, which)
        assert (policy.act([1, 0, 0.5])[0], policy.value([1, 0, 0.5])) == pytest.approx(expected, rel=1e-4)
    assert shell.score("run")["mean_return"] == pytest.approx(run["best_eval_return"], rel=1e-2)

    history, steps = run.updates(), run["env_steps"]
    shell.train("--resume", "--steps", 2 * steps)
    assert run.updates()[: len(history)] == history
    assert run["env_steps"] >= 2 * steps
