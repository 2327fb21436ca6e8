"""One learner at a time has a run folder."""

import contextlib
from pathlib import Path

import filelock

from greenroom_core.base.errors import UsageError
from greenroom_core.runs.checkpoint import write_atomically
from greenroom_core.runs.run_folder import RunFolder


class FolderTaken(UsageError):
    """Another learner got there first."""


class FolderLock:
    """`env_steps` is how far the run had come when it was read, before the lock, or None without results."""

    def __init__(self, folder: RunFolder, env_steps: int | None) -> None:
        self._folder, self._made_folder = folder, not folder.path.exists()
        self._lock = filelock.FileLock(folder.path / ".lock", timeout=0)
        try:
            folder.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except filelock.Timeout:
            raise FolderTaken(
                f"Another learner is using {folder.path}. Stop it, or choose another --out."
            ) from None
        except OSError as error:
            raise UsageError(
                f"Cannot write to {folder.path}: {error.strerror}. Choose another --out."
            ) from None
        if folder.has_passed(env_steps):
            self.release()
            raise FolderTaken(f"Another learner was using {folder.path} a moment ago. Try again.")
        described = (folder.manifest, folder.config, folder.summary) if env_steps is None else ()
        self._found = {path: path.read_bytes() for path in described if path.is_file()}

    def release(self) -> None:
        self._lock.release()

    def release_as_found(self) -> None:
        """For a run without results that never began."""
        folder = self._folder
        with contextlib.suppress(OSError):
            for path, data in self._found.items():
                # Runs are ordered by the time of their manifest, so one that is unchanged is not touched.
                if not path.is_file() or path.read_bytes() != data:
                    write_atomically(path, data)
            for path in () if self._found else (folder.manifest, folder.config, folder.log):
                path.unlink(missing_ok=True)
        self.release()
        if not self._found:
            with contextlib.suppress(OSError):
                Path(self._lock.lock_file).unlink(missing_ok=True)
                if self._made_folder:
                    folder.path.rmdir()
