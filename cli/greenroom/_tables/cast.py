"""Casts values to the table's dtype, and refuses those that would not survive."""

import numpy as np

from greenroom._tables.source import LEAVE_OUT, Array, Block, Source, listed
from greenroom_core.base.errors import UsageError

# Values pass through float64, which holds every whole number below this.
_EXACT = 2.0**53
# Values are compared within so many rows. Among millions, even ordinary measurements have a close neighbour.
_WINDOW = 1000
# Values that agree in so many bits, or 13 digits, differ by the noise of arithmetic: 0.1 + 0.2 and 0.3.
_MEANT_BITS = 44


class _Losses:
    """Counts for each column how many of its chances to lose something a cast has taken."""

    def __init__(self, width: int) -> None:
        self._lost, self._chances = np.zeros((2, width), int)
        self._examples: dict[int, float] = {}

    def add(self, chances: Array, lost: Array, values: Array) -> None:
        self._chances += chances.sum(axis=0)
        self._lost += (lost := lost & chances).sum(axis=0)
        for column in np.flatnonzero(lost.any(axis=0)):
            self._examples.setdefault(int(column), float(values[lost[:, column].argmax(), column]))

    def large(self) -> dict[int, float]:
        """An example from each column that lost half or more."""
        return {i: value for i, value in self._examples.items() if 2 * self._lost[i] >= self._chances[i]}


class Caster:
    def __init__(self, source: Source, dtype: str) -> None:
        self._source, self._dtype = source, np.dtype(dtype)
        # The columns that have held only whole numbers, and where each was first rounded.
        self._whole = np.ones(len(source.columns.chosen), bool)
        self._rounded: dict[int, str] = {}
        self._merged, self._tiny = _Losses(len(self._whole)), _Losses(len(self._whole))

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
            if not np.can_cast(block.values.dtype, self._dtype):
                self._watch_losses(wide)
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

    def _watch_losses(self, wide: Array) -> None:
        self._tiny.add(wide != 0, np.abs(wide) < np.finfo(self._dtype).smallest_normal, wide)
        for start in range(0, len(wide), _WINDOW):
            rising = np.sort(wide[start : start + _WINDOW + 1], axis=0)
            fraction, exponent = np.frexp(rising)
            meant = np.ldexp(np.rint(fraction * 2.0**_MEANT_BITS), exponent - _MEANT_BITS)
            cast = rising.astype(self._dtype)
            self._merged.add(meant[1:] != meant[:-1], cast[1:] == cast[:-1], rising[1:])

    def _place(self, block: Block, row: int, column: int) -> str:
        columns = self._source.columns
        return f"{self._source.row_label(block.rows[row])}, {columns.label(columns.chosen[column])}"

    def notes(self) -> list[str]:
        rounded = {column: place for column, place in self._rounded.items() if self._whole[column]}
        places, columns = listed(list(rounded.values()), 3), self._source.columns
        notes = (
            [f"{self._dtype} rounds some whole numbers: {places}. dtype='float64' keeps more."]
            if rounded
            else []
        )
        tiny = self._tiny.large()
        merged = {i: value for i, value in self._merged.large().items() if i not in rounded and i not in tiny}
        for examples, problem, remedy in [
            (merged, "makes many different values equal", "subtract an offset from the column"),
            (tiny, "cannot hold values so close to 0", "scale the column up"),
        ]:
            if changes := [
                f"in {columns.label(columns.chosen[i])} {value!r} became {float(self._dtype.type(value))!r}"
                for i, value in examples.items()
            ]:
                notes.append(
                    f"{self._dtype} {problem}: {listed(changes, 3)}. Give dtype='float64', or {remedy}."
                )
        return notes
