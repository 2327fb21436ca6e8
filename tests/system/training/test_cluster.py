"""Separate `learner`, `actor` and `evaluator` commands."""

import contextlib
import signal

import numpy as np
import pytest

from greenroom_core.base.address import Address
from greenroom_core.base.errors import Refused
from greenroom_core.protocol import messages as m
from greenroom_core.wire.client import Link
from greenroom_core.wire.services import LEARNER
from support.makers import SPACES, fragment
from support.processes import ENDLESS, QUICK, ZOO, alive, free_port, read_lines, sets, wait_until, zoo


def test_cartpole_is_solved_through_redis_by_workers_that_came_first(shell, redis_server):
    address, token = f"127.0.0.1:{free_port()}", {"GREENROOM_TOKEN": "open-sesame"}
    workers = [shell.start(role, "--learner", address, env=token) for role in ("actor", "evaluator")]
    for worker in workers:
        worker.wait_for("Waiting for the learner")
    learner = shell.learner(
        "CartPole-v1", "--target-return", "475", "--redis", redis_server.url, listen=address, env=token
    )
    outputs = [command.finish() for command in (learner, *workers)]

    run = shell.results()
    assert run["status"] == "target_reached"
    assert outputs[0].count("gets weights through Redis") == 2
    assert not any("Redis failed" in output for output in outputs)
    assert redis_server.client.info("commandstats")["cmdstat_get"]["calls"] >= run["updates"] + len(
        run.evals()
    )
    written = (
        b"".join(path.read_bytes() for path in run.path.rglob("*") if path.is_file())
        + "".join(outputs).encode()
    )
    assert b"open-sesame" not in written
    assert redis_server.password.encode() not in written


def test_training_outlives_redis_and_returns_to_it(shell, redis_server):
    learner = shell.learner(*zoo("Counter", delay=0.0005), *QUICK, *ENDLESS, "--redis", redis_server.url)
    actor, run = shell.start("actor", "--learner", learner.address), shell.results()
    run.wait_for_updates(2)
    (key,) = redis_server.client.keys()
    assert 0 < redis_server.client.ttl(key) <= 600
    for _ in range(20):  # Stray writes steer nothing.
        redis_server.client.set(key, b"not weights")
        redis_server.client.publish(key, 10**9)
    run.wait_for_updates(2)

    redis_server.command.kill()
    actor.wait_for("weights come over gRPC")
    run.wait_for_updates(5)
    assert run.updates()[-1]["policy_lag"] < 2
    redis_server.start()
    learner.wait_for("Redis is back")
    actor.wait_for("through Redis again")
    run.wait_for_updates(2)
    assert "restarting" not in actor.output


def test_an_actor_that_reads_another_redis_falls_back(shell, redis_server):
    learner = shell.learner(*zoo("Counter"), *QUICK, "--steps", "1000", "--redis", f"{redis_server.url}/1")
    actor = shell.start("actor", "--learner", learner.address, "--redis", f"{redis_server.url}/2")
    assert "does not hold this run's weights" in actor.finish()
    learner.finish()


def test_only_the_odd_actors_are_refused(shell):
    learner = shell.learner(*zoo("Counter"), *QUICK, *ENDLESS)
    odd = shell.start("actor", "--learner", learner.address, "--env", f"{ZOO}:Target")
    odd.wait_for("Joined")  # It is first, and still does not decide the run's spaces.
    assert "There is no file" in shell.run(
        "actor", "--learner", learner.address, "--env", "absent.py:make", status=2
    )
    good = shell.start("actor", "--learner", learner.address, "--processes", "2")
    assert "its observations are Box(900, 1100, (1,), float64), but the run's are" in odd.finish(2)
    assert "has no token" in shell.run(
        "actor", "--learner", learner.address, env={"GREENROOM_TOKEN": "x"}, status=2
    )

    for bad, complaint in (
        (fragment(10**5), "more steps than were granted"),
        (fragment(1, actions=np.array([9])), "outside"),
    ):
        with contextlib.closing(Link(LEARNER, Address.parse(learner.address), "")) as link:
            # With two envs, one step is within the overdraft, even before any grant.
            for message in (m.Join("actor", "handmade"), m.Ready(SPACES, 2), bad):
                link.send(message)
            with pytest.raises(Refused, match=complaint):
                while True:
                    link.receive()
    shell.results().wait_for_updates(3)
    assert good.process.poll() is None


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_actors_keep_their_envs_and_carry_on_with_a_resumed_learner(shell, number):
    log, address = shell.cwd / "envs.jsonl", f"127.0.0.1:{free_port()}"
    learner = shell.learner(
        *zoo("Witness", log=log), *QUICK, *ENDLESS, "--envs-per-actor", "2", listen=address
    )
    actor, run = shell.start("actor", "--learner", address), shell.results()
    run.wait_for_updates(10)
    learner.process.send_signal(number)
    learner.finish(143 if number == signal.SIGTERM else -number)
    budget = run.newest().checkpoint.counters.env_steps + 1000
    shell.learner("--resume", "--steps", budget, listen=address).finish()
    assert "The run is over: finished" in actor.finish()
    assert run["env_steps"] >= budget
    assert [line["update"] for line in run.updates()] == list(range(1, run["updates"] + 1))
    assert len(read_lines(log, event="built")) == 2


def test_a_killed_actors_unsent_steps_are_counted_as_lost(shell):
    """It takes 12 steps and dies in the next, in the middle of a grant. None is spent on trying the env."""
    env = zoo("Witness", log=shell.cwd / "envs.jsonl", die_at=13)
    settings = sets(envs_per_actor=1, stepping="together", one_per_process=False)
    learner = shell.learner(*env, *QUICK, "--steps", "500", *settings)
    shell.run("actor", "--learner", learner.address)
    learner.finish()
    run = shell.results()
    sent = min(life["env_steps"] for life in run["actors"])
    assert run["steps_lost"] == 12 - sent > 0
    assert "SIGKILL" in learner.output


def test_the_learner_needs_no_env_and_outlasts_an_actor_that_has_none_either(shell):
    learner = shell.learner("zoo:Counter", *QUICK, "--steps", "500")
    assert "There is no module 'zoo'" in shell.run("actor", "--learner", learner.address, status=2)
    learner.wait_for("has given up. There is no module 'zoo'")
    assert "There is no module 'zoo'" in shell.run("status", learner.address)
    shell.run("actor", "--learner", learner.address, cwd=ZOO.parent)
    assert "Finished" in learner.finish()


def test_an_env_that_keeps_raising_ends_the_learner_too(shell):
    learner = shell.learner(*zoo("Faulty", fault="raise"), *QUICK, *ENDLESS)
    assert "in overheat" in shell.run("actor", "--learner", learner.address, status=1)
    assert "in overheat" in learner.finish(1)


def test_an_actor_that_stays_serves_the_next_run_whatever_its_env(shell):
    address = f"127.0.0.1:{free_port()}"
    actor = shell.start("actor", "--learner", address, "--stay")
    for out, env in (("first", zoo("Counter")), ("second", zoo("Echo"))):
        shell.learner(*env, *QUICK, "--steps", "500", listen=address, out=out).finish()
        assert shell.results(out)["status"] == "finished"
    actor.process.send_signal(signal.SIGINT)
    actor.finish(130)


def test_actors_do_not_outlive_their_parent(shell):
    actor = shell.start("actor", "--learner", f"127.0.0.1:{free_port()}")
    actor.wait_for("Waiting for the learner")
    children = actor.descendants()
    actor.process.kill()
    assert children
    wait_until(lambda: not any(alive(child.pid) for child in children))
