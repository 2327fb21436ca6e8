"""`greenroom scale N`.

A new actor is a copy of an old one's container, labelled so that Compose takes it for its own. Running
Compose instead would need the files and variables that the cluster was started with.
"""

import logging
import re
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import docker
from docker.models.containers import Container

from greenroom._cluster import compose
from greenroom._cluster.compose import NUMBER, Cluster
from greenroom._cluster.follower import host_of
from greenroom_core.base.errors import GreenroomError, UsageError
from greenroom_core.base.text import count

_POLL_SECONDS, _QUIET_SECONDS = 0.1, 3.0
_JOINED = b"Joined the learner"  # What an actor prints.

log = logging.getLogger("greenroom")


def scale(wanted: int, project: str | None, timeout: float) -> None:
    with compose.engine() as client:
        cluster = compose.find(client, project)
        require_an_actor(cluster, wanted)
        actors = sorted(cluster.service("actor"), key=lambda actor: actor.status != "running")
        kept = resize(client, actors, wanted)
        joined = not wanted or _await_joining(client, cluster.name, kept, timeout)
    later = "" if joined else " No run is in progress. For the next `up`, set GREENROOM_ACTORS."
    log.info("The cluster %s has %s.%s", cluster.name, count(wanted, "actor"), later)


def require_an_actor(cluster: Cluster, wanted: int) -> None:
    if wanted and not cluster.service("actor"):
        raise UsageError(
            f"The cluster {cluster.name} has no actor to copy. Use: docker-compose up -d --scale "
            f"actor={wanted} actor"
        )


def resize(client: docker.DockerClient, actors: list[Container], wanted: int) -> list[Container]:
    """Keeps the first of them, and returns all that there are then."""
    with ThreadPoolExecutor(8) as threads:
        kept, surplus = actors[:wanted], actors[wanted:]
        list(threads.map(lambda actor: actor.stop(), surplus))  # Each sends what it has.
        # With none left, one stays as the pattern for the next.
        list(threads.map(lambda actor: actor.remove(v=True), surplus[not wanted :]))
        list(threads.map(Container.start, [each for each in kept if each.status != "paused"]))
        first = 1 + max((int(actor.labels[NUMBER]) for actor in kept), default=0)
        numbers = range(first, first + wanted - len(kept))
        return kept + list(threads.map(lambda number: _start_copy(client, kept[0], number), numbers))


def _start_copy(client: docker.DockerClient, actor: Container, number: int) -> Container:
    config: dict[str, Any] = actor.attrs["Config"]
    labels = {key: value for key, value in config["Labels"].items() if key != "com.docker.compose.replace"}
    endpoints = {name: {"Aliases": ["actor"]} for name in actor.attrs["NetworkSettings"]["Networks"]}
    copy: Any = (
        config
        | {
            "Image": actor.attrs["Image"],  # Its tag may have moved to a newer build.
            "Hostname": "",
            "MacAddress": "",
            "Labels": labels | {NUMBER: str(number)},
            "HostConfig": actor.attrs["HostConfig"],
            "NetworkingConfig": {"EndpointsConfig": dict(list(endpoints.items())[:1])},
        }
    )
    name = re.sub(r"\d*$", str(number), actor.name or "", count=1)
    api: Any = client.api
    made = client.containers.get(api.create_container_from_config(copy, name)["Id"])
    for network in list(endpoints)[1:]:
        client.networks.get(network).connect(made, aliases=["actor"])
    made.start()
    return made


def _await_joining(
    client: docker.DockerClient, project: str, actors: list[Container], timeout: float
) -> bool:
    """False if there is no run to join."""
    deadline = time.monotonic() + timeout
    restarts = {actor.id: actor.attrs["RestartCount"] for actor in actors}
    absent = [actor for actor in actors if actor.status != "running"]  # As they were before their start.
    while True:
        cluster = compose.find(client, project)
        if run_is_over(cluster):
            return False
        _await_their_word(absent, min(deadline, time.monotonic() + _QUIET_SECONDS))
        try:
            status, trouble = cluster.status(), ""
        except GreenroomError as error:
            status, trouble = {"actors": []}, f" {error}"
        hosts = {host_of(each) for each in status["actors"]}
        absent = [actor for actor in actors if actor.attrs["Config"]["Hostname"] not in hosts]
        if not absent:
            return True
        for actor in absent:
            actor.reload()
            if actor.attrs["RestartCount"] > restarts[actor.id] or actor.status != "running":
                raise GreenroomError(f"{actor.name} cannot join:\n{last_lines(actor)}")
        if time.monotonic() > deadline:
            raise GreenroomError(
                f"After {timeout:g} s, {len(absent)} of the actors have not joined. They keep "
                f"trying.{trouble} {absent[0].name} says:\n{last_lines(absent[0])}"
            )
        time.sleep(5 * _POLL_SECONDS)


def _await_their_word(actors: list[Container], deadline: float) -> None:
    """To ask the learner starts Python in a container, which takes a core from them. Their logs do not."""
    for actor in actors:
        while time.monotonic() < deadline and _JOINED not in actor.logs(tail=100):
            time.sleep(_POLL_SECONDS)


def run_is_over(cluster: Cluster) -> bool:
    learners = cluster.service("learner")  # A worker machine has none.
    return bool(learners) and all(learner.status == "exited" for learner in learners)


def last_lines(container: Container) -> str:
    return container.logs(tail=15).decode(errors="replace").rstrip()
