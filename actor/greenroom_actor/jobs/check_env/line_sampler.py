"""Finds an env's slowest lines, by looking from another thread at where it is."""

import contextlib
import linecache
import site
import sys
import sysconfig
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

from gymnasium.vector import SyncVectorEnv

from greenroom_actor.jobs.check_env.call_recorder import CallRecorder
from greenroom_actor.jobs.check_env.findings import Line

_INTERVAL = 0.001
_MOST_LINES = 10
_LEAST_SHARE = 0.01


class LineSampler:
    def __init__(self, env: Any, recorder: CallRecorder) -> None:
        self._recorder = recorder
        self._seconds: dict[tuple[str, int], float] = defaultdict(float)
        installed = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
        self._libraries = (*(f"{Path(folder, '_')}"[:-1] for folder in installed), "<")
        self._home = self._home_of(env)

    def _home_of(self, env: Any) -> tuple[str, ...]:
        """An env that is itself installed is no library, and nor are the files beside it."""
        inner = getattr(env, "unwrapped", env)
        if isinstance(inner, SyncVectorEnv):
            inner = inner.envs[0].unwrapped
        if not (file := getattr(sys.modules.get(type(inner).__module__), "__file__", None)):
            return ()
        folder = file.removesuffix(Path(file).name)
        return (file if folder in self._libraries else folder,)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        done, usual = threading.Event(), sys.getswitchinterval()
        thread = threading.Thread(target=self._watch, args=(done,), name="sampler", daemon=True)
        # Else a look comes mostly where the env lets go of the GIL, and not where it spends its time.
        sys.setswitchinterval(1e-5)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            sys.setswitchinterval(usual)

    def _watch(self, done: threading.Event) -> None:
        last = time.perf_counter()
        while not done.wait(_INTERVAL):
            # A look is weighed by the time since the last, since native code may have held it up.
            now, frame = time.perf_counter(), sys._current_frames().get(self._recorder.thread or 0)
            if place := self._place(frame):
                self._seconds[place] += now - last
            last = now

    def _place(self, frame: FrameType | None) -> tuple[str, int] | None:
        """The innermost line of the env's own, or else the outermost of a library's inside the timed call."""
        place = None
        while frame and frame.f_code is not CallRecorder.timed.__code__:
            file = frame.f_code.co_filename
            if not (frame.f_globals.get("__package__") or "").startswith("greenroom_"):
                place = (file, frame.f_lineno or frame.f_code.co_firstlineno)
                if file.startswith(self._home) or not file.startswith(self._libraries):
                    return place
            frame = frame.f_back
        return place if frame else None

    def lines(self) -> list[Line]:
        total = sum(self._seconds.values())
        slowest = sorted(self._seconds.items(), key=lambda each: -each[1])[:_MOST_LINES]
        return [
            Line(file, number, linecache.getline(file, number).strip(), seconds / total)
            for (file, number), seconds in slowest
            if seconds >= _LEAST_SHARE * total
        ]
