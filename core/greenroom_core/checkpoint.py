"""A checkpoint: one safetensors file whose header is JSON. docs/run-folder.md specifies it."""

import dataclasses
import json
import os
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from greenroom_core import arrays
from greenroom_core.architecture import Architecture
from greenroom_core.arrays import Array
from greenroom_core.errors import UsageError

FORMAT = 2


class DamagedCheckpoint(UsageError):
    pass


@dataclass(frozen=True)
class SourceCounters:
    env_steps: int = 0
    recent_returns: tuple[float, ...] = ()
    surplus_steps: int = 0
    missed_deadlines: int = 0


def mean(values: Sequence[float]) -> float | None:
    return sum(values) / len(values) if values else None


@dataclass(frozen=True)
class Counters:
    """A run's tally at the end of an update."""

    env_steps: int = 0
    updates: int = 0
    episodes: int = 0
    steps_lost: int = 0
    lag_total: float = 0.0
    recent_returns: tuple[float, ...] = ()
    seconds: float = 0.0
    training_seconds: float = 0.0
    sources: Mapping[str, SourceCounters] = field(default_factory=dict)

    @property
    def train_return(self) -> float | None:
        return mean(self.recent_returns)


@dataclass(frozen=True, eq=False)
class Checkpoint:
    architecture: Architecture
    tensors: Mapping[str, Array]
    counters: Counters = field(default_factory=Counters)
    settings: str = ""
    eval_return: float | None = None


def write(path: Path, checkpoint: Checkpoint) -> None:
    header = {
        "format": FORMAT,
        "architecture": checkpoint.architecture.to_json(),
        "counters": dataclasses.asdict(checkpoint.counters),
        "settings": checkpoint.settings,
        "eval_return": checkpoint.eval_return,
    }
    checksum = _checksum(checkpoint.tensors, header)
    write_atomically(path, arrays.pack(checkpoint.tensors, header | {"checksum": checksum}))


def read(path: Path) -> Checkpoint:
    try:
        tensors, header = arrays.unpack(path.read_bytes())
        check_format(header.get("format"), path)
        if header.pop("checksum", None) != _checksum(tensors, header):
            raise ValueError("its contents do not match its checksum")
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"Cannot read the checkpoint {path}: {error.strerror}.") from None
    except ValueError as error:
        raise DamagedCheckpoint(f"The checkpoint {path} is damaged ({error}).") from None
    counters = _with_tuples(header["counters"])
    lone_source = {"default": {key: counters[key] for key in ("env_steps", "recent_returns")}}
    sources = counters.get("sources", lone_source)
    counters["sources"] = {name: SourceCounters(**_with_tuples(tally)) for name, tally in sources.items()}
    architecture = Architecture.from_json(header["architecture"])
    return Checkpoint(architecture, tensors, Counters(**counters), header["settings"], header["eval_return"])


def _with_tuples(table: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in table.items()}


def check_format(found: object, path: Path) -> None:
    if isinstance(found, int) and found > FORMAT:
        raise UsageError(f"{path} has format {found}, and this Greenroom reads up to {FORMAT}. Upgrade it.")


def _checksum(tensors: Mapping[str, Array], header: Mapping[str, Any]) -> int:
    crc = zlib.crc32(json.dumps(header, sort_keys=True).encode())
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].tobytes(), zlib.crc32(name.encode(), crc))
    return crc


def write_atomically(path: Path, data: bytes, *, durable: bool = True) -> None:
    """A reader finds the old file or the new one, never a part. If `durable`, even after a power cut."""
    draft = path.with_name(f".{path.name}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
