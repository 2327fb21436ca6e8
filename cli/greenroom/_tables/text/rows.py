"""From a text file's bytes to rows of cells, each with its line number."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import NamedTuple, TextIO

import charset_normalizer

from greenroom_core.base.errors import UsageError

ONE_COLUMN = "\x1f"  # As a delimiter: one that no file has.
# By charset-normalizer's names. It takes UTF-16 and UTF-32 only after a byte-order mark.
_UNICODE = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "utf_32": "utf-32"}


class Row(NamedTuple):
    line: int  # From 1. A quoted cell can span lines, and this is the first.
    cells: list[str]

    def cell(self, index: int) -> str:
        """Empty if the row ends before it."""
        return self.cells[index] if index < len(self.cells) else ""

    @property
    def filled(self) -> int:
        """The number of cells, without the empty ones at the end."""
        count = len(self.cells)
        while count and not self.cells[count - 1].strip():
            count -= 1
        return count

    @property
    def label(self) -> str:
        """The first cell that is not empty."""
        for cell in self.cells:
            if text := cell.strip():
                return text
        return ""

    @property
    def is_comment(self) -> bool:
        """Not so #N/A, a label such as #12, or a column that is called #."""
        first = self.cells[0] if self.cells else ""
        if not first.startswith("#"):
            return False
        return bool(re.match(r"#+ +\S", first)) or (self.filled == 1 and (" " in first or first == "#"))


def open_text(path: str) -> TextIO:
    """Windows-1252 has no mark of its own, so it is what a file is read as unless it is Unicode."""
    match = charset_normalizer.from_bytes(_beyond_ascii(path), cp_isolation=list(_UNICODE)).best()
    return Path(path).open(encoding=_UNICODE[match.encoding] if match else "cp1252", errors="replace")


def _beyond_ascii(path: str) -> bytes:
    """The file's first bytes that are not ASCII, which may lie far down.

    They are taken four at a time, up to the next four that are ASCII, so that no character is cut in two.
    """
    with Path(path).open("rb") as file:
        file.seek(sum(map(len, takewhile(bytes.isascii, iter(lambda: file.read(2**16), b"")))))
        fours = dropwhile(bytes.isascii, iter(lambda: file.read(4), b""))
        beyond = takewhile(lambda four: not four.isascii(), fours)
        return b"".join(beyond)


def split(lines: Iterable[str], delimiter: str, first: int, *, strict: bool = True) -> Iterator[Row]:
    """`first` is the first line's number. Unless `strict`, a stray quote can swallow rows."""
    after_quote = re.compile(f'" +(?={re.escape(delimiter)}|$)')

    def tidy(line: str) -> str:
        if not line.strip().strip("\x1a"):  # DOS ends a file with that.
            return "\n"
        if delimiter == " ":
            return line if line.startswith("#") else re.sub("[ \t]+", " ", line).strip(" \n") + "\n"
        return after_quote.sub('"', line) if '" ' in line else line

    csv.field_size_limit(2**24)  # A column that is set aside may hold whole documents.
    reader = csv.reader(map(tidy, lines), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = first
    try:
        for cells in reader:
            comment = delimiter == " " and cells[:1] == ["#"]
            yield Row(line, [" ".join(cells)] if comment else cells)
            line = first + reader.line_num
    except csv.Error as error:
        if strict:
            raise UsageError(
                f"At line {line}, a quote is not closed, or text follows it ({error}). Inside quotes, write "
                'a quote as "".'
            ) from None
