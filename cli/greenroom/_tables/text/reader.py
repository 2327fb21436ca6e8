"""Reads the rows of data in CSV and its relatives, a block at a time."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NoReturn

import numpy as np

from greenroom._tables import cells
from greenroom._tables.source import Block, Columns, Request, listed
from greenroom._tables.text import footer
from greenroom._tables.text.layout import find_layout
from greenroom._tables.text.numbers import Numbers
from greenroom._tables.text.rows import Row, open_text, split
from greenroom_core.base.errors import UsageError

_BLOCK_CHARACTERS, _BLOCK_ROWS = 2**19, 2**12
_LONGEST_FOOTER = 50
_NUMBER_OR_DATE = re.compile(r"[-+.,:/ 0-9]*[0-9]")


class TextSource:
    def __init__(self, request: Request) -> None:
        self._path = request.path
        with open_text(self._path) as file:
            self._layout = layout = find_layout(file)
        self.columns = Columns(layout.names, layout.unfit(), request.columns)
        self.notes = list(layout.notes)
        self._numbers = Numbers(layout, self.columns, self._every_row)
        self._footers = footer.Footers(layout)
        self._held: list[Row] = []  # They are the footer, unless data follow.
        self._after_gap = False
        self._first_name = Row(0, layout.names).label
        self._subtotals = footer.Subtotals(layout, self.columns)
        self._rows, self._sums = 0, np.zeros(len(self.columns.chosen))
        self._last: Row | None = None
        # The first lines may mislead, so the columns that they had no numbers in are watched to the end.
        self._watched = [index for index in self.columns.set_aside if index not in layout.numeric]
        self._surplus: Counter[int] = Counter()  # How many more numbers than words each has.

    def row_label(self, row: int) -> str:
        return f"line {row}"

    def _every_row(self, *, strict: bool = True) -> Iterator[Row]:
        first = self._layout.first_line
        with open_text(self._path) as file:
            yield from split(islice(file, first - 1, None), self._layout.delimiter, first, strict=strict)

    def cells(self, index: int) -> Iterator[tuple[int, str]]:
        return ((row.line, row.cell(index)) for row in self._every_row(strict=False))

    def blocks(self) -> Iterator[Block]:
        last = None  # It is kept back, since it may end in a row of sums.
        for block in self._all_blocks():
            if last:
                yield last
            last = block
            self._rows += len(block.rows)
            with np.errstate(all="ignore"):
                self._sums += block.values.sum(axis=0)
        self._check_set_aside()
        if last:
            yield (data := self._without_sums(last))
            self.notes += self._subtotals.notes(skipped=last.rows[len(data.rows) :])
        if self._held:
            shown = [f"line {row.line} ({row.label[:30]!r})" for row in self._held]
            self.notes.append(f"Skipped below the data: {listed(shown, 3)}.")
        self.notes += self._numbers.notes()

    def _all_blocks(self) -> Iterator[Block]:
        sample = self._layout.sample
        length = sum(len(",".join(row.cells)) for row in sample) // len(sample)
        data = chain.from_iterable(map(self._data, self._every_row()))
        while rows := list(islice(data, min(_BLOCK_ROWS, 1 + _BLOCK_CHARACTERS // length))):
            self._watch(rows)
            yield Block(self._numbers.read(rows), [row.line for row in rows])

    def _data(self, row: Row) -> list[Row]:
        """The rows that this one shows to be data."""
        names, label = self._layout.names, row.label
        # Most rows are like this, and need none of the slower checks below.
        usual = _NUMBER_OR_DATE.fullmatch(label) and label != self._first_name
        if usual and len(row.cells) == len(names) and not self._held:
            self._after_gap = False
            return [row]
        if not label and not (len(names) == 1 and row.cells == [""]):  # That is "", a missing value.
            self._after_gap = True
            return []
        # Files that were joined repeat their header.
        repeated = row.cells[0].strip() == names[0] and list(map(str.strip, row.cells[: len(names)])) == names
        if (repeated and cells.is_word(label)) or row.is_comment:
            return []
        if len(self._held) < _LONGEST_FOOTER and self._footers.could_be(row, label, self._after_gap):
            self._held.append(row)
            return []
        rows, self._held, self._after_gap = [*self._held, row], [], False
        for each in rows:
            if not self._footers.named_rows and footer.TOTAL.fullmatch(each.cells[0]):
                raise UsageError(f"At line {each.line}, {each.label!r} stands among the data. Remove it.")
            if len(each.cells) != len(names) and not each.filled <= len(names) < len(each.cells):
                self._refuse_width(each)
        return rows

    def _refuse_width(self, row: Row) -> NoReturn:
        names, delimiter = self._layout.names, self._layout.delimiter
        width = len(names)
        if row.label.startswith("%") or (names[0] == "%" and delimiter == " "):
            raise UsageError(
                f"At line {row.line}, the row does not fit the header, since % does not start a comment. "
                "Remove such lines, or start them with '# '."
            )
        if len(row.cells) < width:
            raise UsageError(
                f"At line {row.line}, the row ends before {self.columns.label(len(row.cells))}: it has "
                f"{len(row.cells)} of {width} cells. Complete it, or remove it."
            )
        advice = f"Put quotes around a cell that holds {delimiter!r}, and give every column a name."
        if all(each.filled == width + 1 for each in self._layout.sample):
            advice = f"{advice} From R's write.table, save it with row.names=FALSE."
        raise UsageError(
            f"At line {row.line}, the row goes on after the last {self.columns.label(width - 1)}: it has "
            f"{row.filled} cells, not {width}. {advice}"
        )

    def _watch(self, rows: Sequence[Row]) -> None:
        self._last = rows[-1]
        self._subtotals.watch(rows)
        for index in self._watched:
            for shape, count in Counter(cells.shape(row.cells[index]) for row in rows).items():
                self._surplus[index] += count * (cells.is_number(shape) - cells.is_word(shape))

    def _check_set_aside(self) -> None:
        for index in self._watched:
            if self._surplus[index] > 0:
                rows = (row for row in self._every_row() if index < len(row.cells) and row.filled)
                if row := next((row for row in rows if not cells.is_number(row.cells[index])), None):
                    raise self._numbers.complaint(row, index)

    def _without_sums(self, block: Block) -> Block:
        last = block.values[-1]
        if self._rows < 3 or not np.isfinite(self._sums).all() or not footer.is_sum(last, self._sums - last):
            return block
        if self._footers.first_is_filled and self._last and not self._last.cells[0].strip():
            self.notes.append(f"Skipped line {block.rows[-1]}, which holds the sums of the rows above.")
            return Block(block.values[:-1], block.rows[:-1])
        if self._rows > 3:
            self.notes.append(f"Line {block.rows[-1]} holds the sums of the rows above, and is read as data.")
        return block
