"""The instances that the host starts itself: each is a supervised child that runs `launched_instance`."""

import contextlib
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import psutil

from greenroom_core.supervision.supervisor import Supervisor
from greenroom_simulator.attach import Attachment

log = logging.getLogger("greenroom")


@dataclass
class _Child:
    name: str
    attachment: Attachment | None = None
    absent_seconds: float = 0.0


class Launcher:
    """`job` is each child's, but for its index."""

    def __init__(self, supervisor: Supervisor, count: int, job: Mapping[str, Any]) -> None:
        self._supervisor, self._job = supervisor, job
        self._children = [_Child(f"simulator-{index}") for index in range(count)]
        self.count = count
        self._python = job["recipe"] is not None

    def start(self) -> None:
        for index, child in enumerate(self._children):
            self._supervisor.start(
                child.name, "greenroom_simulator.launched_instance", {**self._job, "index": index}
            )

    def attached(self, attachment: Attachment) -> None:
        """Finds the child whose process made this connection."""
        found = [child for child in self._children if self._owns(child, attachment.port)]
        if not (found or self._python):  # A program in a container is no descendant of our child.
            found = [child for child in self._children if child.attachment is None]
        if found:
            found[0].attachment, attachment.name = attachment, found[0].name

    def detached(self, attachment: Attachment, cause: str) -> bool:
        """True if the supervisor will say what happened."""
        if child := self._of(attachment):
            child.attachment, child.absent_seconds = None, 0.0
            if attachment.ending and not self._python:  # Otherwise it is dying by itself, or will be back.
                self._supervisor.replace(child.name, f"The program was dropped: {cause}")
            return self._python or bool(attachment.ending)
        return False

    def renew(self, attachment: Attachment) -> bool:
        """False for an instance that somebody else started."""
        if child := self._of(attachment):
            log.info("Restarting %s, as simulator.restart_every asks.", child.name)
            child.attachment, child.absent_seconds = None, 0.0
            self._supervisor.replace(child.name, None)
        return child is not None

    def worked(self, attachment: Attachment) -> None:
        if not self._python and (child := self._of(attachment)):
            self._supervisor.worked(child.name)

    def is_supervised(self, attachment: Attachment) -> bool:
        """A Python env's calls are timed by its supervisor, which can also show the stack."""
        return self._python and self._of(attachment) is not None

    def tick(self, seconds: float) -> None:
        limit = self._job["timeouts"]["start"]
        for child in self._children:
            child.absent_seconds += seconds * (child.attachment is None and not self._python)
            if child.absent_seconds > limit:
                child.absent_seconds = 0.0
                cause = (
                    f"The program did not attach in {limit:g} s. If it is only slow, raise timeouts.start."
                )
                self._supervisor.replace(child.name, cause)

    def _of(self, attachment: Attachment) -> _Child | None:
        return next((child for child in self._children if child.attachment is attachment), None)

    def _owns(self, child: _Child, port: int) -> bool:
        with contextlib.suppress(psutil.Error):
            if (pid := self._supervisor.pid(child.name)) is None:
                return False
            root = psutil.Process(pid)
            for process in (root, *root.children(recursive=True)):
                if any(each.laddr and each.laddr.port == port for each in process.net_connections("tcp")):
                    return True
        return False
