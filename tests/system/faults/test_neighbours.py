"""Two learners that want the same folder, port or Redis."""

import signal
import socket
import sys

import pytest

from support.processes import ENDLESS, NO_EVAL, QUICK, Results, wait_until, zoo


def test_a_second_learner_is_refused_and_harms_nothing(shell):
    asked = (*zoo("Counter", delay=0.01), *QUICK, *ENDLESS)
    first = shell.learner(*asked, "--resume-or-new", out="runs")
    shell.start("actor", "--learner", first.address)
    (path,) = (shell.cwd / "runs").iterdir()
    wait_until((run := Results(path)).saved_steps)
    described = run.manifest.read_bytes(), run.config.read_bytes()

    in_use = f"Cannot listen on {first.address}: Address already in use"
    seconds = [
        (shell.learner(*asked, out=path), "already holds a run"),
        (shell.learner("--resume", "--steps", "2e9", out=path), "Another learner is using"),
        (shell.learner(*asked, "--resume-or-new", out="runs"), "Another learner is using"),
        (shell.learner(*asked, listen=first.address, out="runs/other"), in_use),
        (shell.learner(*asked, "--seed", 1, "--resume-or-new", listen=first.address, out="runs"), in_use),
    ]
    for second, words in seconds:
        assert words in second.finish(2)
    assert list(path.parent.iterdir()) == [path]
    assert (run.manifest.read_bytes(), run.config.read_bytes()) == described
    run.wait_for_updates()
    first.process.send_signal(signal.SIGTERM)
    assert "left" not in first.finish(143).replace("  left ", "")
    assert [line["update"] for line in run.updates()] == list(range(1, run["updates"] + 1))


@pytest.mark.parametrize("option", ["--listen", "--metrics"])
def test_a_learner_whose_port_is_taken_never_describes_its_run(shell, option):
    """If it did so for a moment, a neighbour's --resume-or-new could choose that run."""
    (run := shell.results()).path.mkdir()
    run.manifest.write_text('{"format": 1, "starts": 1}')
    before = run.manifest.stat().st_mtime_ns
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ports = {"--listen": "127.0.0.1:0", option: f"127.0.0.1:{taken.getsockname()[1]}"}
        options = (part for pair in ports.items() for part in pair)
        assert "already in use" in shell.run("learner", "CartPole-v1", "--out", "run", *options, status=2)
    assert run.manifest.stat().st_mtime_ns == before
    assert not run.config.exists()


def test_a_run_whose_new_name_is_taken_at_the_last_moment_chooses_another(shell):
    beaten_once = """
import greenroom._cli
from greenroom._launch import run_folders
from greenroom_learner.storage.folder_lock import FolderLock

def new(*arguments, choose=run_folders.new, neighbours=[]):
    folder = choose(*arguments)
    if not neighbours:
        neighbours.append(FolderLock(folder, None))
    return folder

run_folders.new = new
greenroom._cli.main()
"""
    asked = ("train", *zoo("Counter"), *QUICK, *NO_EVAL, "--steps", 256)
    shell.program(sys.executable, "-c", beaten_once, *asked).finish()
    neighbours, mine = map(Results, sorted((shell.cwd / "runs").iterdir()))
    assert not neighbours.manifest.exists()
    assert mine["status"] == "finished"


def test_two_runs_share_a_redis_and_their_keys_expire(shell, redis_server):
    """Their spaces differ, so neither could act with the other's weights."""
    client, options = redis_server.client, (*QUICK, *NO_EVAL, *ENDLESS, "--seed", 1, "--actors", 1)
    envs = {"killed": zoo("Counter", delay=0.001), "stopped": zoo("Echo")}
    killed, stopped = (
        shell.start("train", *env, *options, "--redis", redis_server.url, "--out", out)
        for out, env in envs.items()
    )
    for out in envs:
        shell.results(out).wait_for_updates(3)
    keys = {out: f"greenroom:{shell.results(out).read_manifest()['id']}:*" for out in envs}
    assert [len(client.keys(pattern)) for pattern in (*keys.values(), "*")] == [1, 1, 2]

    stopped.process.send_signal(signal.SIGTERM)
    stopped.finish(143)
    shell.results("killed").wait_for_updates(3)
    killed.kill()
    assert client.keys() == client.keys(keys["killed"])
    assert 0 < client.ttl(*client.keys()) <= 600
    for command in (killed, stopped):
        assert "gets weights through Redis" in command.output
        assert "Redis failed" not in command.output
