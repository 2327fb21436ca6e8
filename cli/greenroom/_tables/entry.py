"""A file in the cache: the values in C order, then their description as JSON, then its length in 8 bytes.

The description comes last because the number of rows is known last. It also shows that the file is whole.
"""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from greenroom._tables.source import Array, Request

# Part of every entry's name. Raise it when the layout changes, or when a file would be read differently.
FORMAT = 4


@dataclass(frozen=True)
class Contents:
    rows: int
    columns: list[str]
    set_aside: list[str]
    notes: list[str]
    # Where the values start in the source, if it can be mapped as it is. Then the entry holds none, and only
    # records that they were checked.
    source_offset: int | None


def finish(file: BinaryIO, contents: Contents) -> None:
    description = json.dumps(asdict(contents)).encode()
    file.write(description + len(description).to_bytes(8, "little"))
    file.flush()
    os.fsync(file.fileno())  # Or a power cut could leave the name and the length without the values.


def read(path: Path, request: Request) -> tuple[Array, Contents] | None:
    """None if the entry is absent or not whole."""
    try:
        file = path.open("rb")
    except OSError:
        return None
    with file:
        try:
            end = file.seek(-8, os.SEEK_END)
            start = file.seek(end - int.from_bytes(file.read(8), "little"))
            contents = Contents(**json.loads(file.read(end - start)))
        except (OSError, TypeError, ValueError):
            return None
        shape, dtype = (contents.rows, len(contents.columns)), np.dtype(request.dtype)
        if contents.source_offset is not None:
            return np.memmap(request.path, dtype, "r", contents.source_offset, shape), contents
        if start != shape[0] * shape[1] * dtype.itemsize:
            return None
        return np.memmap(file, dtype, "r", 0, shape), contents
