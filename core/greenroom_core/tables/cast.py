"""Casts values to the table's dtype, and refuses those that would not survive."""

import numpy as np

from greenroom_core.errors import UsageError
from greenroom_core.tables.source import LEAVE_OUT, Array, Block, Source, listed

# Values pass through float64, which holds every whole number below this.
_EXACT = 2.0**53


class Caster:
    def __init__(self, source: Source, dtype: str) -> None:
        self._source, self._dtype = source, np.dtype(dtype)
        # The columns that have held only whole numbers, and where each was first rounded.
        self._whole = np.ones(len(source.columns.chosen), bool)
        self._rounded: dict[int, str] = {}

    def cast(self, block: Block) -> Array:
        if block.values.dtype == self._dtype:
            values = np.ascontiguousarray(block.values)
            if np.isfinite(values).all():
                return values
        with np.errstate(over="ignore", invalid="ignore"):
            wide = block.values.astype(np.float64, copy=False)
            values = wide.astype(self._dtype, order="C")
        if self._dtype.kind == "f":
            self._refuse(~np.isfinite(values), block)
            self._watch_rounding(wide, values, block)
        else:
            self._refuse((values != wide) | (np.abs(wide) >= _EXACT), block)
        return values

    def _refuse(self, bad: Array, block: Block) -> None:
        if not bad.any():
            return
        row, column = np.argwhere(bad)[0]
        value = float(block.values[row, column])
        if np.isnan(value):
            problem = f"the value is missing (NaN or null). Fill it in, remove the row, {LEAVE_OUT}"
        elif np.isinf(value):
            problem = f"the value is infinite. Replace it, remove the row, {LEAVE_OUT}"
        else:
            problem = f"{value!r} cannot be read as {self._dtype}. Give dtype='float64', {LEAVE_OUT}"
        raise UsageError(f"At {self._place(block, row, column)}, {problem}.")

    def _watch_rounding(self, wide: Array, values: Array, block: Block) -> None:
        """Fractions are expected to be rounded. Ids and timestamps are not, and may become equal."""
        whole = np.flatnonzero(self._whole)
        exact = wide[:, whole]
        self._whole[whole] = ((exact == np.rint(exact)) & (np.abs(exact) < 2.0**64)).all(axis=0)
        changed = exact != values[:, whole]
        for index in np.flatnonzero(changed.any(axis=0)):
            row, column = int(changed[:, index].argmax()), int(whole[index])
            if column not in self._rounded:
                change = f"{wide[row, column]:.0f} became {float(values[row, column]):.0f}"
                self._rounded[column] = f"at {self._place(block, row, column)} {change}"

    def _place(self, block: Block, row: int, column: int) -> str:
        columns = self._source.columns
        return f"{self._source.row_label(block.rows[row])}, {columns.label(columns.chosen[column])}"

    def notes(self) -> list[str]:
        rounded = [place for column, place in self._rounded.items() if self._whole[column]]
        note = f"{self._dtype} rounds some whole numbers: {listed(rounded, 3)}. dtype='float64' keeps more."
        return [note] if rounded else []
