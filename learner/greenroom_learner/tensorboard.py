"""Metrics lines as TensorBoard scalars."""

import contextlib
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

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
        # Its SummaryWriter is passed over, because it pickles each event.
        with _torch_hidden():
            from tensorboardX.event_file_writer import EventsWriter
            from tensorboardX.proto import event_pb2

        folder.mkdir(exist_ok=True)
        self._event = event_pb2.Event
        self._writer = EventsWriter(str(folder.absolute() / "events"), f".{time.time_ns()}")
        if env_steps:  # Has TensorBoard forget what an earlier start wrote past this point.
            restart = event_pb2.SessionLog(status=event_pb2.SessionLog.START)
            self._writer.write_event(
                self._event(wall_time=time.time(), step=env_steps + 1, session_log=restart)
            )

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
        self._writer.write_event(event)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
