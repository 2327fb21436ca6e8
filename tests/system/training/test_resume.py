import signal
import tomllib
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from support.processes import ENDLESS, NO_EVAL, QUICK, ZOO, Results, sets, wait_until, zoo


def assert_one_history(run):
    updates = run.updates()
    assert [line["update"] for line in updates] == list(range(1, run["updates"] + 1))
    assert sum(line["batch_steps"] for line in updates) == run["env_steps"]
    assert sorted(line["seconds"] for line in updates) == [line["seconds"] for line in updates]
    board = EventAccumulator(str(run.tensorboard)).Reload()
    assert [event.step for event in board.Scalars("train/return")] == [line["env_steps"] for line in updates]


def test_a_finished_run_is_extended_by_more_steps_only(shell):
    run = shell.train(*zoo("Counter"), *QUICK, "--steps", "1000", *sets(ppo__gamma=0.5))
    before, summary = run.newest().checkpoint, run.summary.read_bytes()
    assert "A larger --steps extends it" in shell.run("train", "--resume", "--out", "run")
    assert "cannot change" in shell.run(
        "train", "--resume", "--out", "run", *sets(model__hidden=[8]), status=2
    )
    assert "does not fit" in shell.run(
        "train", "CartPole-v1", "--resume", "--out", "run", "--steps", "5000", status=2
    )
    assert run.summary.read_bytes() == summary

    shell.train("--resume", "--steps", "2000")
    assert f"That includes {before.counters.env_steps:,} steps and" in shell.output
    after = run.newest().checkpoint
    assert_one_history(run)
    assert "gamma = 0.5" in after.settings
    assert after.tensors["adam.steps"] == 2 * run["updates"]
    assert after.tensors["observation.count"] == run["env_steps"] >= 2000
    first_new = run.updates()[before.counters.updates]
    assert first_new["learning_rate"] == pytest.approx(1e-3 * (1 - before.counters.env_steps / 2000))


def test_after_a_kill_and_a_damaged_checkpoint_the_run_goes_back_to_a_whole_one(shell):
    settings = sets(checkpoint__every_seconds=0, checkpoint__keep=2)
    train = shell.start("train", *zoo("Counter"), *QUICK, *NO_EVAL, *ENDLESS, *settings, "--out", "run")
    run = shell.results()
    wait_until(lambda: len(run.updates()) > 5)
    train.process.kill()
    train.finish(-signal.SIGKILL)
    *_, whole, newest = run.saved_steps()
    assert len(run.saved_steps()) <= 3
    run.step_file(newest).write_bytes(run.step_file(newest).read_bytes()[:1000])
    with run.metrics.open("a") as metrics:
        metrics.write('{"kind": "upd')

    shell.train("--resume", "--steps", newest + 1000)
    assert "is damaged" in shell.output
    assert f"resumed at step {whole:,}" in shell.output
    assert_one_history(run)

    for steps in run.saved_steps():
        run.step_file(steps).write_bytes(b"")
    history = run.metrics.read_bytes()
    assert "no whole checkpoint" in shell.run("train", "--resume", "--out", "run", *ENDLESS, status=2)
    assert run.metrics.read_bytes() == history


def test_the_best_outlasts_a_resume_unless_scores_change_their_meaning(shell):
    run = shell.train(*zoo("Counter"), *QUICK, "--steps", "500")
    best = run.best.read_bytes()
    shell.run("train", "--resume", "run", "--steps", "1000", env={"ZOO_PAY": "0"})
    assert (run["eval_return"], run["best_eval_return"]) == (0, 3)
    assert run.best.read_bytes() == best
    assert "is the run's total" in shell.run("train", "--resume", "run", "--steps", "600", status=2)

    steps = run["env_steps"]
    shell.train("--resume", "--steps", "1500", *sets(max_episode_steps=2))
    assert run["best_eval_return"] == shell.score("run")["mean_return"] == 2
    assert run.load(f"best-until-{steps}.safetensors").path.read_bytes() == best


def test_a_project_may_be_moved_with_its_runs_inside(shell):
    (project := shell.cwd / "project").mkdir()
    (project / "envs.py").write_text(ZOO.read_text())
    shell.run("train", "envs:Counter", *QUICK, "--steps", "1", "--out", "runs/a", cwd=project)
    project.rename(shell.cwd / "moved")
    assert shell.score("moved/runs/a")["mean_return"] == 3


@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_text("")], ids=["missing", "empty"])
def test_a_run_that_was_killed_before_its_settings_were_written_starts_again(shell, lose):
    asked = (*zoo("Counter"), *QUICK, *NO_EVAL, *sets(steps=256, preset="ppo1-mujoco"), "--resume-or-new")
    killed = shell.learner(*asked, out="runs")
    killed.wait_for("Listening on")
    killed.kill()
    (run,) = map(Results, (shell.cwd / "runs").iterdir())
    described = tomllib.loads(run.config.read_text())
    lose(run.config)
    assert "starts from the beginning" in shell.run("train", *asked, "--out", "runs")
    assert (run["status"], run["env_steps"]) == ("finished", 256)
    assert tomllib.loads(run.config.read_text())["ppo"] == described["ppo"]


@pytest.mark.parametrize(("device", "same"), [("cuda", True), ("cuda:1", False), ("cpu", False)])
def test_the_gpu_overlays_device_continues_the_same_run_and_another_does_not(shell, device, same):
    asked = (*zoo("Counter"), *QUICK, *ENDLESS, *NO_EVAL, "--resume-or-new")
    first = shell.start("train", *asked, "--out", "runs")
    first.wait_for(r"steps/s")
    first.process.terminate()
    first.finish(143)
    second = shell.learner(*asked, "--device", device, out="runs")
    second.wait_for("Results ")
    assert ("resumed at step" in second.output) == same
