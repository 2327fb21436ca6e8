"""Two learners that want the same folder, port or Redis."""

import signal

from support import ENDLESS, NO_EVAL, QUICK, Results, wait_until, zoo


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
