"""A target that names no env is the user's mistake, wherever it comes to light."""

import signal

from support.processes import sets, zoo


def test_a_dry_run_looks_the_env_up_and_builds_none(shell):
    assert "no env 'CartPol-v1'" in shell.run("train", "CartPol-v1", "--dry-run", status=2)
    (shell.cwd / "rig.py").write_text("def make(size=1):\n    open('built', 'w')\n")
    scored = ("train", "rig.py:make", "--dry-run", *sets(eval__env_args__sise=2))
    assert "It takes: size" in shell.run(*scored, status=2)
    assert "Train on rig.py:make" in shell.run("train", "rig.py:make", "--dry-run")
    assert not (shell.cwd / "built").exists()


def test_a_learner_that_is_stopped_because_its_worker_gave_up_exits_as_the_worker_did(shell):
    """This is what `docker-compose up --exit-code-from learner` does."""
    learner = shell.learner(*zoo("Absent"))
    shell.run("actor", "--learner", learner.address, status=2)
    learner.wait_for("has given up")
    learner.process.send_signal(signal.SIGTERM)
    assert "no class or function named Absent" in learner.finish(2)
