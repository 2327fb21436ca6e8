"""Works out from a text file's first lines what separates its cells, and what its columns hold."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from greenroom._tables import cells
from greenroom._tables.text.header import find_top
from greenroom._tables.text.rows import ONE_COLUMN, Row, split
from greenroom_core.base.errors import UsageError

# Of two that explain a file equally well, the earlier wins: commas and spaces also occur inside numbers.
_LAST_RESORTS = (" ", ONE_COLUMN)
_DELIMITERS = ("\t", ";", "|", ",", *_LAST_RESORTS)
_SAMPLE_LINES, _FEWEST_LINES, _SAMPLE_CHARACTERS = 1000, 100, 2**18
# Dates that look like numbers: 20240131, and a spreadsheet's count of days, which was 45322 then.
_DATE_NAME = re.compile(r"(?<![a-z])(date|datetime|datum)(?![a-z])", re.I)
_DATE_NUMBER = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])|[2-5]\d{4}([.,]\d+)?")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]  # One for each column, and empty where the file gives none.
    first_line: int  # Of the data.
    sample: list[Row]  # The first rows of data.
    numeric: list[int]  # The columns in which most of the sample is numbers.
    header_fits: bool
    notes: list[str]

    def unfit(self) -> dict[int, str]:
        """What each column holds that is not to be read."""
        found = {}
        for index, name in enumerate(self.names):
            given = [row.cell(index).strip() for row in self.sample if not cells.is_missing(row.cell(index))]
            unnamed = re.fullmatch(r"Unnamed: 0(\.\d+)?", name) or not (index or name or not any(self.names))
            if index not in self.numeric:
                example = next(filter(cells.is_word, given), "")
                found[index] = f"text such as {example[:30]!r}" if example else "empty"
            elif unnamed and all(map(cells.is_integer, given)):
                found[index] = "an index"
            elif _DATE_NAME.search(name) and all(map(_DATE_NUMBER.fullmatch, given)):
                found[index] = "dates"
        return found


def find_layout(file: Iterable[str]) -> Layout:
    lines = _first_lines(file)
    if (start := "".join(lines[:_FEWEST_LINES])).count("\0") > 1 + len(start) // 1000:
        raise UsageError("It is binary, or UTF-16 without a byte-order mark. Save it as CSV in UTF-8.")
    delimiters: Sequence[str] = _DELIMITERS
    if lines and (declared := re.fullmatch(r'"?sep=([^"\n])"?[,;\t ]*\n?', lines[0], re.I)):  # Excel's hint.
        delimiters, lines[0] = [declared[1], ONE_COLUMN], "\n"
    text = "".join(lines)
    possible = [each for each in delimiters if each in text or each == ONE_COLUMN]
    layouts = [layout for each in possible if (layout := _with_delimiter(lines, each))]
    if any(each.delimiter not in _LAST_RESORTS for each in layouts):
        layouts = [each for each in layouts if each.delimiter not in _LAST_RESORTS or _explains_all(each)]
    if not layouts:
        start = f"It begins {text.strip()[:80]!r}." if text.strip() else "It is empty."
        if fortran := re.search(r"\d*\.\d+[Dd][-+]\d+", text):
            start = f"Fortran's {fortran[0]!r} is not read as one. Write exponents with E in place of D."
        raise UsageError(f"It has no rows of numbers. {start}")
    return max(layouts, key=_merit)


def _first_lines(file: Iterable[str]) -> list[str]:
    lines, filled, characters = [], 0, 0
    for line in file:
        lines.append(line)
        filled, characters = filled + bool(line.strip()), characters + len(line)
        if filled >= (_FEWEST_LINES if characters > _SAMPLE_CHARACTERS else _SAMPLE_LINES):
            break
    return lines


def _explains_all(layout: Layout) -> bool:
    width = len(layout.names)
    if layout.delimiter == ONE_COLUMN and any(map(cells.is_number, layout.names[0].split(","))):
        return False  # That is no name, but a row.
    return len(layout.numeric) == width and all(len(row.cells) <= width for row in layout.sample)


def _merit(layout: Layout) -> tuple[bool, int]:
    """A wrong delimiter leaves digits in cells that are no numbers."""
    numbers = "".join(cell for row in layout.sample for cell in row.cells if cells.is_number(cell))
    return layout.header_fits, sum(map(numbers.count, "0123456789"))


def _with_delimiter(lines: list[str], delimiter: str) -> Layout | None:
    rows = [row for row in split(lines, delimiter, 1, strict=False) if row.filled]
    numbered = [row for row in rows if not row.is_comment and any(map(cells.is_number, row.cells))]
    if not numbered:
        return None
    # The later half counts double, so that a long preamble does not outvote a short table.
    length = Counter(len(row.cells) for row in numbered + numbered[len(numbered) // 2 :]).most_common(1)[0][0]
    if length == 1 and delimiter != ONE_COLUMN:
        return None
    typical = [row for row in numbered if len(row.cells) == length]
    width = max(row.filled for row in typical)
    top = find_top(rows, _numeric(typical, width), width, length, delimiter)
    sample = [row for row in rows if row.line >= top.first_line and not row.is_comment]
    names = [""] * width
    if top.header:
        names = [" ".join(cell.replace("\ufeff", "").split()) for cell in top.header.cells]
        names = names[: max(top.header.filled, width)]
    numeric = _numeric([row for row in sample if any(map(cells.is_number, row.cells))], len(names))
    if not numeric or (delimiter == ONE_COLUMN and not _numeric(sample, 1)):
        return None
    fits = top.header is not None and width <= len(names) <= length
    return Layout(delimiter, names, top.first_line, sample, numeric, fits, top.notes)


def _numeric(rows: Sequence[Row], width: int) -> list[int]:
    """A few words do not make a column text. They are mistakes, and are reported when they are reached."""
    found = []
    for index in range(width):
        column = [row.cell(index) for row in rows]
        numbers = sum(map(cells.is_number, column))
        if numbers and (numbers == len(column) or numbers >= sum(map(cells.is_word, column))):
            found.append(index)
    return found
