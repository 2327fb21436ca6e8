"""Reads CSV and its relatives.

The csv module splits rows and NumPy parses numbers, so a plain install will do. A block of regular lines goes
straight to NumPy, and any other is taken a row at a time. Both ways give the same values.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from greenroom._tables import cells
from greenroom._tables.source import Block, Columns, Request, listed
from greenroom._tables.text import footer
from greenroom._tables.text.layout import find_layout
from greenroom._tables.text.numbers import Numbers
from greenroom._tables.text.rows import Row, open_text, split, squeeze
from greenroom_core.base.errors import UsageError

_BLOCK_CHARACTERS = 2**20
_LONGEST_FOOTER = 50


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
        self._subtotals = footer.Subtotals(layout, list(self.columns.unfit))
        self._rows, self._sums = 0, np.zeros(len(self.columns.chosen))
        self._last: Row | None = None
        # The first lines may mislead, so the columns that they had no numbers in are watched to the end.
        self._watched = [index for index in self.columns.set_aside if index not in layout.numeric]
        self._numbers_seen: Counter[int] = Counter()
        self._words_seen: Counter[int] = Counter()

    def row_label(self, row: int) -> str:
        return f"line {row}"

    def _every_row(self, *, strict: bool = True) -> Iterator[Row]:
        first = self._layout.first_line
        with open_text(self._path) as file:
            yield from split(islice(file, first - 1, None), self._layout.delimiter, first, strict=strict)

    def cells(self, index: int) -> Iterator[tuple[int, str]]:
        return ((row.line, "".join(row.cells[index : index + 1])) for row in self._every_row(strict=False))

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
        line = self._layout.first_line

        def overrun() -> Iterator[str]:
            """For a quoted cell that goes on past the end of a block."""
            for more in file:
                lines.append(more)
                yield more

        with open_text(self._path) as file:
            for _ in range(line - 1):
                file.readline()
            while lines := file.readlines(_BLOCK_CHARACTERS):
                if block := self._regular(lines, line):
                    yield block
                else:
                    unread = lines[::-1]
                    own = (unread.pop() for _ in range(len(lines)))
                    rows = []
                    for row in split(chain(own, overrun()), self._layout.delimiter, line):
                        rows += self._data(row)
                        if not unread:
                            break
                    if rows:
                        yield self._irregular(rows)
                line += len(lines)

    def _regular(self, lines: list[str], first: int) -> Block | None:
        delimiter, gaps = self._layout.delimiter, len(self._layout.names) - 1
        if delimiter == " ":
            lines = [squeeze(line) for line in lines]
        if self._held or any('"' in line or "#" in line for line in lines):
            return None
        padding = f"{delimiter} \n"
        if not all(gaps in (line.count(delimiter), line.rstrip(padding).count(delimiter)) for line in lines):
            return None
        if (values := self._numbers.from_lines(lines)) is None:
            return None
        # To split the rest would be slow.
        needed = max([*self._watched, *self._subtotals.columns, min(self.columns.chosen)]) + 1
        rows = [Row(number, line.split(delimiter, needed)) for number, line in enumerate(lines, first)]
        if any(footer.is_labelled(row) for row in rows):
            return None
        self._watch(rows)
        self._after_gap = False
        return Block(values, range(first, first + len(lines)))

    def _data(self, row: Row) -> list[Row]:
        """The rows that this one shows to be data."""
        names = self._layout.names
        if not row.filled and not (len(names) == 1 and row.cells == [""]):  # That is "", a missing value.
            self._after_gap = True
            return []
        # Files that were joined repeat their header.
        repeated = cells.is_word(row.label) and [cell.strip() for cell in row.cells[: len(names)]] == names
        if repeated or row.is_comment:
            return []
        if len(self._held) < _LONGEST_FOOTER and self._footers.could_be(row, self._after_gap):
            self._held.append(row)
            return []
        rows, self._held, self._after_gap = [*self._held, row], [], False
        for each in rows:
            if not self._footers.named_rows and footer.TOTAL.fullmatch(each.cells[0]):
                raise UsageError(f"At line {each.line}, {each.label!r} stands among the data. Remove it.")
            self._check_width(each)
        return rows

    def _check_width(self, row: Row) -> None:
        names, delimiter = self._layout.names, self._layout.delimiter
        width = len(names)
        commented = row.label.startswith("%") or (names[0] == "%" and delimiter == " ")
        if commented and (len(row.cells) < width or row.filled > width):
            raise UsageError(
                f"At line {row.line}, the row does not fit the header, since % does not start a comment. "
                "Remove such lines, or start them with '# '."
            )
        if len(row.cells) < width:
            raise UsageError(
                f"At line {row.line}, the row ends before {self.columns.label(len(row.cells))}: it has "
                f"{len(row.cells)} of {width} cells. Complete it, or remove it."
            )
        if row.filled > width:
            advice = f"Put quotes around a cell that holds {delimiter!r}, and give every column a name."
            if all(each.filled == width + 1 for each in self._layout.sample):
                advice = f"{advice} From R's write.table, save it with row.names=FALSE."
            raise UsageError(
                f"At line {row.line}, the row goes on after the last {self.columns.label(width - 1)}: it has "
                f"{row.filled} cells, not {width}. {advice}"
            )

    def _irregular(self, rows: list[Row]) -> Block:
        self._watch(rows)
        return Block(self._numbers.from_rows(rows), [row.line for row in rows])

    def _watch(self, rows: Sequence[Row]) -> None:
        self._last = rows[-1]
        self._subtotals.watch(rows)
        for index in self._watched:
            column = [row.cells[index] for row in rows]
            self._numbers_seen[index] += sum(map(cells.is_number, column))
            self._words_seen[index] += sum(map(cells.is_word, column))

    def _check_set_aside(self) -> None:
        for index in self._watched:
            if self._numbers_seen[index] > self._words_seen[index]:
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
