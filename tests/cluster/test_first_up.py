"""The README's first command, as a new user types it."""

import os
import secrets
import signal
import sys

import pytest

import images
from compose import CURRENT, INSTALLED
from greenroom_core.runs.run_folder import runs_in
from support.checkout import clone
from support.processes import ROOT, Command, Results, wait_until

pytestmark = pytest.mark.usefixtures("alone")

BUILT = [
    "greenroom-redis:latest",
    "greenroom-learner:cpu",
    "greenroom-report:report",
    *(f"greenroom-{role}:light" for role in ("actor", "evaluator", "simulator")),
]


def layers(image):
    return images.docker("inspect", "--format", '{{join .RootFS.Layers " "}}', image).split()


@pytest.mark.parametrize("program", [INSTALLED, CURRENT], ids=["installed", "current"])
def test_a_bare_up_in_a_fresh_clone_builds_every_image_and_trains_the_demo(shell, program):
    folder = clone(shell.cwd / f"greenroomtest{secrets.token_hex(4)}")
    unset = [*images.BASES, *(name for name in os.environ if name.startswith("COMPOSE_"))]
    compose = ["env", *(part for name in unset for part in ("-u", name)), *program]
    before = images.tags()
    with images.borrowed([*images.OURS, *images.BASES.values()]):
        images.untag(images.OURS)
        for name in images.BASES.values():
            images.docker("tag", images.STAND_IN, name)
        up = shell.program(*compose, "up", "--exit-code-from", "learner", cwd=folder)
        try:
            # Where Compose has a builder of its own, that has no cache.
            wait_until(lambda: up.process.poll() is not None, lambda: up.output, seconds=1800, pause=0.2)
            up.finish(0)
            assert {layers(name)[0] for name in BUILT} == set(layers(images.STAND_IN))
        finally:
            up.kill()
            shell.program(*compose, "down", "--volumes", "--timeout", "0", cwd=folder).finish()
    assert images.tags() == before

    (run,) = (Results(each.path) for each in runs_in(folder / "runs"))
    assert run["status"] == "finished"
    assert run["env_steps"] >= 300_000
    assert all(source["env_steps"] for source in run["sources"].values())
    assert run["best_eval_return"] > 100


BORROWER = """
import signal, sys, time, images
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore it.
with images.borrowed(names := sys.argv[1:]):
    images.untag(names)
    for name in names:
        images.docker("tag", images.STAND_IN, name)
    print("borrowed", flush=True)
    time.sleep(600)
"""


@pytest.mark.parametrize(
    "end", [lambda each: os.killpg(each.process.pid, signal.SIGINT), Command.kill], ids=["raises", "killed"]
)
def test_a_users_tags_come_back_after_a_test_that_does_not_end_well(shell, end):
    theirs, free = (f"greenroomtest{secrets.token_hex(4)}:latest" for _ in range(2))
    (shell.cwd / "Dockerfile").write_text(f"FROM {images.STAND_IN}\nLABEL only-copy={theirs}\n")
    shell.program("docker", "build", "--tag", theirs, shell.cwd).finish()
    try:
        before = images.tags()
        borrower = shell.program(sys.executable, "-c", BORROWER, theirs, free, cwd=ROOT / "tests" / "cluster")
        borrower.wait_for("borrowed\n")
        assert images.tags()[theirs] != before[theirs]
        end(borrower)
        wait_until(lambda: images.tags() == before, lambda: borrower.output, pause=0.2)
    finally:
        images.docker("rmi", theirs)


def test_redis_starts_from_a_checkout_that_already_has_crlf(cluster, shell):
    """Git does not rewrite an older checkout's files when .gitattributes arrives."""
    context = clone(shell.cwd / "older", windows=True, without=[".gitattributes"]) / "deploy" / "redis"
    assert b"\r\n" in (context / "start.sh").read_bytes()
    base = f"REDIS_IMAGE={images.STAND_IN}"
    with images.borrowed(["greenroom-redis:latest"]):
        shell.program("docker", "build", "--build-arg", base, "--tag", "greenroom-redis", context).finish()
        cluster.compose("up", "-d", "redis")
        wait_until(lambda: cluster.one("redis").health == "healthy", cluster.logs, pause=0.5)
