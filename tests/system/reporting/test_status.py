"""`greenroom status`, and `--resume-or-new`."""

import json
import os
import signal
import types

import numpy as np
import pytest

from greenroom._commands.status import fetch, local_runs, text
from greenroom_core.runs import checkpoint
from greenroom_core.runs.checkpoint import Checkpoint, Counters
from support import untrained
from support.makers import SPACES, architecture
from support.processes import ENDLESS, NO_EVAL, QUICK, ZOO, Results, free_port, read_json, wait_until, zoo


def test_status_lists_every_worker_and_simulator_by_address_and_by_folder(shell):
    token = {"GREENROOM_TOKEN": "secret"}
    host = shell.host(*zoo("Counter", delay=0.001), env=token)
    (shell.cwd / "mixed.toml").write_text(
        f"[[sources]]\nname = 'own'\nenv = '{ZOO}:Counter'\n[[sources]]\nname = 'rig'\nenv = "
        f"'{host.handle}'\n"
        f"[eval]\nenv = '{ZOO}:Counter'\n"
    )
    learner = shell.learner("mixed.toml", *QUICK, *ENDLESS, out="runs/a", env=token)

    def status(where):
        return read_json(shell.run("status", where, "--json", env=token))

    address = learner.address
    assert (status(address)["actors"], status(address)["bottleneck"]) == ([], None)
    shell.start("actor", "--learner", address, "--processes", "3", env=token)
    shell.start("evaluator", "--learner", address, env=token)

    def complete(where):
        now = status(where)
        busy = [actor for actor in now["actors"] if actor["steps_per_second"]]
        hosted = now["simulators"] and now["simulators"][0]["instances"]
        return len(busy) == 3 and now["evaluators"] and now["bottleneck"] and hosted and now

    for where in (address, "runs/a", "latest"):
        now = wait_until(lambda where=where: complete(where))
        assert sorted(actor["source"] for actor in now["actors"]) == ["own", "own", "rig"]
        assert {worker["weights"] for worker in now["actors"] + now["evaluators"]} == {"grpc"}
        assert [(each["handle"], each["trouble"]) for each in now["simulators"]] == [(host.handle, None)]
        books = now["books"]
        assert books["collected"] == books["trained"] + books["queued"] >= now["env_steps"] > 0
    wait_until(lambda: "would use them all" in shell.run("status"))
    assert shell.output.count("actor@") == 3
    assert len(status(host.handle)["instances"]) == 1
    imports = shell.run("status", address, env=token | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert " grpc\n" in imports and "numpy" not in imports  # On full cores, that would cost half a second.
    assert "LEASED TO" in shell.run("status", host.handle, env=token)
    assert "wrong token" in shell.run("status", address, status=2, env={"GREENROOM_TOKEN": "guess"})

    host.kill()
    wait_until(lambda: "nothing is listening" in (status(address)["simulators"][0]["trouble"] or ""))
    learner.wait_for("waits for sim://.* It cannot be reached")
    learner.process.send_signal(signal.SIGINT)
    learner.finish(130)
    assert (status("runs")["status"], status("runs")["actors"]) == ("interrupted", [])
    assert "Interrupted: step" in shell.run("status", "runs/a")
    assert "Cannot reach the learner" in shell.run("status", f"127.0.0.1:{free_port()}", status=1)


def test_an_actor_with_another_copy_of_the_source_is_warned(shell):
    source = "import helper\nfrom zoo import Counter\ndef make():\n    return Counter()\n"
    for name, mine, helper in (
        ("a", source, "X = 1\n"),
        ("b", source.replace("\n", "\r\n"), "X = 1\r\n"),
        ("c", source, "X = 2\n"),
    ):
        (shell.cwd / name).mkdir()
        for file, content in (("mine.py", mine), ("helper.py", helper), ("zoo.py", ZOO.read_text())):
            (shell.cwd / name / file).write_bytes(content.encode())
    learner, actors = shell.learner("mine.py:make", *QUICK, *ENDLESS), []
    for name in "abc":
        actors.append(shell.start("actor", "--learner", learner.address, cwd=shell.cwd / name))
        wait_until(lambda: learner.output.count("joined with") == len(actors))
    actors[2].wait_for("they differ in helper. ")
    assert learner.output.count("another copy") == 1


def test_resume_or_new_continues_only_the_unfinished_run_with_these_settings(shell):
    def start(*more):
        slow = zoo("Counter", delay=0.001)
        return shell.start("train", *slow, *QUICK, *NO_EVAL, "--out", "all", "--resume-or-new", *more)

    def folder(command):
        return Results(shell.cwd / command.wait_for(r"Results +([^,\n]+)[,\n]")[1])

    first = folder(killed := start("--steps", "20000"))
    first.wait_for_updates(4)
    killed.kill()
    reached = first.updates()[-1]["env_steps"]
    saved = first.newest().checkpoint.counters.env_steps
    assert folder(start("--steps", "500", "--dry-run")).path != first.path
    resumed = start("--steps", "2e4")
    assert folder(resumed).path == first.path
    resumed.finish()
    assert first["steps_lost"] == reached - saved > 0
    assert folder(start("--steps", "20000", "--dry-run")).path != first.path
    assert "takes a folder of runs" in shell.run(
        "train", "CartPole-v1", "--out", first.path, "--resume-or-new", status=2
    )


def test_a_killed_runs_status_names_the_checkpoint_that_it_would_resume_from(shell):
    run = shell.results("my run")
    run.checkpoints.mkdir(parents=True)
    run.step_file(9999).write_bytes(b"half")
    assert "has no whole checkpoint" in shell.run("status", "my run")

    network = architecture(SPACES.observation, SPACES.action)
    tensors = untrained.tensors(network, np.random.default_rng(0))
    for path, steps in ((run.step_file(100), 100), (run.best, 1234)):
        checkpoint.write(path, Checkpoint(network, tensors, Counters(steps, 1)))
    output = shell.run("status", "my run")
    assert "Its learner was killed, or is frozen" in output
    assert "at step 1,234. To continue: greenroom train --resume --out 'my run'" in output


@pytest.mark.parametrize(
    ("age", "notes"), [(1, []), (6, ["This is 6 s old, so its learner may have been killed or frozen."])]
)
def test_a_status_that_is_overdue_gives_its_age(tmp_path, monkeypatch, age, notes):
    (run := Results(tmp_path)).checkpoints.mkdir()
    run.status.write_text(json.dumps({"status": "running", "time": 1000, "notes": []}))
    monkeypatch.setattr(local_runs, "time", types.SimpleNamespace(time=lambda: 1000 + age))
    assert fetch.fetch(str(tmp_path), None)["notes"] == notes


def test_watching_a_killed_run_reads_its_checkpoints_again_only_when_they_change(tmp_path, caplog):
    (run := Results(tmp_path)).checkpoints.mkdir()
    run.step_file(10).write_bytes(b"half")
    os.utime(run.checkpoints, (0, 0))
    assert fetch.fetch(str(tmp_path), None) == fetch.fetch(str(tmp_path), None)
    assert caplog.text.count("is damaged") == 1
    run.step_file(20).write_bytes(b"half")
    fetch.fetch(str(tmp_path), None)
    assert run.step_file(20).name in caplog.text


@pytest.mark.parametrize("ended", ["finished", "failed"])
def test_a_failed_run_gets_no_advice_on_its_speed(tmp_path, ended):
    (run := Results(tmp_path)).checkpoints.mkdir()
    figures = ("env_steps", "updates", "steps_per_second", "steps_lost", "train_return", "eval_return")
    verdict = {"finding": "The env sets the pace.", "advice": "More actors will help."}
    run.summary.write_text(json.dumps(dict.fromkeys(figures, 1) | {"status": ended, "verdict": verdict}))
    said = text.describe(fetch.fetch(str(tmp_path), None))
    assert verdict["finding"] in said
    assert (verdict["advice"] in said) == (ended == "finished")
