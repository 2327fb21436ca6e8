"""Metrics lines as TensorBoard scalars."""

import contextlib
import socket
import struct
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from greenroom_learner.storage.append_only_file import AppendOnlyFile

_NOT_PLOTTED = ("kind", "env_steps", "update", "seconds")


@contextlib.contextmanager
def _torch_hidden() -> Iterator[None]:
    """tensorboardX imports torch if it can, which would cost a learner that has no use for it two seconds."""
    modules: dict[str, Any] = sys.modules
    hidden = modules.setdefault("torch", None) is None
    try:
        yield
    finally:
        if hidden:
            del modules["torch"]


class TensorBoard:
    def __init__(self, folder: Path, env_steps: int) -> None:
        # Its writers are passed over: one pickles each event, and both leave half of one on a full disk.
        with _torch_hidden():
            from tensorboardX.proto import event_pb2
            from tensorboardX.record_writer import masked_crc32c

        folder.mkdir(exist_ok=True)
        self._event, self._checksum = event_pb2.Event, masked_crc32c
        name = f"events.out.tfevents.{int(time.time())}.{socket.gethostname()}.{time.time_ns()}"
        self._file = AppendOnlyFile(folder / name)
        self.flush = self._file.flush
        self._append(self._event(wall_time=time.time(), file_version="brain.Event:2"))
        if env_steps:  # Has TensorBoard forget what an earlier start wrote past this point.
            restart = event_pb2.SessionLog(status=event_pb2.SessionLog.START)
            self._append(self._event(wall_time=time.time(), step=env_steps + 1, session_log=restart))
        self.flush()

    def add(self, line: dict[str, Any]) -> None:
        event = self._event(wall_time=time.time(), step=line["env_steps"])
        group = "train" if line["kind"] == "update" else "eval"
        for name, value in line.items():
            if name not in _NOT_PLOTTED and isinstance(value, int | float):
                event.summary.value.add(tag=f"{group}/{name.removeprefix(group + '_')}", simple_value=value)
        for name, value in line.get("info", {}).items():
            if value is not None:
                event.summary.value.add(tag=f"{group} info/{name}", simple_value=value)
        sources = line.get("sources", {})
        for source, figures in sources.items() if len(sources) > 1 else ():
            for name, value in figures.items():
                if value is not None:
                    event.summary.value.add(tag=f"source {source}/{name}", simple_value=value)
        self._append(event)

    def _append(self, event: Any) -> None:
        """A record is its length and its data, each followed by its checksum."""
        data = event.SerializeToString()
        parts = (struct.pack("<Q", len(data)), data)
        self._file.add(b"".join(part + struct.pack("<I", self._checksum(part)) for part in parts))
