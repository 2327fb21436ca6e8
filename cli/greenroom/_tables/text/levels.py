"""Reads a header of several rows, which pandas writes for columns that have several levels.

Price,Close,Close    a level, after its name
Ticker,AA,BB         another
Date,,               the index's name, if it has one
"""

import re
from collections.abc import Sequence
from itertools import dropwhile, takewhile

from greenroom._tables import cells
from greenroom._tables.text.rows import Row

_LAST_HEADER_ROW = 12  # Titles count too.


def stacked_header(rows: Sequence[Row], header: Row | None, width: int) -> tuple[Row, int] | None:
    """The names, as a row on the header's first line, and its last line. `header` is the best single row."""
    for at in range(2, min(len(rows) - 1, _LAST_HEADER_ROW)):
        index = rows[at]
        if index != header and (levels := _levels_above(index, rows[:at], rows[at + 1], width)):
            names = index.cells[: index.filled] + _names(levels, index.filled)
            return Row(levels[0].line, names), index.line
    if not header or header.filled < width:
        return None
    below = [row for row in rows if row.line > header.line]
    levels = [header, *takewhile(lambda row: _is_level(row, header.filled), below)]
    firsts = [row.cells[0].strip() for row in below[len(levels) - 1 :]]
    # Under a column of names, a row of words may be data with mistakes in it.
    if len(levels) < 2 or not firsts or not (_has_digit(firsts[0]) or _repeats(header)):
        return None
    counts = firsts[:3] == ["0", "1", "2"] and any(map(_repeats, levels))
    # Above an index, the first cells name the levels and not the column.
    unnamed = bool(levels[-1].cells[0].strip()) and (counts or not cells.is_number(firsts[0]))
    return Row(header.line, [""] * unnamed + _names(levels, unnamed)), levels[-1].line


def _levels_above(index: Row, above: Sequence[Row], data: Row, width: int) -> list[Row]:
    """Empty unless `index` names the index, and is not a row of data whose values are missing."""
    named = index.cells[: index.filled]
    if (
        len(named) >= width
        or not named[0].strip()
        or _has_digit("".join(named))
        or not _has_digit("".join(data.cells))
    ):
        return []
    longer = list(takewhile(lambda row: len(named) < row.filled <= len(data.cells), above[::-1]))
    levels = list(dropwhile(lambda row: row.filled < width, longer[::-1]))  # Those are titles.
    if len(levels) < 2:
        return []
    worded = not any(cells.is_number(cell) for row in levels for cell in row.cells)
    # Names may be numbers, as some tickers and a pivot table's years are.
    over_dates = _has_digit(data.cells[0]) and not any(_has_digit(row.cells[0]) for row in levels)
    pivoted = not levels[0].cells[0].strip() and _repeats(levels[0])
    return levels if worded or over_dates or pivoted else []


def _is_level(row: Row, width: int) -> bool:
    if not 1 < row.filled <= width <= len(row.cells) or _has_digit(row.cells[0]):
        return False
    return all(cells.is_word(cell) for cell in row.cells if cell.strip())


def _names(levels: Sequence[Row], start: int) -> list[str]:
    """One level if it tells the columns apart, or else all those that vary."""
    width = levels[0].filled
    parts = [[cell.strip() for cell in (row.cells + [""] * width)[start:width]] for row in levels]
    enough = [part for part in parts if all(part) and len(set(part)) == len(part)][:1]
    varying = [part for part in parts if len(set(part)) > 1]
    return [" ".join(column) for column in zip(*(enough or varying or parts[:1]), strict=True)]


def _repeats(row: Row) -> bool:
    names = [cell.strip() for cell in row.cells[1:] if cell.strip()]
    return len(set(names)) < len(names)


def _has_digit(cell: str) -> bool:
    return bool(re.search(r"\d", cell))
