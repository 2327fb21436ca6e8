"""From the cells of a text table to floats."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from operator import itemgetter

import fastnumbers
import numpy as np

from greenroom._tables import cells
from greenroom._tables.source import LEAVE_OUT, Array, Columns, listed
from greenroom._tables.text.layout import Layout
from greenroom._tables.text.rows import Row
from greenroom_core.base.errors import UsageError


class Numbers:
    """A file has one decimal mark. `every_row` starts on the file afresh, to look for proof of which."""

    def __init__(self, layout: Layout, columns: Columns, every_row: Callable[[], Iterator[Row]]) -> None:
        self._layout, self._columns, self._every_row = layout, columns, every_row
        self._percentages: set[int] = set()
        self._thousands: dict[int, str] = {}  # From each column, a cell that could also be a fraction.
        chosen = [row.cell(index) for row in layout.sample for index in columns.chosen]
        others = (row.cell(index) for row in layout.sample for index in layout.numeric)
        self._mark = cells.decimal_mark(chosen) or cells.decimal_mark(others)
        if not self._mark and (doubtful := list(filter(cells.is_ambiguous, chosen))):
            self._mark = self._usual_mark(doubtful)

    def _usual_mark(self, doubtful: Sequence[str]) -> str | None:
        """1.234 is the usual way to write a fraction, except where semicolons hint at decimal commas."""
        return "." if self._layout.delimiter != ";" and not any("," in cell for cell in doubtful) else None

    def read(self, rows: Sequence[Row]) -> Array:
        """The chosen columns. fastnumbers reads the plain numbers, and leaves NaN for the other cells."""
        chosen = self._columns.chosen
        self._settle_mark(rows)
        pick = itemgetter(*chosen) if chosen[1:] else itemgetter(slice(chosen[0], chosen[0] + 1))
        texts: list[str] = []
        for row in rows:
            texts += pick(row.cells)
        if not "".join(texts).isascii():  # It would read ² as 2.
            texts = [text if text.isascii() else "" for text in texts]
        if self._mark == ",":  # A point then separates thousands, and must not pass for a decimal one.
            texts = [text.replace(".", "x").replace(",", ".") for text in texts]
        values: Array = fastnumbers.try_array(texts, on_fail=np.nan).reshape(len(rows), -1)
        others = np.isnan(values)
        values[others] = [self._formatted(rows[row], chosen[at]) for row, at in np.argwhere(others).tolist()]
        return values

    def _formatted(self, row: Row, index: int) -> float:
        """A number with a currency, thousands separators or the like."""
        cell, mark = row.cells[index], self._mark or "."
        if (value := cells.number(cell, mark)) is None:
            raise self.complaint(row, index)
        if "%" in cell:
            self._percentages.add(index)
        if mark not in cell and index not in self._thousands and cells.is_ambiguous(cell):
            self._thousands[index] = cell.strip()
        return value

    def _settle_mark(self, rows: Sequence[Row]) -> None:
        """It stays open for as long as all numbers are whole."""
        if self._mark:
            return
        marked = (
            (row, index)
            for index in self._columns.chosen
            for row in rows
            if ("." in row.cells[index] or "," in row.cells[index]) and cells.is_number(row.cells[index])
        )
        if not (first := next(marked, None)):
            return
        row, index = first
        cell, numeric = row.cells[index].strip(), [*self._columns.chosen, *self._layout.numeric]
        proofs = (cells.decimal_mark(map(each.cell, numeric)) for each in self._every_row())
        self._mark = next(filter(None, chain(proofs, [self._usual_mark([cell])])), None)
        if not self._mark:
            used = "," if "," in cell else "."
            as_fraction, as_whole = cells.number(cell, used), cells.number(cell, cells.MARKS.strip(used))
            raise UsageError(
                f"At line {row.line}, {self._columns.label(index)}, {cell!r} could be {as_fraction:g} or "
                f"{as_whole:g}, and nothing else in the file says which. Save it without thousands "
                "separators, or if that is a decimal mark, add a 0 after the last decimal."
            )

    def complaint(self, row: Row, index: int) -> UsageError:
        cell = row.cells[index].strip()
        if cells.is_missing(cell):
            problem = f"the value is missing{f' ({cell!r})' if cell else ''}. Fill it in, remove the row,"
        elif cells.is_number(cell):
            mark = "comma" if self._mark == "," else "point"
            problem = f"{cell!r} does not fit the decimal {mark} of the file's other numbers. Correct it,"
        else:
            problem = f"{cell[:60]!r} is not a number. Correct it, remove the row,"
        return UsageError(f"At line {row.line}, {self._columns.label(index)}, {problem} {LEAVE_OUT}.")

    def notes(self) -> list[str]:
        names = [repr(self._columns.names[index]) for index in sorted(self._percentages)]
        notes = [f"Percentages are read as fractions (5% is 0.05) in {listed(names)}."] if names else []
        inferred = [
            f"{cell} in {self._columns.label(index)}"
            for index, cell in sorted(self._thousands.items())
            if not cells.decimal_mark(row.cell(index) for row in self._layout.sample)
        ]
        if inferred:
            notes.append(f"Read as thousands, going by the other columns: {listed(inferred, 3)}.")
        return notes
