"""Where converted tables are kept, and who converts.

Each source has a folder, with a lock and entries named `<state of the source>-<options>.table`. Only the
holder of the lock writes there, and an entry gets its name once it is whole. So readers need no lock.
"""

import contextlib
import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from greenroom._tables import entry
from greenroom._tables.entry import Contents
from greenroom._tables.source import Array, Request
from greenroom_core.base.errors import GreenroomError, UsageError
from greenroom_core.supervision import process

_ATTEMPTS = 3
_END_BYTES = 2**14


def fetch(request: Request, cache_dir: Path | None) -> tuple[Array, Contents]:
    source = Path(request.path).resolve()
    name = f"{re.sub(r'[^A-Za-z0-9.]', '_', source.name)[:40]}-{_digest(str(source))}"
    problems = []
    for root in [cache_dir] if cache_dir else _default_roots():
        try:
            return _fetch_from(root / name, request)
        except OSError as error:
            problems.append(f"{root} ({error.strerror or error})")
    raise UsageError(
        f"{request.path} cannot be cached in {' or '.join(problems) or 'any folder'}. Give cache_dir=, or "
        "set XDG_CACHE_HOME, to a folder that can be written."
    )


def _default_roots() -> Iterator[Path]:
    """A container's user often has no home, or one that it cannot write."""
    if (chosen := Path(os.environ.get("XDG_CACHE_HOME", ""))).is_absolute():
        yield chosen / "greenroom" / "tables"
    with contextlib.suppress(RuntimeError):
        if Path.home().is_absolute():
            yield Path.home() / ".cache" / "greenroom" / "tables"
    with contextlib.suppress(OSError):
        own = Path(tempfile.gettempdir(), f"greenroom-tables-{os.getuid()}")
        own.mkdir(mode=0o700, exist_ok=True)
        if own.lstat().st_uid == os.getuid():  # Anybody could have made it, and filled it.
            yield own


def _fetch_from(folder: Path, request: Request) -> tuple[Array, Contents]:
    def entry_for(state: str) -> Path:
        options = _digest(request.columns, request.dtype, request.sort_by_date, request.date_order)
        return folder / f"{state}-{options}.table"

    if found := entry.read(entry_for(_state(request.path)), request):
        return found

    from filelock import FileLock  # It imports asyncio, which a hit need not wait for.

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):  # The system releases it if we are killed.
        for _ in range(_ATTEMPTS):
            state = _state(request.path)
            if found := entry.read(entry_for(state), request):
                return found
            # Processes that have an old entry mapped keep it until they end.
            for old in [*folder.glob("*.table"), *folder.glob("*.partial")]:
                if not old.name.startswith(state):
                    old.unlink(missing_ok=True)
            # A name of its own, since a killed holder's converter may go on writing for a moment.
            partial = folder / f"{os.urandom(8).hex()}.partial"
            try:
                partial.touch()
                failure = _convert_in_child(request, partial)
                if _state(request.path) != state:
                    continue
                if failure:
                    raise failure
                partial.replace(entry_for(state))
            finally:
                partial.unlink(missing_ok=True)
            if found := entry.read(entry_for(state), request):
                return found
    raise UsageError(f"{request.path} keeps changing while it is read. Wait until it is written, or copy it.")


def _state(path: str) -> str:
    """Changes when the file does. Device and inode are left out, since they differ between containers."""
    try:
        with Path(path).open("rb") as file:
            stat = os.fstat(file.fileno())
            # For file systems with coarse times.
            ends = hashlib.sha256(file.read(_END_BYTES))
            file.seek(max(0, stat.st_size - _END_BYTES))
            ends.update(file.read(_END_BYTES))
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    # ctime also moves when a copy keeps the size and sets mtime back. With the format in it, entries of an
    # earlier format are removed as stale.
    return _digest(entry.FORMAT, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, ends.hexdigest())


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def _convert_in_child(request: Request, partial: Path) -> GreenroomError | None:
    """In a child, so that the reader's libraries and memory go back to the system."""
    with process.spawn("greenroom._tables.convert", capture=True) as child:
        try:
            process.send_job(child, {"request": asdict(request), "out": str(partial)})
            assert child.stdout
            output = child.stdout.read().decode(errors="replace").strip()
            status = child.wait()
        finally:
            child.kill()
            process.ask_to_leave(child)
    if status == UsageError.exit_status:
        return UsageError(json.loads(output.splitlines()[-1]))
    how = f"was killed by signal {-status}" if status < 0 else "failed"
    return GreenroomError(f"The conversion of {request.path} {how}.\n{output}".strip()) if status else None
