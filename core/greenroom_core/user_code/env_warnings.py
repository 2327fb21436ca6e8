"""Warnings about an env that are given once for each topic. A worker passes them on to its learner."""

import logging
from collections.abc import Callable

from greenroom_core.protocol.messages import Remark

_MOST_TOPICS = 20

log = logging.getLogger("greenroom")


class EnvWarnings:
    def __init__(self) -> None:
        self.show: Callable[[Remark], None] = lambda remark: log.warning("%s", remark.text)
        self._topics: set[str] = set()

    def make(self, topic: str, text: str) -> None:
        if topic not in self._topics and len(self._topics) < _MOST_TOPICS:
            self._topics.add(topic)
            self.show(Remark(topic, text))


remarks = EnvWarnings()  # This process's.
