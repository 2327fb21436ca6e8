"""From a file in any format to an entry of the cache, a block at a time. It runs as a child process."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np

from greenroom._tables import entry, order
from greenroom._tables.cast import Caster
from greenroom._tables.npy import NpySource, row_ranges
from greenroom._tables.source import Request, Source
from greenroom._tables.text.reader import TextSource
from greenroom_core.base.errors import UsageError
from greenroom_core.supervision import child

_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive, such as an .xlsx or .npz file",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "compressed with gzip",
    b"ARROW1": "an Arrow or Feather file",
    b"\x89HDF": "an HDF5 file",
    b"version https://git-lfs": "only a pointer to a file in Git LFS",
}


def convert(request: Request, out: Path) -> None:
    try:
        _write(_open(request, out.parent), request, out)
    except UsageError as error:
        raise UsageError(f"{request.path}: {error}") from None
    except OSError as error:
        raise UsageError(
            f"{request.path} cannot be converted into {out.parent}: {error.strerror or error}. If that "
            "folder is full, give cache_dir=, or set XDG_CACHE_HOME."
        ) from None


def _open(request: Request, scratch: Path) -> Source:
    path = Path(request.path)
    with path.open("rb") as file:
        start = file.read(32)
    for magic, what in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise UsageError(f"It is {what}. A table is a plain CSV, TSV, Parquet or .npy file.")
    if start.startswith(b"\x93NUMPY") or path.suffix.lower() == ".npy":
        return NpySource(request)
    # After the magic comes a page's header. Without that byte, it may be a CSV whose first column is PAR1.
    if start.startswith(b"PAR1\x15") or path.suffix.lower() in (".parquet", ".pq"):
        try:
            from greenroom._tables.parquet import ParquetSource
        except ImportError as error:
            raise UsageError(
                f"Parquet needs pyarrow ({error}). Run `pip install pyarrow`, or install Greenroom with its "
                "extra `tables`."
            ) from None
        return ParquetSource(request, scratch)
    return TextSource(request)


def _write(source: Source, request: Request, out: Path) -> None:
    offset = source.mappable_at(request.dtype) if isinstance(source, NpySource) else None
    offset = None if request.sort_by_date else offset
    columns, caster = source.columns, Caster(source, request.dtype)
    with out.open("wb") as file:
        if request.sort_by_date:
            rows, about_order = _write_sorted(source, caster, request, file, out.parent)
        else:
            rows = sum(map(len, _copy(source, caster, file if offset is None else None)))
            about_order = order.warning(source, request)
        notes = [f"Set aside {columns.describe(columns.set_aside)}."] if columns.set_aside else []
        contents = entry.Contents(
            rows=rows,
            columns=[columns.names[index] for index in columns.chosen],
            set_aside=[columns.names[index] for index in columns.set_aside],
            notes=notes + source.notes + caster.notes() + about_order,
            source_offset=offset,
        )
        entry.finish(file, contents)


def _copy(source: Source, caster: Caster, file: BinaryIO | None) -> Iterator[Sequence[int]]:
    """Checks each block and writes it. Yields what the user calls its rows."""
    rows = 0
    for block in source.blocks():
        values = caster.cast(block)
        rows += len(values)
        if file:
            file.write(values.data)
        yield block.rows
    if not rows:
        raise UsageError("It has no rows of numbers.")


def _write_sorted(
    source: Source, caster: Caster, request: Request, file: BinaryIO, scratch: Path
) -> tuple[int, list[str]]:
    width = len(source.columns.chosen)
    with tempfile.TemporaryFile(dir=scratch) as unsorted:
        positions, notes = order.by_date(
            source, request, chain.from_iterable(_copy(source, caster, unsorted))
        )
        unsorted.flush()
        values = np.memmap(unsorted, request.dtype, "r", 0, (len(positions), width))
        for rows in row_ranges(len(positions), width):
            file.write(values[positions[rows.start : rows.stop]].data)
    return len(positions), notes


def main() -> None:
    job = child.read_job(on_stop=lambda: os._exit(1))
    try:
        convert(Request(**job["request"]), Path(job["out"]))
    except UsageError as error:
        print(f"\n{json.dumps(str(error))}")  # On a line of its own, whatever a library has printed.
        sys.exit(error.exit_status)


if __name__ == "__main__":
    main()
