"""Tells a text table's header from the titles above it and the data below."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from greenroom._tables import cells
from greenroom._tables.source import listed
from greenroom._tables.text.levels import stacked_header
from greenroom._tables.text.rows import Row, split

_BRACKETED = re.compile(r"\[.*\]|\(.*\)")
_YEARS = range(1900, 2101)


@dataclass(frozen=True)
class Top:
    header: Row | None
    first_line: int  # From here on every row must be data, or else it is reported.
    notes: list[str]


def find_top(rows: Sequence[Row], numeric: Sequence[int], width: int, length: int, delimiter: str) -> Top:
    """`rows` are the file's first, without the empty ones. Data have `length` cells, and fill `width`."""

    def in_numeric(row: Row) -> list[str]:
        return [row.cell(index) for index in numeric]

    plain = [row for row in rows if not row.is_comment]
    above = list(takewhile(lambda row: not all(map(cells.is_number, in_numeric(row))), plain))
    header = _worded_header([row for row in above if _mostly_words(in_numeric(row))], length)
    notes, last = [], 0
    if stacked := stacked_header([row for row in plain if not _is_units(row)], header, width):
        header, last = stacked
        # A title that is as wide as the table cannot be told from names above a row of units.
        names = listed([repr(name) for name in header.cells if name], 4)
        notes.append(
            f"Lines {header.line} to {last} are read as one header, which gives the names {names}. If line "
            f"{header.line} is a title and the names are below it, remove that line."
        )
    if not header:
        # A title has one cell, or no numbers. Anything else may be a row of data with a mistake in it.
        titles = list(takewhile(lambda row: _is_title(row, in_numeric(row), width), above))
        data = plain[len(titles) :] or plain
        if _has_numbers_for_names(data, numeric):
            header = data[0]
            notes.append(f"Line {header.line} is read as the header, although it holds numbers.")
        elif titles and titles[-1].filled > 1:
            header = titles[-1]  # It is too short for the data, which reading them will report.
        else:
            header = _commented_header([row for row in rows if row.line < data[0].line], width, delimiter)
        if not header and (doubt := _doubt(data, numeric, delimiter)):
            notes.append(f"Line {data[0].line} is read as data, {doubt}")
    first = header.line if header else data[0].line
    skipped = [row.line for row in plain if row.line < first]
    below = [row for row in plain if row.line > max(first, last) or (row.line == first and not header)]
    if header and below and _is_units(below[0]):
        skipped.append(below.pop(0).line)
    if header and below and cells.is_word(below[0].cells[0]) and _has_numbers_for_names(below, numeric):
        notes.append(
            f"Line {below[0].line} is read as data, though it could be the header. If line {header.line} is "
            "a title, remove that line."
        )
    if skipped:
        notes.append(f"Skipped above the data: line {listed(skipped)}.")
    return Top(header, below[0].line if below else first + 1, notes)


def _mostly_words(row: Sequence[str]) -> bool:
    named = row[1:] if row[:1] == [""] else row  # pandas leaves its index unnamed.
    words = sum(map(cells.is_word, named))
    either = sum(cell.isalpha() and cells.is_number(cell) for cell in named)  # As in "true,predicted".
    return 2 * words > len(named) or (words > 0 and words + either == len(named))


def _worded_header(candidates: Sequence[Row], length: int) -> Row | None:
    """The fullest. Of equals in adjacent lines the first, since a later one may be data with a mistake."""
    if not candidates:
        return None
    best = candidates[0]
    for before, row in pairwise(candidates):
        apart = row.line > before.line + 1
        if _names(row, length) + apart > _names(best, length):
            best = row
    return best


def _is_units(row: Row) -> bool:
    """Bare words will not do: they may be a first row of data that went wrong."""
    words = [cell.strip() for cell in row.cells if cells.is_word(cell)]
    return bool(words) and all(map(_BRACKETED.fullmatch, words)) and not any(map(cells.is_number, row.cells))


def _names(row: Row, length: int) -> int:
    if row.filled > length:  # A title with delimiters in it.
        return 0
    return sum(bool(cell.strip()) for cell in row.cells[1:]) + 1


def _is_title(row: Row, in_numeric: Sequence[str], width: int) -> bool:
    if any(map(cells.is_number, in_numeric)) or not cells.is_word(row.label):
        return False
    padded = len(row.cells) >= width
    # With a date or a name in front, a row whose values are all missing looks much like a padded title.
    return not padded or (row.filled == 1 and (len(in_numeric) == width or " " in row.label))


def _commented_header(above: Sequence[Row], width: int, delimiter: str) -> Row | None:
    """As numpy.savetxt writes it."""
    if not above or not above[-1].is_comment:
        return None
    line, (first, *rest) = above[-1]
    names = [*next(split([first.lstrip("# ")], delimiter, line, strict=False)).cells, *rest]
    return Row(line, names) if len(names) == width and all(map(cells.is_word, names)) else None


def _has_numbers_for_names(data: Sequence[Row], numeric: Sequence[int]) -> bool:
    """As in `,0,1,2` and `0,1,2` from pandas, `date,7203,6758` and `country,2019,2020`."""
    first, rest = data[0].cells, data[1:]
    if not rest or len(first) <= max(numeric, default=0):
        return False
    corner, left = first[0].strip(), [row.cells[0] for row in rest]
    if (
        0 not in numeric
        and corner.isalpha()
        and all(re.match(r"\d+[-/.:]\d+[-/.:]\d", each) for each in left)
    ):
        return True
    valued = [index for index in numeric if index or cells.is_number(corner)]
    if not (run := _run([first[index] for index in valued])):
        return False
    if run[0] in _YEARS and len(run) > 1:
        return not any(cell.strip() in map(str, _YEARS) for cell in rest[0].cells[valued[0] :])
    if not corner:
        return run[0] == 0 and all(each.strip() for each in left)
    return run[0] == 0 and len(run) > 1 and not any(_has_integers(row, valued) for row in rest)


def _run(row: Sequence[str]) -> list[int]:
    """The cells as integers, if each is one more than the last."""
    values = [int(cell) for cell in row] if all(map(cells.is_integer, row)) else []
    return values if all(after == before + 1 for before, after in pairwise(values)) else []


def _has_integers(row: Row, columns: Sequence[int]) -> bool:
    return all(cells.is_integer(row.cell(index)) for index in columns)


def _doubt(data: Sequence[Row], numeric: Sequence[int], delimiter: str) -> str | None:
    """Why a file without a header may not be what it seems."""
    if not numeric or not _has_integers(data[0], numeric):
        return None
    if delimiter == "," and all(cells.is_number(",".join(row.cells)) and row.filled == 2 for row in data):
        return "in two columns. If that is one column with decimal commas, give it a header."
    counts = len(numeric) > 1 and _run([data[0].cells[index] for index in numeric])[:1] == [0]
    if counts or (data[1:] and not any(_has_integers(row, numeric) for row in data[1:])):
        return "though it could be a header. If it is, put letters in the names."
    return None
