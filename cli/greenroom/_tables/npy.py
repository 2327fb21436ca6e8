"""Reads .npy files. It does not map them to do so, because mapped pages would count as our memory."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from greenroom._tables.source import Block, Columns, Request
from greenroom_core.base.errors import UsageError

_BLOCK_VALUES = 2**19
_NUMERIC = "biuf"


class NpySource:
    def __init__(self, request: Request) -> None:
        self._path = Path(request.path)
        self.notes: list[str] = []
        try:
            self._array = np.lib.format.open_memmap(self._path, "r")  # For its header.
        except ValueError as error:
            if str(error).startswith("Array can't be memory-mapped: Python objects"):
                raise UsageError(
                    "It holds Python objects, and loading those can run code. Save the numbers alone: "
                    "np.save(path, array.astype('float32'))."
                ) from None
            raise UsageError(f"It is cut short, or not a .npy file: {error}.") from None
        shape, dtype = self._array.shape, self._array.dtype
        if len(shape) not in ((1,) if dtype.names else (1, 2)) or not self._array.size:
            raise UsageError(f"Its shape is {shape}, and a table has rows and columns, at least one of each.")
        if not dtype.names and dtype.kind not in _NUMERIC:
            raise UsageError(f"It holds {dtype}, not real numbers.")
        names = dtype.names or [""] * (self._array.size // shape[0])
        types = [dtype[name] for name in dtype.names or ()]
        unfit = {index: str(each) for index, each in enumerate(types) if each.kind not in _NUMERIC}
        self.columns = Columns(names, unfit, request.columns)
        self.columns.refuse_unfit()

    def mappable_at(self, dtype: str) -> int | None:
        """Where the values start, if they are just what was asked for."""
        everything = self.columns.chosen == list(range(len(self.columns.names)))
        right = everything and self._array.dtype == dtype and self._array.flags.c_contiguous
        return self._array.offset if right else None

    def row_label(self, row: int) -> str:
        return f"row {row} (counting from 0)"

    def cells(self, index: int) -> Iterator[tuple[int, str]]:
        names = self._array.dtype.names
        column = self._array[names[index]] if names else self._array.reshape(len(self._array), -1)[:, index]
        texts = (each.decode("latin-1") if isinstance(each, bytes) else str(each) for each in column)
        return enumerate(texts)

    def blocks(self) -> Iterator[Block]:
        array, chosen, width = self._array, self.columns.chosen, len(self.columns.names)
        with self._path.open("rb") as file:
            if not array.flags.c_contiguous:
                starts = [array.offset + index * array.strides[1] for index in chosen]
                yield from blocks_of_columns(file, [(start, array.dtype) for start in starts], len(array))
                return
            file.seek(array.offset)
            for rows in row_ranges(len(array), width):
                read = np.frombuffer(file.read(len(rows) * array[:1].nbytes), array.dtype)
                if names := array.dtype.names:
                    yield Block(np.column_stack([read[names[index]] for index in chosen]), rows)
                else:
                    yield Block(read.reshape(-1, width).take(chosen, axis=1), rows)


def blocks_of_columns(
    file: IO[bytes], columns: Sequence[tuple[int, np.dtype[Any]]], length: int
) -> Iterator[Block]:
    """From a file that holds each column in one piece, given where that starts and its type."""
    for rows in row_ranges(length, len(columns)):
        pieces = []
        for start, dtype in columns:
            file.seek(start + rows.start * dtype.itemsize)
            pieces.append(np.frombuffer(file.read(len(rows) * dtype.itemsize), dtype))
        yield Block(np.stack(pieces).T, rows)


def row_ranges(length: int, width: int) -> Iterator[range]:
    step = max(1, _BLOCK_VALUES // width)
    return (range(start, min(start + step, length)) for start in range(0, length, step))
