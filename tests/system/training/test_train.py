"""`greenroom train`, end to end."""

import os
import pty
import re
import subprocess
import sys
import tomllib

import gymnasium as gym
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import greenroom
from support.processes import ENDLESS, NO_EVAL, QUICK, ZOO, read_json, read_lines, sets, zoo


def test_cartpole_is_solved_and_its_folder_records_the_run(shell):
    shell.run("train", "CartPole-v1", "--target-return", "475", "--seed", "1")
    assert shell.output.index("runs across episode ends") < shell.output.index("actor-0 joined")
    assert "\x1b" not in shell.output
    assert "Traceback" not in shell.output
    run = shell.results(next((shell.cwd / "runs").glob("CartPole-v1-*")))

    assert run["status"] == "target_reached"
    assert run["eval_return"] == run["best_eval_return"] >= 475
    assert 0 < run["startup_seconds"] < run["seconds_to_target"] <= run["wall_seconds"]
    assert (run["steps_lost"], run["updates"], run["env_steps"]) == (
        0,
        len(run.updates()),
        run.updates()[-1]["env_steps"],
    )
    assert run["episodes"] == sum(line["batch_episodes"] for line in run.updates())
    assert (
        run["sources"]["default"].items() >= {key: run[key] for key in ("env_steps", "train_return")}.items()
    )
    assert {"seconds", "learning_rate", "train_return", "reward_per_step", "policy_lag"} <= run.updates()[
        0
    ].keys()
    assert tomllib.loads(run.config.read_text())["ppo"]["batch_steps"] == 2048

    timers = read_json(run.timers.read_text())
    assert timers["bottleneck"] == run["verdict"]["bottleneck"]
    assert timers["actor"]["children"]["env"]["count"] > 0
    assert timers["learner"]["children"]["update"].keys() == {"total", "count", "self", "children"}
    board = EventAccumulator(str(run.tensorboard)).Reload()
    assert [event.step for event in board.Scalars("train/return")] == [
        line["env_steps"] for line in run.updates()
    ]
    assert board.Scalars("eval/return")[-1].value == pytest.approx(run["eval_return"])

    score = shell.score("latest")
    assert (score["mean_return"], score["episodes"]) == (run["best_eval_return"], 20)

    policy, env, steps = greenroom.load_policy(run.path), gym.make("CartPole-v1"), 0
    for episode in range(10):
        (observation, _), over = env.reset(seed=episode), False
        while not over:
            observation, _, terminated, truncated, _ = env.step(policy.act(observation))
            over, steps = terminated or truncated, steps + 1
    assert steps / 10 > 300


def test_a_finished_run_scores_its_final_weights_and_is_never_overwritten(shell):
    run = shell.train(
        *zoo("Counter"),
        *QUICK,
        "--steps",
        "3000",
        *sets(eval__every_steps=10**6, eval__reset_options__pay=2.0),
    )
    assert run["status"] == "finished"
    assert 3000 <= run["env_steps"] < 3000 + 256 + 64
    assert [(line["env_steps"], line["eval_return"]) for line in run.evals()] == [(run["env_steps"], 6)]
    before = run.metrics.read_bytes()
    assert "--resume" in shell.run("train", "CartPole-v1", "--out", "run", status=2)
    assert run.metrics.read_bytes() == before


def test_the_recorded_settings_repeat_a_synchronous_run_exactly(shell):
    (shell.cwd / "project").mkdir()
    (shell.cwd / "project" / "envs.py").write_text(ZOO.read_text())
    (shell.cwd / "project" / "job.toml").write_text('env = "envs.py:Target"\nsteps = 9\n[ppo]\nmax_lag = 0\n')
    first = shell.train(
        "project/job.toml", "--steps", "2000", "--actors", "1", "--envs-per-actor", "7", *QUICK, *NO_EVAL
    )
    second = shell.train("run/config.toml", out="again")
    assert first["mean_policy_lag"] == 0
    np.testing.assert_equal(dict(first.newest().checkpoint.tensors), dict(second.newest().checkpoint.tensors))
    assert shell.score(first.path, "--episodes", "3", cwd="/")["episodes"] == 3
    assert "no scored checkpoint" in shell.output


