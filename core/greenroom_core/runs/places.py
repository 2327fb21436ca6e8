"""Where a run's env is looked for, and the folder that it runs in. A project may move with its runs."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self


@dataclass(frozen=True)
class Places:
    """`working` is the folder, and then other names of it, such as a container's host has."""

    folders: Sequence[str] = ()
    working: Sequence[str] = ()

    @property
    def working_folder(self) -> str | None:
        return next(iter(self.working), None)

    def as_recorded(self, run: Path) -> dict[str, list[str]]:
        """For run.json. Each is there also as seen from the run."""
        real = run.resolve()

        def both_ways(folders: Sequence[str]) -> list[str]:
            near = (each for each in folders if Path(each).anchor == real.anchor)
            return [*folders, *(os.path.relpath(Path(each).resolve(), real) for each in near)]

        return {"env_folders": both_ways(self.folders), "working_folder": both_ways(self.working)}

    @classmethod
    def read(cls, run: Path, manifest: Mapping[str, Any]) -> Self:
        """A copy of a project comes before its original."""

        def existing(key: str, *, absolute: bool) -> list[Path]:
            names = (each for each in manifest.get(key, []) if Path(each).is_absolute() == absolute)
            return [path for path in ((run / each).resolve() for each in names) if path.is_dir()]

        folders = [*existing("env_folders", absolute=False), *existing("env_folders", absolute=True)]
        originals = existing("working_folder", absolute=True)
        copies = [
            each
            for each in existing("working_folder", absolute=False)
            if not originals or _alike(each, originals[0], run.resolve())
        ]
        return cls(list(dict.fromkeys(map(str, folders))), [str(each) for each in (copies + originals)[:1]])


def _alike(copy: Path, original: Path, run: Path) -> bool:
    """False for a folder that the run has only been put into."""
    with contextlib.suppress(OSError):
        return any(
            (copy / each.name).exists() and not run.is_relative_to(copy / each.name)
            for each in original.iterdir()
        )
    return False
