"""Finds a Compose cluster through the Docker engine, by the labels in docker-compose.yml."""

import contextlib
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import docker
from docker.errors import DockerException
from docker.models.containers import Container

from greenroom_core.base.errors import GreenroomError, UsageError

LEARNER = "greenroom.learner"  # Its value is the learner's address, as seen from that container.
PROJECT, SERVICE, NUMBER = (
    f"com.docker.compose.{name}" for name in ("project", "service", "container-number")
)


class NoCluster(UsageError):
    pass


@dataclass(frozen=True)
class Cluster:
    name: str
    containers: list[Container]  # Its learner's and its actors', running or not.

    def service(self, name: str) -> list[Container]:
        found = (each for each in self.containers if each.labels[SERVICE] == name)
        return sorted(found, key=lambda each: int(each.labels[NUMBER]))

    @property
    def running(self) -> list[Container]:
        return [each for each in self.service("learner") + self.service("actor") if each.status == "running"]

    def publishes(self, port: int) -> bool:
        bindings = (each for learner in self.service("learner") for each in learner.ports.values() if each)
        return any(binding["HostPort"] == str(port) for each in bindings for binding in each)

    def status(self) -> dict[str, Any]:
        """Asked from inside, where the token and the certificates are."""
        if not self.running:
            raise GreenroomError(f"Nothing is running in the cluster {self.name}.")
        container = self.running[0]
        status, (output, errors) = container.exec_run(
            ["greenroom", "status", container.labels[LEARNER], "--json"], demux=True
        )
        if status:
            raise GreenroomError(_text(errors).removeprefix("Error: ") or f"{container.name} gave no status.")
        return dict(json.loads(_text(output)))


def _text(output: Any) -> str:
    return str((output or b"").decode(errors="replace").strip())


def is_forbidden(error: BaseException | None) -> bool:
    """By the system's error under the SDK's, whose text also holds DOCKER_HOST and the engine's reply."""
    while error and not isinstance(error, PermissionError):
        error = error.__cause__ or error.__context__
    return error is not None


@contextlib.contextmanager
def engine() -> Iterator[docker.DockerClient]:
    try:
        client = docker.from_env(timeout=120)
    except DockerException as error:
        cause = "you may not use its socket" if is_forbidden(error) else "it is not running here"
        raise NoCluster(f"Cannot reach Docker: {cause}. DOCKER_HOST names another engine.") from None
    try:
        with contextlib.closing(client):
            yield client
    except (DockerException, OSError) as error:
        raise GreenroomError(f"Docker failed: {getattr(error, 'explanation', None) or error}") from None


def clusters(client: docker.DockerClient) -> list[Cluster]:
    found = defaultdict(list)
    labels: Any = {"label": [LEARNER, "com.docker.compose.oneoff=False"]}
    for container in client.containers.list(all=True, filters=labels, ignore_removed=True):
        found[container.labels[PROJECT]].append(container)
    return [Cluster(*each) for each in sorted(found.items(), key=lambda each: each[0])]


def find(client: docker.DockerClient, project: str | None) -> Cluster:
    """The one that is named, or else the only one that runs, or else the one started from this folder."""
    known = clusters(client)
    if name := project or os.environ.get("COMPOSE_PROJECT_NAME"):
        fitting = [each for each in known if each.name == name.lower()]
    else:
        fitting = [each for each in known if each.running]
        fitting = [each for each in fitting if _started_here(each)] or fitting
    if len(fitting) > 1:
        raise UsageError(f"Choose a cluster with --project: {', '.join(each.name for each in fitting)}.")
    if not fitting:
        others = f" There is: {', '.join(each.name for each in known)}." if name and known else ""
        raise NoCluster(
            f"No Greenroom cluster {f'named {name} ' if name else ''}is running.{others} "
            "`docker-compose up` starts one."
        )
    return fitting[0]


def _started_here(cluster: Cluster) -> bool:
    return cluster.containers[0].labels.get(f"{PROJECT}.working_dir") == str(Path.cwd())
