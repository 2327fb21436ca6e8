"""Builds the images that the tests use, and leaves the user's own tags as they were.

As a program it only fills Docker's build cache. It needs nothing installed, so .ci/run starts it early.
"""

import contextlib
import fcntl
import os
import re
import secrets
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
STAND_IN = "greenroom-base"
# As the Dockerfiles name them.
BASES = dict(
    re.search(r"^ARG (\w+_IMAGE)=(\S+)$", (ROOT / "deploy" / name).read_text(), re.MULTILINE).groups()
    for name in ("Dockerfile", "redis/Dockerfile")
)
_ROLES = ("", "-learner", "-actor", "-evaluator", "-simulator", "-report", "-tensorboard")
_FLAVOURS = ("light", "cpu", "report", "tensorboard")
OURS = ["greenroom-redis:latest", *(f"greenroom{role}:{each}" for role in _ROLES for each in _FLAVOURS)]


def docker(*arguments):
    return subprocess.run(["docker", *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def tags():
    """Each tag's image."""
    lines = docker("images", "--no-trunc", "--format", "{{.Repository}}:{{.Tag}} {{.ID}}").splitlines()
    return dict(line.split() for line in lines if "<none>" not in line)


def untag(names):
    """Their layers stay, as the next build's cache."""
    if present := tags().keys() & set(names):
        docker("rmi", "--force", "--no-prune", *present)


@contextlib.contextmanager
def borrowed(names):
    """Puts these tags back afterwards. Another process does it, so that it happens even after a kill."""
    command = [sys.executable, __file__, *names]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, start_new_session=True) as keeper:
        assert keeper.stdout.readline() == b"kept\n"
        try:
            yield
        finally:
            keeper.stdin.close()
            assert keeper.stdout.read() == b"put back\n", "your images are under the name greenroom-kept"


def _say(text):
    with contextlib.suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), text)


def _keep(names):
    if os.fork():  # An orphan outlives a kill of the borrower's whole family.
        return
    # Docker deletes an image with its last tag, so each gets a second one.
    stem, before = f"greenroom-kept:{secrets.token_hex(4)}", tags()
    kept = {name: f"{stem}-{name.replace(':', '-')}" for name in names if name in before}
    for name, spare in kept.items():
        docker("tag", name, spare)
    _say(b"kept\n")
    sys.stdin.read()  # Until the borrower is done, or dead.
    for name, spare in kept.items():
        docker("tag", spare, name)
    untag([*(set(names) - kept.keys()), *kept.values()])
    _say(b"put back\n")


@contextlib.contextmanager
def built(project=""):
    with Path("/tmp", f"greenroom-images-{os.getuid()}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Two checkouts would borrow each other's images.
        with borrowed([*OURS, "greenroom-project:light"]):
            plain = {"GREENROOM_PROJECT": str(project), "GREENROOM_WORKER_IMAGE": ""}
            subprocess.run(["make", "offline-images"], cwd=ROOT, env=os.environ | plain, check=True)
            yield


if __name__ == "__main__":
    if sys.argv[1:]:
        _keep(sys.argv[1:])
    else:
        with built():
            pass
