"""Recognises the rows that people put under a table."""

import re
from collections.abc import Sequence
from itertools import dropwhile

import numpy as np

from greenroom._tables import cells, dates
from greenroom._tables.source import Array, Columns, listed
from greenroom._tables.text.layout import Layout
from greenroom._tables.text.rows import Row

_WORD = r"((grand |sub-?)?total[se]?|totaal|totaux|sum|summe|somme|suma|gesamt(summe)?|average|avg|mean)"
TOTAL = re.compile(rf"\s*{_WORD}\s*(:|\(.*\))?\s*", re.I)
# As in "Jan Total" and "Sum of January". A name may be like that too, so such a row is never skipped.
_SUBTOTAL = re.compile(rf"^\W*{_WORD}\b|\b{_WORD}\s*(\(.*\))?\W*$", re.I)
_LETTERS, _DIGIT = re.compile(r"[^\W\d]{2}"), re.compile(r"\d")


class Footers:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        firsts = [row.cells[0] for row in layout.sample]
        # Then words in the first cell say little: "New York,," is a row whose values are missing.
        self.named_rows = 2 * sum(bool(re.match(r"\s*[^\W\d]", cell)) for cell in firsts) > len(firsts)
        self.first_is_filled = 0 not in layout.numeric and all(cell.strip() for cell in firsts[:-1])
        # Labels that the data have too, as a column of "min", "mean" and "max" does.
        data = list(dropwhile(self._is_outside, reversed(layout.sample))) or layout.sample
        self._usual = {row.label for row in data if _is_footer_label(row.label)}
        self._all_labelled = all(_is_footer_label(row.label) for row in data)

    def _is_outside(self, row: Row) -> bool:
        short = len(row.cells) < len(self._layout.names)
        return short or _is_footer_label(row.label) or not any(map(cells.is_number, row.cells))

    def could_be(self, row: Row, label: str, after_gap: bool) -> bool:
        """Whether the row is a footer, provided that no data follow it."""
        width = len(self._layout.names)
        if _is_footer_label(label):
            return not self._all_labelled and label not in self._usual
        if not _LETTERS.search(label):
            return False
        if ": " in label and len(row.cells) < width:
            return True
        for index in self._layout.numeric:
            if cells.is_number(row.cell(index)):
                return False
        if not cells.is_word(label):
            return False
        prose = len(re.findall(r"[^\W\d]{2,}", label)) > 1 or ": " in label
        if width == 1 or self.named_rows:
            return prose and (after_gap or len(row.cells) < width or ": " in label)
        return prose or (row.filled == 1 and not re.match(r"\d+[-/. ]\w+[-/. ]\d", label))


class Subtotals:
    """Notices the rows of data that may sum up others: by a label, or by having no date among dates."""

    def __init__(self, layout: Layout, columns: Columns) -> None:
        unread = sorted({0, *columns.unfit} - {*columns.chosen})  # In the others a label is refused.
        self._columns = [i for i in unread if not all(_SUBTOTAL.search(row.cell(i)) for row in layout.sample)]
        dated = sum(bool(dates.readings(row.cells[0])) for row in layout.sample)
        self._dated = 0 in columns.unfit and 2 * dated > len(layout.sample)
        self._found: dict[str, int] = {}  # Each label, and its first line.

    def watch(self, rows: Sequence[Row]) -> None:
        for index in self._columns:
            for cell, line in {row.cells[index]: row.line for row in reversed(rows)}.items():
                undated = index == 0 and self._dated and not _DIGIT.search(cell)
                if undated or (_LETTERS.search(cell) and _SUBTOTAL.search(cell)):  # The second is slow.
                    self._found.setdefault(cell.strip(), line)

    def notes(self, skipped: Sequence[int]) -> list[str]:
        found = sorted((line, label) for label, line in self._found.items() if line not in skipped)
        shown = [f"line {line} ({label[:30]!r})" for line, label in found]
        doubt = "Read as data, though such rows may be totals of others"
        return [f"{doubt}: {listed(shown, 3)}. If they are, remove them."] if shown else []


def _is_footer_label(label: str) -> bool:
    """It makes a row a footer even if the row holds numbers."""
    return label.endswith(":") or bool(TOTAL.fullmatch(label))


def is_sum(last: Array, sums: Array) -> bool:
    """Whether a row holds the sums of those above, allowing for a total of values that are shown rounded."""
    return bool(last.any() and np.allclose(last, sums, rtol=1e-4, atol=0))
