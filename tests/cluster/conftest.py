import contextlib
import fcntl

import pytest

import images
from compose import Cluster


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    """Where tests run side by side, the process that leads them holds the images for all."""
    if session.config.pluginmanager.has_plugin("dsession"):
        stack = contextlib.ExitStack()
        session.config.add_cleanup(stack.close)
        stack.enter_context(images.built())


@pytest.fixture(scope="session", autouse=True)
def offline_images(worker_id):
    with images.built() if worker_id == "master" else contextlib.nullcontext():
        yield


@pytest.fixture
def alone():
    """No test runs beside this one, which moves the images' tags or needs the cores."""


@pytest.fixture(autouse=True)
def turn(request, tmp_path_factory):
    folder = tmp_path_factory.getbasetemp().parent  # It is the same for all that run side by side.
    with (folder / "running.lock").open("w") as running:
        with (folder / "next.lock").open("w") as next_in_line:  # So that no test overtakes one that waits.
            fcntl.flock(next_in_line, fcntl.LOCK_EX)
            fcntl.flock(running, fcntl.LOCK_EX if "alone" in request.fixturenames else fcntl.LOCK_SH)
        yield


@pytest.fixture
def clusters(shell):
    made = []

    def make(*arguments, **options):
        made.append(Cluster(shell, *arguments, **options))
        return made[-1]

    yield make
    for cluster in reversed(made):
        cluster.close()


@pytest.fixture
def cluster(clusters):
    return clusters()
