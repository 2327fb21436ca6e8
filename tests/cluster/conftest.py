import pytest

import images
from compose import Cluster


@pytest.fixture(scope="session", autouse=True)
def offline_images():
    with images.built():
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
