"""From a text file's bytes to rows of cells, each with its line number."""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

from greenroom_core.base.errors import UsageError

ONE_COLUMN = "\x1f"  # As a delimiter: one that no file has.


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    """Numbers read the same in any 8-bit encoding, so a wrong guess can cost only a letter in a name."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("greenroom-cp1252", _as_cp1252)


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
    with Path(path).open("rb") as file:
        start = file.read(4)
    if start in (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE):
        return Path(path).open(encoding="utf-32", errors="replace")
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return Path(path).open(encoding="utf-16", errors="replace")
    return Path(path).open(encoding="utf-8-sig", errors="greenroom-cp1252")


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
