"""A new kind of simulator needs one file, here `lever_adapter.py`, and its line in the table."""

import os

import pytest

from lever_adapter import PULLS
from support.processes import ROOT, sets

REGISTRATION = """
from greenroom_core.envs.adapters.table import ADAPTERS
from lever_adapter import LeverAdapter
ADAPTERS.insert(0, LeverAdapter())
"""
SMALL = sets(actors=1, seed=1, ppo__batch_steps=256, ppo__minibatch_steps=64, ppo__learning_rate=1e-2)


@pytest.fixture
def registered(tmp_path):
    """The environment variables with which every process has that line."""
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(REGISTRATION)
    return {"PYTHONPATH": os.pathsep.join([str(site), str(ROOT / "tests" / "envs")])}


@pytest.mark.parametrize(
    ("env", "best"),
    [
        (["levers://1", *sets(max_episode_steps=5)], 5),
        (["lever_adapter:Arcade", *sets(env_args__booths=4)], PULLS),
        (["levers://3", *sets(env_args__agents=True, max_episode_steps=6)], 6),
    ],
    ids=["single by name", "vector by object", "world by name"],
)
def test_it_is_trained_on_and_scored(shell, registered, env, best):
    """Random pulls earn a third of the best return."""
    shell.run("train", *env, *SMALL, "--steps", 3000, "--out", "run", env=registered)
    run = shell.results()
    assert run["eval_return"] == best
    assert shell.score("run", "--episodes", 6, env=registered)["mean_return"] == best


def test_it_is_hosted_and_examined(shell, registered):
    host = shell.host("levers://2", *sets(env_args__agents=True), env=registered)
    assert shell.train(host.handle, *SMALL, "--steps", 2000)["eval_return"] == PULLS
    assert "A vector env that shows" in shell.run("doctor", "levers://4", env=registered)


def test_its_arguments_are_checked_and_it_is_unknown_without_its_line(shell, registered):
    wrong = shell.run("train", "levers://1", *sets(env_args__agent=1), "--dry-run", status=2, env=registered)
    assert "env_args do not fit levers://1" in wrong and "It takes: agents." in wrong
    factory = f"{ROOT / 'tests' / 'envs' / 'lever_adapter.py'}:Arcade"
    assert "Arcade, not a gymnasium.Env" in shell.run("train", factory, "--out", "run", status=2)
