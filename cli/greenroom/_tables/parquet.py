"""Reads Parquet files, with pyarrow."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]

from greenroom._tables.npy import blocks_of_columns
from greenroom._tables.source import Array, Block, Columns, Request
from greenroom_core.base.errors import UsageError

_NUMERIC = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)


class ParquetSource:
    def __init__(self, request: Request, scratch: Path) -> None:
        self._scratch = scratch
        self.notes: list[str] = []
        with _reading():
            self._file = pq.ParquetFile(request.path, buffer_size=2**20, pre_buffer=False)
            self._fields = list(self._file.schema_arrow)
        unfit = {
            index: str(field.type)
            for index, field in enumerate(self._fields)
            if not any(test(field.type) for test in _NUMERIC)
        }
        names = [field.name for field in self._fields]
        if request.columns is None:
            unfit |= {i: "an index" for i, name in enumerate(names) if re.match(r"__index_level_\d+__", name)}
        self.columns = Columns(names, unfit, request.columns)
        self.columns.refuse_unfit()

    def row_label(self, row: int) -> str:
        return f"row {row} (counting from 0)"

    def blocks(self) -> Iterator[Block]:
        # pyarrow holds a page and a dictionary for each column that it is reading, which for hundreds is as
        # much as the table. So columns are unpacked one at a time, and then read across.
        with tempfile.TemporaryFile(dir=self._scratch) as unpacked:
            places: list[tuple[int, np.dtype[Any]]] = []
            for index in self.columns.chosen:
                dtype = np.dtype("float32" if self._fields[index].type == pa.float32() else "float64")
                places.append((unpacked.tell(), dtype))
                for piece in self._column(index):
                    unpacked.write(piece.astype(dtype).data)
            yield from blocks_of_columns(unpacked, places, self._file.metadata.num_rows)

    def cells(self, index: int) -> Iterator[tuple[int, str]]:
        if pa.types.is_nested(self._fields[index].type):
            return iter(())
        pieces = self._pieces(index, 256)  # Few rows at a time, since a cell may hold a picture.
        return enumerate(cell or "" for piece in pieces for cell in _as_text(piece))

    def _pieces(self, index: int, rows: int = 2**16) -> Iterator[Any]:
        name = self._fields[index].name
        twins_before = [field.name for field in self._fields[:index]].count(name)
        with _reading():
            for batch in self._file.iter_batches(rows, columns=[name], use_threads=False):
                yield batch.column(batch.schema.get_all_field_indices(name)[twins_before])

    def _column(self, index: int) -> Iterator[Array]:
        with _reading():
            for column in self._pieces(index):
                if pa.types.is_decimal(column.type):  # The direct cast can miss the nearest float.
                    column = column.cast(pa.string())
                if not pa.types.is_floating(column.type):
                    column = column.cast(pa.float64(), safe=False)
                yield column.to_numpy(zero_copy_only=False)  # Nulls become NaN.


def _as_text(column: Any) -> list[str | None]:
    if pa.types.is_timestamp(column.type):  # In UTC, which needs no database of zones.
        column = column.cast(pa.timestamp(column.type.unit))
    try:
        return list(column.cast(pa.string()).to_pylist())
    except pa.ArrowException:  # Bytes that are no text.
        return [None] * len(column)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise UsageError(f"It is damaged, or not a Parquet file: {error}") from None
