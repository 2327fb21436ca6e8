"""From a text file's bytes to rows of cells, each with its line number."""

import csv
import re
from collections.abc import Iterable, Iterator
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

    @property
    def filled(self) -> int:
        """The number of cells, without the empty ones at the end."""
        count = len(self.cells)
        while count and not self.cells[count - 1].strip():
            count -= 1
        return count

    @property
    def label(self) -> str:
        return next((cell.strip() for cell in self.cells if cell.strip()), "")

    @property
    def is_comment(self) -> bool:
        """Not so #N/A, a label such as #12, or a column that is called #."""
        first = self.cells[0] if self.cells else ""
        if not first.startswith("#"):
            return False
        return bool(re.match(r"#+ +\S", first)) or (self.filled == 1 and (" " in first or first == "#"))


def open_text(path: str) -> TextIO:
    """In Unicode if the file is valid as that, and otherwise in Windows-1252."""
    match = charset_normalizer.from_bytes(_beyond_ascii(path), cp_isolation=list(_UNICODE)).best()
    return Path(path).open(encoding=_UNICODE[match.encoding] if match else "cp1252", errors="replace")


def _beyond_ascii(path: str) -> bytes:
    """The first piece of the file that is not plain ASCII, which may lie far down. No character is cut."""
    with Path(path).open("rb") as file:
        pieces = iter(lambda: file.read(1024), b"")
        sample = bytearray(next((piece for piece in pieces if not piece.isascii()), b""))
        while not sample[-4:].isascii() and (more := file.read(4)):
            sample += more
    return bytes(sample)


def squeeze(line: str) -> str:
    """Makes a run of spaces and tabs one delimiter."""
    return re.sub("[ \t]+", " ", line).strip(" \n") + "\n"


def split(lines: Iterable[str], delimiter: str, first: int, *, strict: bool = True) -> Iterator[Row]:
    """Takes only the lines that it needs for each row. Unless `strict`, a stray quote can swallow rows."""
    after_quote = re.compile(f'" +(?={re.escape(delimiter)}|$)')

    def tidy(line: str) -> str:
        if not line.strip().strip("\x1a"):  # DOS ends a file with that.
            return "\n"
        if delimiter == " ":
            return line if line.startswith("#") else squeeze(line)
        return after_quote.sub('"', line) if '" ' in line else line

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
