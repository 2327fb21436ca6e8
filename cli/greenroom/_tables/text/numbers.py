"""From the cells of a text table to floats."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np

from greenroom._tables import cells
from greenroom._tables.source import LEAVE_OUT, Array, Columns, listed
from greenroom._tables.text.layout import Layout
from greenroom._tables.text.rows import ONE_COLUMN, Row
from greenroom_core.base.errors import UsageError


class Numbers:
    """A file has one decimal mark. `every_row` starts on the file afresh, to look for proof of which."""

    def __init__(self, layout: Layout, columns: Columns, every_row: Callable[[], Iterator[Row]]) -> None:
        self._layout, self._columns, self._every_row = layout, columns, every_row
        self._percentages: set[int] = set()
        self._inferred: dict[int, str] = {}  # For each column that was read by another's proof, an example.
        chosen = [cell for row in layout.sample for cell in _pick(row, columns.chosen)]
        others = (cell for row in layout.sample for cell in _pick(row, layout.numeric))
        self._mark = cells.decimal_mark(chosen) or cells.decimal_mark(others)
        if not self._mark and (doubtful := list(filter(cells.is_ambiguous, chosen))):
            self._mark = self._usual_mark(doubtful)

    def _usual_mark(self, doubtful: Sequence[str]) -> str | None:
        """1.234 is the usual way to write a fraction, except where semicolons hint at decimal commas."""
        return "." if self._layout.delimiter != ";" and not any("," in cell for cell in doubtful) else None

    def from_lines(self, lines: Sequence[str]) -> Array | None:
        """The quick way, for lines without quotes. None unless every chosen cell is a plain number."""
        delimiter = self._layout.delimiter
        if not self._mark or self._mark == delimiter:
            return None
        return self._plain(lines, delimiter, self._columns.chosen)

    def from_rows(self, rows: Sequence[Row]) -> Array:
        table = list(zip(*(row.cells for row in rows), strict=False))
        values = np.empty((len(rows), len(self._columns.chosen)))
        for place, index in enumerate(self._columns.chosen):
            column = table[index]
            self._settle_mark(rows, index)
            plain = None if ONE_COLUMN in "".join(column) else self._plain(column, ONE_COLUMN, [0])
            if plain is None:
                values[:, place] = [cells.number(cell, self._mark or ".") for cell in column]  # None is NaN.
                if any("%" in cell for cell in column):
                    self._percentages.add(index)
                self._note_thousands(column, index)
            else:
                values[:, place] = plain[:, 0]
        if len(bad := np.argwhere(np.isnan(values))):
            raise self.complaint(rows[bad[0, 0]], self._columns.chosen[bad[0, 1]])
        return values

    def _plain(self, lines: Sequence[str], delimiter: str, columns: Sequence[int]) -> Array | None:
        if self._mark == ",":  # A point then separates thousands, and must not pass for a decimal one.
            lines = [line.replace(".", "x").replace(",", ".") for line in lines]
        try:
            with warnings.catch_warnings(action="ignore"):  # That all lines are empty.
                values = np.loadtxt(lines, delimiter=delimiter, usecols=columns, comments=None, ndmin=2)
        except ValueError:
            return None
        return values if len(values) == len(lines) and not np.isnan(values).any() else None

    def _settle_mark(self, rows: Sequence[Row], index: int) -> None:
        """It stays open for as long as all numbers are whole."""
        if self._mark:
            return
        marked = (row for row in rows if "." in row.cells[index] or "," in row.cells[index])
        if not (row := next((row for row in marked if cells.is_number(row.cells[index])), None)):
            return
        cell, numeric = row.cells[index].strip(), [*self._columns.chosen, *self._layout.numeric]
        proofs = (cells.decimal_mark(_pick(each, numeric)) for each in self._every_row())
        self._mark = next(filter(None, chain(proofs, [self._usual_mark([cell])])), None)
        if not self._mark:
            used = "," if "," in cell else "."
            as_fraction, as_whole = cells.number(cell, used), cells.number(cell, cells.MARKS.strip(used))
            raise UsageError(
                f"At line {row.line}, {self._columns.label(index)}, {cell!r} could be {as_fraction:g} or "
                f"{as_whole:g}, and nothing else in the file says which. Save it without thousands "
                "separators, or if that is a decimal mark, add a 0 after the last decimal."
            )

    def _note_thousands(self, column: Sequence[str], index: int) -> None:
        if index not in self._inferred and (cell := next(filter(cells.is_ambiguous, column), None)):
            own = cells.decimal_mark(each for row in self._layout.sample for each in _pick(row, [index]))
            thousands = self._mark is not None and self._mark not in cell
            if thousands or own:
                self._inferred[index] = "" if own else cell.strip()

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
        inferred = [f"{cell} in {self._columns.label(i)}" for i, cell in self._inferred.items() if cell]
        if inferred:
            notes.append(f"Read as thousands, going by the other columns: {listed(inferred, 3)}.")
        return notes


def _pick(row: Row, columns: Sequence[int]) -> list[str]:
    return [row.cells[index] for index in columns if index < len(row.cells)]
