"""Ordinary numbers are learned, or the run says why not."""

import numpy as np
import onnxruntime
import pytest

import greenroom
from support.processes import NO_EVAL, REPEATABLE, fussy, sets

LEARN = (*REPEATABLE, "--steps", 8000, *sets(ppo__batch_steps=512))


def exported(shell, seen):
    shell.run("export", "run", "--onnx", "policy.onnx")
    return onnxruntime.InferenceSession(shell.cwd / "policy.onnx").run(None, {"obs": seen})[0]


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-12, 0), (1, 1.8e9)])
def test_a_numbers_unit_and_origin_make_no_difference_and_a_sound_env_gets_no_hint(shell, unit, origin):
    run = shell.train(*fussy("Measured", unit=unit, origin=origin), *LEARN)
    assert run["eval_return"] > 9.5 and not run["warnings"]
    seen = np.zeros((2, 10))
    seen[:, :2] = origin + unit * np.array([[-0.3, 0], [0.3, 0]])
    assert exported(shell, seen).tolist() == greenroom.load_policy(run.path).act(seen).tolist() == [0, 1]
    assert shell.score("run") and "outside" not in shell.output


def test_a_score_names_numbers_outside_their_range_and_a_constant_one_changes_nothing(shell):
    run = shell.train(*fussy("Measured"), *LEARN, *sets(eval__env_args__spare=0.01))
    (warning,) = run["warnings"]
    assert "observation[2] is 0.01, and in training was always 0" in warning
    assert shell.score("run", "--env-arg", "spare=0")["mean_return"] == run["best_eval_return"]
    shell.score("run", "--env-arg", "spare=0", "--env-arg", "origin=5")
    assert "observation[0] is " in shell.output and "in training was -0.99" in shell.output


@pytest.mark.parametrize("bounds", [{}, {"low": 0, "high": 1e38}], ids=["wide", "half-open"])
def test_wide_or_half_open_bounds_are_pointed_out(shell, bounds):
    (warning,) = shell.train(*fussy("Thruster", **bounds), *NO_EVAL, "--steps", 1)["warnings"]
    assert "model.action_range" in warning


def test_with_a_range_such_actions_are_learned_and_kept_within_it(shell):
    run = shell.train(*fussy("Thruster"), *LEARN, *sets(model__action_range=[-1, 1]))
    assert run["eval_return"] > -0.3 and not run["warnings"]  # Never to push gives -0.5.
    seen = np.float32([[0.5], [-5]])
    assert greenroom.load_policy(run.path).act(seen) == pytest.approx(exported(shell, seen), abs=1e-5)
    assert np.abs(greenroom.load_policy(run.path).act(np.zeros((999, 1)), False)).max() <= 1


@pytest.mark.parametrize(
    ("env", "given", "complaint"),
    [
        ("Thruster", [1, -1], "with low below high"),
        ("Thruster", 3, "[low, high]"),
        ("Thruster", [300, 400], "lies outside the env's bounds"),
        ("Thruster", [[0, 0], [1, 1]], "one number or 1 at each end"),
        ("Guess", [0, 1], "is for a Box"),
    ],
)
def test_a_range_that_does_not_fit_is_refused(shell, env, given, complaint):
    shell.train(*fussy(env), *sets(model__action_range=given), status=2)
    assert complaint in shell.output


def test_a_greedy_score_far_below_training_names_the_setting(shell):
    (warning,) = shell.train(*fussy("LookAlikes"), *LEARN, *sets(max_episode_steps=200))["warnings"]
    assert "scores -200" in warning and "eval.deterministic = false" in warning


def test_a_return_that_never_varies_has_a_warning_of_its_own(shell):
    (warning,) = shell.train("MountainCar-v0", *REPEATABLE, *NO_EVAL, "--steps", 20_000)["warnings"]
    assert "The return has never varied" in warning and "-200" in warning
