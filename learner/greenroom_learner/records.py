"""Writes the run folder, in order, on a thread of its own."""

import contextlib
import dataclasses
import json
import logging
import os
import secrets
import tomllib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import filelock

from greenroom_core import checkpoint
from greenroom_core.checkpoint import Checkpoint, Counters, write_atomically
from greenroom_core.errors import GreenroomError, UsageError
from greenroom_core.run_folder import RunFolder, strict_json
from greenroom_core.settings import load
from greenroom_core.settings.schema import Settings
from greenroom_core.timers import Chores
from greenroom_learner.tensorboard import TensorBoard

_WARN_AGAIN_AFTER = 100

log = logging.getLogger("greenroom")


class Records:
    """Holds the folder's lock. Until `begin`, it changes nothing that an earlier start left there."""

    def __init__(
        self,
        folder: RunFolder,
        settings: Settings,
        env_folders: Sequence[str],
        asked: str | None,
        chores: Chores,
    ) -> None:
        self._folder, self._settings, self._chores = folder, settings, chores
        self._made_folder = not folder.path.exists()
        self._lock = filelock.FileLock(folder.path / ".lock", timeout=0)
        try:
            folder.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except filelock.Timeout:
            raise UsageError(
                f"Another learner is using {folder.path}. Stop it, or choose another --out."
            ) from None
        except OSError as error:
            raise UsageError(
                f"Cannot write to {folder.path}: {error.strerror}. Choose another --out."
            ) from None
        earlier = folder.read_manifest()
        self.id: str = earlier.get("id", secrets.token_hex(8))
        self.start: int = earlier.get("starts", 0)
        self._manifest = {
            "format": checkpoint.FORMAT,
            "id": self.id,
            "starts": self.start + 1,
            "asked": asked,
            # Also as seen from the run, for a project that is moved with its runs inside.
            "env_folders": [
                *env_folders,
                *(
                    os.path.relpath(each, folder.path)
                    for each in env_folders
                    if Path(each).anchor == folder.path.absolute().anchor
                ),
            ],
        }
        self.fresh = not folder.holds_results()
        self._thread = ThreadPoolExecutor(1, "records")
        self._tensorboard: TensorBoard | None = None
        self._failures = 0
        self.undone = 0  # Steps that `begin` took back.
        if self.fresh:
            self._describe_run()

    def _describe_run(self) -> None:
        write_atomically(self._folder.manifest, _json(self._manifest, indent=2), durable=False)
        write_atomically(self._folder.config, self._settings.to_toml().encode(), durable=False)
        self._folder.summary.unlink(missing_ok=True)

    def begin(self, counters: Counters) -> tuple[float | None, float | None]:
        """Takes the folder back to `counters`. Returns the latest score that remains, and the best."""
        folder = self._folder
        self._describe_run()
        folder.checkpoints.mkdir(exist_ok=True)
        for steps in folder.saved_steps():
            if steps > counters.env_steps:  # It would not open, and must not be taken for the newest again.
                folder.step_file(steps).replace(folder.step_file(steps).with_suffix(".damaged"))
        kept, evaluations = [], []
        for text in folder.metrics.read_bytes().splitlines() if folder.metrics.exists() else []:
            with contextlib.suppress(ValueError, KeyError, TypeError):  # A kill can cut the last line short.
                if (line := json.loads(text))["update"] <= counters.updates:
                    kept.append(text + b"\n")
                    evaluations += [line] * (line["kind"] == "eval")
                else:
                    self.undone = max(self.undone, line["env_steps"] - counters.env_steps)
        write_atomically(folder.metrics, b"".join(kept), durable=bool(kept))
        self._tensorboard = TensorBoard(folder.tensorboard, counters.env_steps)
        best = folder.whole_best()
        if best is None:
            return None, None
        if _scoring(load.validate(tomllib.loads(best.checkpoint.settings))) == _scoring(self._settings):
            return evaluations[-1]["eval_return"] if evaluations else None, best.checkpoint.eval_return
        kept_as = folder.best.with_stem(f"best-until-{counters.env_steps}")
        folder.best.replace(kept_as)
        log.warning("Scores now mean something else, so `best` starts afresh. The old one is %s.", kept_as)
        return None, None

    def retune(self, settings: Settings) -> None:
        self._settings = settings
        self._later(self._describe_run)

    def add_line(self, line: dict[str, Any]) -> None:
        def write() -> None:
            with self._folder.metrics.open("ab") as file:
                file.write(_json(line))
            if self._tensorboard:
                self._tensorboard.add(strict_json(line))

        self._later(write)

    def save(self, state: Checkpoint) -> None:
        self._later(lambda: self._save(state), "checkpoint")

    def save_best(self, state: Checkpoint, eval_return: float, video: bytes) -> None:
        def write() -> None:
            checkpoint.write(self._folder.best, dataclasses.replace(state, eval_return=eval_return))
            if video:
                write_atomically(self._folder.video, video)

        self._later(write, "checkpoint")

    def write_timers(self, timers: dict[str, Any]) -> None:
        self._later(lambda: write_atomically(self._folder.timers, _json(timers, indent=2), durable=False))

    def write_status(self, status: dict[str, Any] | None) -> None:
        """None once the run has ended."""
        if status is None:
            self._later(lambda: self._folder.status.unlink(missing_ok=True))
        else:
            self._later(lambda: write_atomically(self._folder.status, _json(status), durable=False))

    def save_now(self, state: Checkpoint) -> None:
        self._now(lambda: self._save(state), self._folder.checkpoints)

    def write_summary(self, summary: dict[str, Any]) -> None:
        self._now(
            lambda: write_atomically(self._folder.summary, _json(summary, indent=2)), self._folder.summary
        )

    def close(self, *, discard: bool = False) -> None:
        """With `discard`, leaves no trace of a run that never began."""
        self._thread.shutdown()
        with contextlib.suppress(OSError):
            if self._tensorboard:
                self._tensorboard.close()
        self._lock.release()
        if discard and self.fresh:
            folder = self._folder
            with contextlib.suppress(OSError):
                for path in (folder.manifest, folder.config, folder.log, Path(self._lock.lock_file)):
                    path.unlink(missing_ok=True)
                if self._made_folder:
                    folder.path.rmdir()

    def _save(self, state: Checkpoint) -> None:
        checkpoint.write(self._folder.step_file(state.counters.env_steps), state)
        for steps in self._folder.saved_steps()[: -self._settings.checkpoint.keep]:
            self._folder.step_file(steps).unlink()

    def _later(self, write: Callable[[], None], chore: str = "metrics") -> None:
        def attempt() -> None:
            try:
                with self._chores(chore):
                    write()
            except Exception as error:  # A full disk may yet be cleared, and a run is worth more than a line.
                if self._failures % _WARN_AGAIN_AFTER == 0:
                    log.warning("Cannot write to %s (%s). Training goes on.", self._folder.path, error)
                self._failures += 1

        self._thread.submit(attempt)

    def _now(self, write: Callable[[], None], path: Path) -> None:
        try:
            self._thread.submit(write).result()
        except OSError as error:
            raise GreenroomError(f"Cannot write {path}: {error.strerror}.") from None


def _scoring(settings: Settings) -> object:
    """All that decides what a score means."""
    return settings.eval_recipe(), dataclasses.replace(settings.evaluation(0), share=0, episodes=0, seed=0)


def _json(value: dict[str, Any], indent: int | None = None) -> bytes:
    return (json.dumps(strict_json(value), indent=indent, allow_nan=False) + "\n").encode()
