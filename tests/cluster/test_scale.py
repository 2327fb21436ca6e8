"""More actors, fewer actors, and containers' limits."""

import re
import signal

import pytest

from compose import CURRENT, INSTALLED, host_of
from greenroom._cluster.scale import _JOINED as JOINED
from support.processes import read_json


@pytest.mark.usefixtures("alone")  # `scale auto` adds no actor while the cores are full.
@pytest.mark.parametrize("program", [INSTALLED, CURRENT], ids=["installed", "current"])
def test_actors_come_and_go_by_either_command_and_no_step_is_lost(clusters, shell, program):
    cluster = clusters(program)
    # With these an actor takes no steps to time the env or to try a second instance.
    cluster.set(target="slow.toml", args="--set one_per_process=false --set stepping=independent")
    cluster.compose("up", "-d", "learner", "actor", "evaluator")
    first = {host_of(actor) for actor in cluster.wait_for_actors(2)["actors"]}
    if program is CURRENT:  # It takes a while, and never calls Compose.
        _scale_automatically(cluster)
    assert "has 6 actors" in cluster.greenroom("scale", 6)
    # A published port needs no token from somebody who may use Docker.
    assert len(read_json(shell.run("status", cluster.address, "--json"))["actors"]) == 6
    cluster.wait_for_actors(6)
    assert cluster.logs("actor").count(JOINED.decode()) == 6
    assert len(cluster.compose("ps", "-q", "actor").split()) == 6
    cluster.compose("up", "-d", "--scale", "actor=3", "actor")
    cluster.wait_for_actors(3)
    cluster.greenroom("scale", 2)
    assert {host_of(actor) for actor in cluster.wait_for_actors(2)["actors"]} == first
    assert len(cluster.containers("actor")) == 2

    taken, status = cluster.settle_books()
    assert taken == status["env_steps"] + status["queued"]
    assert status["steps_lost"] == 0
    cluster.greenroom("scale", 1)
    assert cluster.greenroom("status").count("actor@") == 1


def _scale_automatically(cluster):
    auto = cluster.shell.start("scale", "auto", "--min", 2, "--max", 3, "--project", cluster.name)
    said = auto.wait_for(r"2 -> 3 actors: (.*)")[1]
    assert re.fullmatch(r"2 actors gave [\d.,]+ steps/s.* The learner wants \d actors; --max is 3\.", said)
    auto.process.send_signal(signal.SIGINT)  # While it makes the container.
    assert "keeps its 3 actors" in auto.finish(130)
    assert [each.status for each in cluster.containers("actor")] == ["running"] * 3


@pytest.mark.usefixtures("alone")
def test_a_frozen_actor_is_evicted_while_64_more_join(cluster):
    """The first actor starts before the learner."""
    cluster.set(target="slow.toml", actors=1, args="--envs-per-actor 1 --set env_args.delay=0.5")
    cluster.compose("up", "-d", "actor")
    cluster.wait_for_log("actor", "Waiting for the learner")
    cluster.compose("up", "-d", "learner")
    frozen = host_of(cluster.wait_for_actors(1)["actors"][0])
    cluster.one("actor").pause()
    crowd = cluster.engine.containers.run(
        "greenroom-actor:light",
        ["actor", "--learner", "learner:7000", "--processes", "64", "--redis", "none"],
        environment={"GREENROOM_TOKEN": cluster.token},
        volumes=[f"{cluster.project}:/project:ro"],
        network=f"{cluster.name}_default",
        detach=True,
    )
    try:
        status = cluster.wait_for_actors(64)
        assert frozen not in map(host_of, status["actors"])
        cluster.one("actor").unpause()
        cluster.wait_for_actors(65)
    finally:
        crowd.remove(force=True)


def _train_alone(cluster, *arguments, **limits):
    container = cluster.engine.containers.run(
        "greenroom-learner:cpu",
        ["train", *arguments, "--out", "/tmp/run", "--set", "eval.actors=0"],
        volumes=[f"{cluster.project}:/project:ro"],
        network_mode="none",
        detach=True,
        **limits,
    )
    try:
        assert container.wait(timeout=240)["StatusCode"] == 0, container.logs().decode()
        return container.logs().decode()
    finally:
        container.remove(force=True)


def test_actors_and_learner_keep_to_a_cpu_quota(cluster):
    (cluster.project / "threads.py").write_text(
        "import os, slow\n"
        "from greenroom_core.base.machine import usable_cores\n"
        "def make():\n"
        "    print('cores', usable_cores(), 'threads', os.environ['OMP_NUM_THREADS'], "
        "os.environ['OPENBLAS_NUM_THREADS'])\n"
        "    return slow.Slow(delay=0)\n"
    )
    arguments = ("threads.py:make", "--actors", "4", "--envs-per-actor", "1", "--steps", "4000")
    wide = ("--set=model.hidden=[256, 256]", "--set=ppo.epochs=1")  # Without the quota it would take threads.
    output = _train_alone(cluster, *arguments, *wide, nano_cpus=10**9)
    assert output.count("cores 1 threads 1 1") == 4
    assert "the CPU with 1 thread " in output


def test_a_100_mb_batch_needs_no_shared_memory(cluster):
    sizes = (
        "env_args.size=25000",
        "env_args.delay=0",
        "ppo.batch_steps=1024",
        "ppo.epochs=1",
        "model.hidden=[4]",
    )
    output = _train_alone(cluster, "slow.py:Slow", "--steps", "2048", *(f"--set={each}" for each in sizes))
    assert "Finished: 2,0" in output