def test_weights_reach_actors_during_an_update(shell):
    run = shell.train(*zoo("Counter"), "--steps", "20000", "--actors", "1", *NO_EVAL, *sets(ppo__epochs=40))
    assert 0 < run["mean_policy_lag"] < 0.9


def test_each_env_is_built_once_knows_its_index_and_never_meets_torch(shell):
    log = shell.cwd / "envs.jsonl"
    shell.train(*zoo("Witness", log=log), *QUICK, "--steps", "2000", "--actors", "1", "--envs-per-actor", "3")
    built = read_lines(log, event="built")
    assert sorted(line["index"] for line in built) == [0, 1, 2, 3, 4, 5]
    assert len({line["pid"] for line in built} - {shell.commands[0].process.pid}) == 2
    assert not any(line["torch"] for line in built)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["CartPole-v1", "--set", "ppo.epoch=3"], "Did you mean ppo.epochs?"),
        (["CartPole-v1", "--set", "ppo.minibatch_steps=4096"], "larger than batch_steps"),
        (["CartPole-v1", "--actors", "0"], "needs --listen"),
        (["CartPole-v1", "--redis", "localhost:6379"], "not a Redis URL"),
        (["CartPole-v1", "--device", "cuda:99"], "Cannot train on cuda:99"),
        (["CartPol-v1"], "Did you mean: `CartPole`"),
        (["CartPole-v1", "--lr", "0.1"], "Write ppo.learning_rate = VALUE"),
        (["CartPole-v1", "--gamma=0.9"], "Write --set ppo.gamma=VALUE"),
        (["absent.toml"], "Cannot read the settings file"),
        (["--resume"], "There is no run in"),
    ],
)
def test_bad_usage_exits_2_with_its_cause_and_no_traceback(shell, arguments, complaint):
    output = shell.run("train", *arguments, status=2)
    assert complaint in output
    assert "Traceback" not in output
    assert not list(shell.cwd.glob("runs/*"))


def test_an_evaluators_env_with_other_spaces_is_bad_usage_too(shell):
    output = shell.run("train", "CartPole-v1", *ENDLESS, "--set", "eval.env=Acrobot-v1", status=2)
    assert "does not fit this run" in output
    assert "Traceback" not in output


def test_a_dry_run_and_the_help_touch_nothing(shell):
    assert "4 minibatches of 512 steps" in shell.run(
        "train", "CartPole-v1", "--dry-run", *sets(ppo__minibatch_steps=512)
    )
    assert not (shell.cwd / "runs").exists()
    assert "per worker" in shell.run("settings", "timesteps_per_actorbatch")
    imported = shell.program(sys.executable, "-X", "importtime", "-m", "greenroom", "--help").finish()
    assert "evaluator" in imported
    assert re.findall(r"\| +(typer|torch|numpy|grpc)$", imported, re.MULTILINE) == ["typer"]


def test_a_terminal_gets_a_live_display(shell):
    ours, theirs = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "greenroom",
        "train",
        *zoo("Counter", delay=0.001),
        *QUICK,
        "--steps",
        "2000",
    ]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "140"}
    with subprocess.Popen(command, cwd=shell.cwd, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        with os.fdopen(ours, "rb", buffering=0) as screen, pytest.raises(OSError, match="Input/output"):
            while True:
                shown += screen.read(4096)
    text = re.sub(r"\x1b\[[0-9;?]*\w", "", shown.decode())
    assert process.returncode == 0, text
    assert b"\x1b[2K" in shown
    assert re.search(r"steps [\d,]+/2,000 +steps/s [\d,.]+ +return 3 .* lag \S+ .* left ", text), text
